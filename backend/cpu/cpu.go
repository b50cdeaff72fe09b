// Package cpu is the back end that computes on the host's processors. It uses AVX2,
// AVX-512 and NEON kernels where the processor has them, and portable Go elsewhere.
package cpu

import (
	"fmt"
	"runtime"
	"time"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/indexing"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/reduce"
	"github.com/linalgd/linalgd/backend/cpu/internal/screen"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
)

// New returns the CPU device. A large operation is split over as many threads
// as GOMAXPROCS allowed when New was called. An idle device uses none.
func New() backend.Device { return newProcessor(false) }

// NewDedicated is [New] for a process that has its processors to itself, such as the
// daemon. On Linux, a thread that finds another of the same operation on its CPU
// moves to a free one with sched_setaffinity, and is then free to move again.
func NewDedicated() backend.Device { return newProcessor(true) }

func newProcessor(affinity bool) *processor {
	screens := screen.Kernels(isa.Best())
	return &processor{affinity: affinity, threads: runtime.GOMAXPROCS(0), set: isa.Best(), screen: screens[len(screens)-1]}
}

type processor struct {
	affinity bool
	threads  int
	set      isa.Set
	screen   screen.Kernel // one of the set's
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
func (p *processor) Scratch(program *compile.Program) (int, error) {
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

func (p *processor) workspace(step compile.Step) (int, error) {
	switch o := step.Op.(type) {
	case op.AddMM:
		return addMMWorkspace(step.Views(), p.threads, p.set), nil
	case op.Search:
		return searchWorkspace(o, step.Views(), p.threads, p.set), nil
	case op.SegmentedSearch:
		return segmentsWorkspace(o, step.Views(), p.threads, p.set), nil
	case op.ProductMap:
		if elementwise.Supports(p.set, o.Expr) {
			return addMMWorkspace(step.Views()[:o.Product.Operands()], p.threads, p.set), nil
		}
	case op.Take, op.Concat:
		return 0, nil
	case op.IndexAdd:
		return indexing.AddWorkspace(step.Operands()), nil
	case op.SparseAdd:
		return sparseAddWorkspace(step.Operands(), p.threads), nil
	case op.Expr:
		if elementwise.Supports(p.set, o) {
			return 0, nil
		}
	case op.MapReduce:
		if elementwise.Supports(p.set, o.Expr) {
			return reduce.Workspace(o, step.Operands(), p.threads), nil
		}
	case op.Softmax:
		return reduce.SoftmaxWorkspace(o, step.Args[0].Spec, p.threads), nil
	case *compile.Blocks:
		s, err := p.scheduleBlocks(o)
		return s.workers * s.scratch, err
	case op.IndexReduce:
		return indexReduceWorkspace(o, step.Operands(), p.threads), nil
	}
	return 0, unsupported(step.Op)
}

func unsupported(o op.Op) error { return fmt.Errorf("the CPU has no kernel for %s", o.Name()) }

// Close implements [device.Device].
func (p *processor) Close() error { return nil }
