//go:build cuda

package cuda

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/backend/cuda/internal/memory"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// job is a call with its needs of device memory.
type job struct {
	*device.Call
	sent, kept []int        // the inputs that steps read: this call's own, and resident ones
	slots      []driver.Ptr // set for each submission
	// fault is the host's copy of the record of a bad index, if the program takes indices.
	fault   []byte
	faultAt driver.Ptr

	inputBytes, outputBytes int
	needs                   dryRun
}

// bytes returns what the job needs apart from resident inputs.
func (j *job) bytes() int { return j.inputBytes + j.outputBytes + j.Program.Arena + j.needs.workBytes }

func (j *job) task(step int) kernels.Task {
	return kernels.Task{Step: j.Program.Steps[step], Program: j.Program, Slots: j.slots, Fault: j.faultAt}
}

func (j *job) multiplies() bool { return j.needs.longestRow > 0 }

// badIndex returns the error that a downloaded fault describes, if any.
func (j *job) badIndex() error {
	if j.fault == nil {
		return nil
	}
	return kernels.FaultError(j.fault)
}

// plan measures a call, and refuses one that can never fit before it evicts anything.
func (g *gpu) plan(call *device.Call) (*job, error) {
	if err := call.Context.Err(); err != nil {
		return nil, err
	}
	p := call.Program
	j := &job{Call: call, slots: make([]driver.Ptr, len(p.Slots)), needs: dryRun{gpu: g, ctx: call.Context}}
	first, _ := j.steps()
	residents := map[uint64]int{}
	for slot, input := range call.Inputs {
		switch size := p.Slots[slot].Bytes(); {
		case !reads(p.Steps[first:], slot):
		case input.Resident != 0:
			j.kept, residents[input.Resident] = append(j.kept, slot), memory.Rounded(size)
		default:
			j.sent, j.inputBytes = append(j.sent, slot), j.inputBytes+compile.Align(size)
		}
	}
	for _, slot := range p.Outputs {
		j.outputBytes += compile.Align(p.Slots[slot].Bytes())
	}
	if kernels.MayFault(p) {
		j.fault, j.outputBytes = raw.Make(kernels.FaultBytes), j.outputBytes+compile.Align(kernels.FaultBytes)
	}
	fits := func() error {
		need := memory.Rounded(j.bytes())
		for _, size := range residents {
			need += size
		}
		if need > g.info.Memory {
			return fmt.Errorf("%w: the call needs %d bytes, and %s has %d", device.ErrOutOfMemory, need, g.info.Name, g.info.Memory)
		}
		return nil
	}
	if err := fits(); err != nil {
		return nil, err
	}
	if err := j.needs.run(p); err != nil {
		return nil, err
	}
	return j, fits()
}

// reads reports whether any step reads bytes of a slot. With alpha = 0, none does.
func reads(steps []compile.Step, slot int) bool {
	return slices.ContainsFunc(steps, func(s compile.Step) bool {
		e, ok := s.Op.(op.Expr)
		return (!ok || len(e.Code) > 1 || e.Code[0].Map != op.Map{Func: op.Exp}) &&
			slices.ContainsFunc(s.Args, func(a compile.Arg) bool { return a.Slot == slot && a.Bytes() > 0 })
	})
}

// product describes a job that is one AddMM and no more.
func (j *job) product() (kernels.Product, bool) {
	if len(j.Program.Steps) != 1 || j.Program.Loop != nil {
		return kernels.Product{}, false
	}
	return kernels.ProductOf(j.task(0))
}

// gatherProducts moves each product up to the first that agrees with it, so
// that their operands come to lie at even steps.
func gatherProducts(jobs []*job) []*job {
	var groups [][]*job
	groupOf := map[kernels.Product]int{}
	for _, j := range jobs {
		product, ok := j.product()
		if at, seen := groupOf[product]; ok && seen {
			groups[at] = append(groups[at], j)
			continue
		}
		if ok {
			groupOf[product] = len(groups)
		}
		groups = append(groups, []*job{j})
	}
	return slices.Concat(groups...)
}
