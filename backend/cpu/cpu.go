// Package cpu is the back end that computes on the host's processors. It uses
// AVX2 and AVX-512 kernels where the processor has them, and portable Go elsewhere.
package cpu

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// New returns the CPU device. A large operation is split over as many threads
// as GOMAXPROCS allowed when New was called. An idle device uses none.
func New() backend.Device {
	return &processor{threads: runtime.GOMAXPROCS(0), set: isa.Best()}
}

type processor struct {
	threads int
	set     isa.Set
}

// Info implements [device.Device].
func (p *processor) Info() device.Info {
	flopsPerThread := 5e9
	if p.set.SIMD() {
		flopsPerThread = 80e9
	}
	return device.Info{
		Name:     device.CPU,
		Kind:     device.CPU,
		Model:    fmt.Sprintf("%s kernels, threads: %d", p.set, p.threads),
		Lanes:    max(4, 2*p.threads),
		Overhead: time.Microsecond,
		FlopRate: flopsPerThread * float64(p.threads),
		ByteRate: 15e9 * float64(min(p.threads, 8)), // a few cores fill a memory bus
	}
}

// workAlignment is that of a step's workspace: a cache line.
const workAlignment = 64

// Scratch implements [device.Device]. The steps run one at a time, so they
// share one workspace, which follows the arena.
func (p *processor) Scratch(program *op.Program) (int, error) {
	work := 0
	for _, step := range program.Steps {
		n, err := p.workspace(step)
		if err != nil {
			return 0, err
		}
		work = max(work, n)
	}
	if work > 0 {
		work += workAlignment
	}
	return program.Arena + work, nil
}

func (p *processor) workspace(step op.Step) (int, error) {
	switch o := step.Op.(type) {
	case op.AddMM:
		return addMMWorkspace(step.Operands(), p.threads, p.set), nil
	case op.Fused:
		return fusedWorkspace(o, step.Operands(), p.threads, p.set), nil
	case op.Add:
		return addWorkspace(step.Operands(), p.threads), nil
	case op.Exp:
		return 0, nil
	case op.IndexReduce:
		return indexReduceWorkspace(o, step.Operands(), p.threads), nil
	}
	return 0, unsupported(step.Op)
}

func unsupported(o op.Op) error { return fmt.Errorf("the CPU has no kernel for %s", o.Name()) }

// Run implements [device.Device].
func (p *processor) Run(batch []*device.Call, report device.Reporter) {
	j := jobs.Get().(*job)
	for _, call := range batch {
		call.Compute = 0
		call.Err = p.runCall(j, call, report)
	}
	// A pooled job must not keep a call's memory alive.
	clear(j.args[:cap(j.args)])
	clear(j.results[:cap(j.results)])
	j.ctx, j.work = nil, nil
	jobs.Put(j)
}

func (p *processor) runCall(j *job, call *device.Call, report device.Reporter) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kernel panic: %v", cause)
		}
	}()
	program := call.Program
	j.ctx, j.threads, j.set = call.Context, p.threads, p.set
	j.work = call.Scratch[program.Arena:]
	for !raw.Aligned(j.work, workAlignment) {
		j.work = j.work[1:]
	}
	for _, step := range program.Steps {
		if err := j.ctx.Err(); err != nil {
			return err
		}
		j.args, j.results = j.args[:0], j.results[:0]
		for _, arg := range step.Args {
			j.args = append(j.args, op.Value{Spec: arg.Spec, Data: call.Host(arg.Slot)})
		}
		for _, slot := range step.Results {
			j.results = append(j.results, op.Value{Spec: program.Slots[slot].Spec, Data: call.Host(slot)})
		}
		start := time.Now()
		err := j.run(step.Op)
		took := time.Since(start)
		call.Compute += took
		if err != nil {
			return err
		}
		report.Kernel(step.Op.Name(), step.Args[0].DType, took)
	}
	return nil
}

// Close implements [device.Device].
func (p *processor) Close() error { return nil }

// job is what a kernel needs to run one step.
type job struct {
	ctx           context.Context
	threads       int
	set           isa.Set
	args, results []op.Value
	work          []byte // aligned to workAlignment, and holding old bytes
}

var jobs = sync.Pool{New: func() any { return new(job) }}

func (j *job) run(o op.Op) error {
	switch o := o.(type) {
	case op.AddMM:
		return runAddMM(j, o)
	case op.Fused:
		return runFused(j, o)
	case op.Add:
		return runAdd(j, o)
	case op.Exp:
		return runExp(j, o)
	case op.IndexReduce:
		return runIndexReduce(j, o)
	}
	return unsupported(o)
}
