package backendtest

import (
	"fmt"
	"sync"
	"time"

	"github.com/linalgd/linalgd/tensor"
)

type kernel struct {
	name  string
	dtype tensor.DType
}

// recorder is a device.Reporter for one batch.
type recorder struct {
	mu               sync.Mutex
	kernels          map[kernel]int
	took             time.Duration
	toDevice, toHost int
}

func (r *recorder) Kernel(name string, dtype tensor.DType, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kernels[kernel{name, dtype}]++
	r.took += took
}

func (r *recorder) Copied(toDevice, toHost int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.toDevice, r.toHost = r.toDevice+toDevice, r.toHost+toHost
}

// check wants one observation each time that a step ran, though calls may share
// one. A loop may be reported as a single kernel, in place of all its steps.
func (r *recorder) check(batch []*trial) error {
	if call := batch[0].call; len(batch) == 1 && call.Err == nil && r.took > 0 && call.Compute <= 0 {
		return fmt.Errorf("kernels took %v, but Compute is %v", r.took, call.Compute)
	}
	seen, wholeLoops := map[kernel]int{}, 0
	for k, n := range r.kernels {
		if k.name == "loop" {
			wholeLoops += n
		} else {
			seen[k] = n
		}
	}
	least, most, loops := map[kernel]int{}, map[kernel]int{}, 0
	for _, t := range batch {
		isLoop := t.call.Program.Loop != nil
		if isLoop {
			loops++
		}
		for k, n := range t.kernelRuns() {
			if most[k] += n; t.call.Err == nil && (!isLoop || wholeLoops == 0) {
				least[k] = max(least[k], n)
			}
		}
	}
	if wholeLoops > loops {
		return fmt.Errorf("%d loops were reported, and there are %d", wholeLoops, loops)
	}
	for _, kernels := range []map[kernel]int{most, seen} {
		for k := range kernels {
			if n := seen[k]; n < least[k] || n > most[k] {
				return fmt.Errorf("%s of %v was reported %d times, want from %d to %d", k.name, k.dtype, n, least[k], most[k])
			}
		}
	}
	return nil
}

// kernelRuns counts the steps of a call's latest batch. A failed loop may have begun one more round.
func (t *trial) kernelRuns() map[kernel]int {
	runs, loop := map[kernel]int{}, t.call.Program.Loop
	for i, step := range t.call.Program.Steps {
		switch k := (kernel{step.Op.Name(), step.Args[0].DType}); {
		case loop != nil && i >= loop.Start:
			if runs[k] += t.call.Rounds - t.resumed; t.call.Err != nil {
				runs[k]++
			}
		case t.resumed == 0:
			runs[k]++
		}
	}
	return runs
}
