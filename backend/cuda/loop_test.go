//go:build cuda

package cuda

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

func input(i int) op.Ref  { return op.Ref{Index: i} }
func result(i int) op.Ref { return op.Ref{Source: op.FromStep, Index: i} }

// loopOf is a call that carries its first step's result to its first input, and returns that result.
func loopOf(t *testing.T, loop op.Repeat, links []op.Link, operands ...op.Value) *device.Call {
	t.Helper()
	loop.Carries = []op.Carry{{Next: result(0)}}
	chain, call := op.Chain{Links: links, Results: []op.Ref{result(0)}, Loop: &loop}, &device.Call{Context: t.Context()}
	for _, operand := range operands {
		chain.Inputs, call.Inputs = append(chain.Inputs, operand.Spec), append(call.Inputs, device.Input{Data: operand.Data})
	}
	p, err := compile.Compile(chain)
	if err != nil {
		t.Fatal(err)
	}
	call.Program, call.Outputs, call.Scratch = p, [][]byte{raw.Make(p.Slots[p.Outputs[0]].Bytes())}, raw.Make(scratchBytes(p))
	return call
}

// counter counts from 0 for so many rounds, or until it reaches a limit that is not 0.
func counter(t *testing.T, rounds, limit int) *device.Call {
	loop, links := op.Repeat{Rounds: rounds}, []op.Link{{Op: op.Add.Map(), Operands: []op.Ref{input(0), input(1)}}}
	if limit != 0 {
		loop.Until, links = new(result(1)), append(links, op.Link{Op: op.IsLess.Map(), Operands: []op.Ref{input(2), result(0)}})
	}
	return loopOf(t, loop, links, ramp(1, 1, 0), ramp(1, 1, 1), ramp(1, 1, limit-1))
}

func checkCount(t *testing.T, call *device.Call, want int) {
	t.Helper()
	if got := raw.As[float32](call.Outputs[0])[0]; call.Err != nil || call.Paused || call.Rounds != want || got != float32(want) {
		t.Errorf("the count is %g after %d rounds, want %d: %v", got, call.Rounds, want, call.Err)
	}
}

func TestOnlyTheStoppingFlagReturnsBetweenRounds(t *testing.T) {
	g, count := openTraced(t)
	solve(t, g, counter(t, 1, 0)) // fills the pool
	for limit, want := range map[int][2]int{0: {200, 1}, 150: {150, 151}} {
		call := counter(t, 200, limit)
		got := count(func() { runAll(g, call) })
		if checkCount(t, call, want[0]); got["upload"] != 1 || got["download"] != want[1] || got["wait"] != want[1] || got["allocate"] != 0 {
			t.Errorf("with the limit %d, the driver's calls were %v", limit, got)
		}
	}
	for range lanes {
		l := <-g.idle
		if g.idle <- l; len(l.timestamps) > 4 {
			t.Errorf("a lane made %d events", len(l.timestamps))
		}
	}
}

func TestALoopResumesOnAnotherGPU(t *testing.T) {
	gpus, call := []*gpu{openGPU(t, Config{}), openGPU(t, Config{})}, counter(t, 100, 10)
	call.Preempt = func() bool { return call.Rounds%3 == 0 }
	var rounds []int
	for i := 0; i == 0 || call.Paused; i++ {
		runAll(gpus[i%2], sum(t, 5, 0), call, sum(t, 5, 0))
		rounds = append(rounds, call.Rounds)
	}
	if checkCount(t, call, 10); !slices.Equal(rounds, []int{3, 6, 9, 10}) {
		t.Errorf("it stopped after the rounds %v", rounds)
	}
}

func TestALoopPausesForACallThatNeedsItsMemory(t *testing.T) {
	g := openGPU(t, Config{MemoryLimit: 2 << 20})
	endless, started := counter(t, 1<<40, 0), make(chan struct{})
	start := sync.OnceFunc(func() { close(started) })
	endless.Preempt = func() bool { start(); return false }
	var running sync.WaitGroup
	running.Go(func() { runAll(g, endless) })
	<-started
	large := sum(t, 2*mebi/3-1024, 0)
	runAll(g, large)
	running.Wait()
	if checkSum(t, large); !endless.Paused || endless.Err != nil {
		t.Errorf("the loop did not pause: %v", endless.Err)
	}
}

func indicesOf(values ...complex128) op.Value {
	indices := denseOf(tensor.Int64, 1, values...)
	indices.Shape = indices.Shape[1:]
	return indices
}

func TestABadIndexFailsOnlyItsCall(t *testing.T) {
	g, count := openTraced(t)
	take := func(index complex128) *device.Call { return single(t, op.Take{}, ramp(3, 1, 10), indicesOf(index)) }
	batch := []*device.Call{take(1), take(3), take(2), sum(t, 5, 0)}
	if got := count(func() { runAll(g, batch...) }); got["download"] != 1 {
		t.Errorf("the driver's calls were %v, want one download", got)
	}
	if bad, ok := errors.AsType[*op.IndexError](batch[1].Err); !ok || *bad != (op.IndexError{Index: 3, Length: 3}) {
		t.Errorf("the error is %v, want that of index 3", batch[1].Err)
	}
	for i, want := range map[int]float32{0: 11, 2: 12} {
		if got := raw.As[float32](batch[i].Outputs[0])[0]; got != want || batch[i].Err != nil {
			t.Errorf("call %d gave %g, want %g: %v", i, got, want, batch[i].Err)
		}
	}
	checkSum(t, batch[3])
}

func TestABadIndexEndsALoop(t *testing.T) {
	// Each index leads to the next, and the last to none.
	links := []op.Link{{Op: op.Take{}, Operands: []op.Ref{input(1), input(0)}}}
	call := loopOf(t, op.Repeat{Rounds: 1 << 40}, links, indicesOf(0), indicesOf(1, 2, 7))
	runAll(openGPU(t, Config{}), call)
	if bad, ok := errors.AsType[*op.IndexError](call.Err); !ok || bad.Index != 7 {
		t.Errorf("the error is %v, want that of index 7", call.Err)
	}
}
