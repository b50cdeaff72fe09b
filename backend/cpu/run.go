package cpu

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/indexing"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/reduce"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// job is what a kernel needs to run one step.
type job struct {
	ctx     context.Context
	threads int
	set     isa.Set
	inputs  []device.Input // the call's
	step    *compile.Step
	args    []op.Operand
	results []op.Value
	work    []byte // aligned to workAlignment, and holding old bytes
}

var jobs = sync.Pool{New: func() any { return new(job) }}

// newJob returns a job for a call's steps, whose workspace follows the arena.
func newJob(ctx context.Context, threads int, set isa.Set, call *device.Call) *job {
	j := jobs.Get().(*job)
	j.ctx, j.threads, j.set, j.inputs, j.work = ctx, threads, set, call.Inputs, call.Scratch[call.Program.Arena:]
	for !raw.Aligned(j.work, workAlignment) {
		j.work = j.work[1:]
	}
	return j
}

// release returns the job to its pool, where it must not keep a call's memory alive.
func (j *job) release() {
	clear(j.args[:cap(j.args)])
	clear(j.results[:cap(j.results)])
	j.ctx, j.inputs, j.step, j.work = nil, nil, nil, nil
	jobs.Put(j)
}

// Run implements [device.Device].
func (p *processor) Run(batch []*device.Call, report device.Reporter) {
	for _, call := range batch {
		call.Compute = 0
		call.Err = p.runCall(call, report)
	}
}

func (p *processor) runCall(call *device.Call, report device.Reporter) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kernel panic: %v", cause)
		}
	}()
	j := newJob(call.Context, p.threads, p.set, call)
	defer j.release()
	if p.affinity {
		j.ctx = parallel.WithAffinity(j.ctx)
	}
	measure := func(name string, first compile.Step, run func() error) error {
		start := time.Now()
		err := run()
		took := time.Since(start)
		if call.Compute += took; err == nil {
			report.Kernel(name, first.Args[0].DType, took)
		}
		return err
	}
	steps, loop := call.Program.Steps, call.Program.Loop
	once := steps
	if loop != nil {
		once, steps = steps[:loop.Start], steps[loop.Start:]
	}
	for i := 0; i < len(once) && call.Rounds == 0; i++ {
		if err := measure(once[i].Op.Name(), once[i], func() error { return j.runSteps(call, once[i:i+1]) }); err != nil {
			return err
		}
	}
	if loop == nil {
		return nil
	}
	var pacer parallel.Pacer
	rounds := func() error {
		return call.Repeat(func() (bool, error) {
			pacer.Pause()
			err := j.runSteps(call, steps)
			return loop.Until >= 0 && call.Host(loop.Until)[0] != 0, err
		})
	}
	if len(steps) == 0 {
		return rounds()
	}
	// The rounds count as one kernel, since measuring a small step costs as much as running it.
	return measure("loop", steps[0], rounds)
}

func (j *job) runSteps(call *device.Call, steps []compile.Step) error {
	for i := range steps {
		if err := j.ctx.Err(); err != nil {
			return err
		}
		step := &steps[i]
		j.step, j.args, j.results = step, j.args[:0], j.results[:0]
		for _, arg := range step.Args {
			j.args = append(j.args, call.Operand(arg))
		}
		for _, slot := range step.Results {
			j.results = append(j.results, op.Value{Spec: call.Program.Slots[slot].Spec, Data: call.Host(slot)})
		}
		if err := j.run(step.Op); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) run(o op.Op) error {
	switch o := o.(type) {
	case op.AddMM:
		return runAddMM(j, o)
	case op.Search:
		return runSearch(j, o)
	case op.SegmentedSearch:
		return runSegments(j, o)
	case op.ProductMap:
		return runProductMap(j, o)
	case op.Take:
		return j.withSource(indexing.Take(j.ctx, j.threads, o, j.results[0], j.args))
	case op.IndexAdd:
		return j.withSource(indexing.Add(j.ctx, j.threads, j.set, o, j.results[0], j.args, j.work))
	case op.Concat:
		return indexing.Concat(j.ctx, j.threads, o, j.results[0], j.args)
	case op.SparseAdd:
		return runSparseAdd(j, o)
	case op.Expr:
		return elementwise.Map(j.ctx, j.threads, j.set, o, j.results[0], j.args...)
	case op.MapReduce:
		return reduce.Run(j.ctx, j.threads, j.set, o, j.results[0], j.args, j.work)
	case op.Softmax:
		return reduce.Softmax(j.ctx, j.threads, j.set, o, j.results[0], j.args[0].Packed(), j.work)
	case op.IndexReduce:
		return runIndexReduce(j, o)
	case *compile.Blocks:
		return runBlocks(j, o)
	}
	return unsupported(o)
}

// withSource gives an [op.IndexError] the number of the chain's step.
func (j *job) withSource(err error) error {
	if bad, ok := errors.AsType[*op.IndexError](err); ok {
		bad.Step = j.step.Source
	}
	return err
}
