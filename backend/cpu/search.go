package cpu

import (
	"context"

	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/screen"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
)

// screened is the CPU's [device.Screen].
type screened struct {
	*screen.Copy
	count func(screened, rescored int)
}

// Searched implements [device.Screener].
func (p *processor) Searched(program *compile.Program) (matrices []compile.Arg) {
	add := func(o op.Search, views []op.View, b compile.Arg) {
		if b.Slot < program.Inputs && screen.Suits(p.set, o, views) {
			matrices = append(matrices, b)
		}
	}
	for _, step := range program.Steps {
		switch o := step.Op.(type) {
		case op.Search:
			add(o, step.Views(), step.Args[1])
		case op.SegmentedSearch:
			for _, s := range o.Segments(step.Views()) {
				add(s.Search, s.Views, step.Args[s.Sources[1]])
			}
		}
	}
	return matrices
}

// NewScreen implements [device.Screener].
func (p *processor) NewScreen(ctx context.Context, matrix op.Operand, host device.ScreenHost) (device.Screen, error) {
	s := &screened{count: host.Count}
	// The loop is of one task, and turns a panic into an error.
	if err := parallel.For(ctx, 1, 1, func(_, _ int) { s.Copy = p.screen.NewCopy(matrix) }); err != nil {
		return nil, err
	}
	memory, err := host.Allocate(s.Bytes())
	if err != nil {
		return nil, err
	}
	return s, s.Fill(ctx, matrix, memory)
}

// screenOf returns the screen that serves a search whose B is the step's argument b, or nil.
func (j *job) screenOf(o op.Search, views []op.View, b int) *screened {
	if slot := j.step.Args[b].Slot; slot < len(j.inputs) {
		if s, ok := j.inputs[slot].Screen.(*screened); ok && s.Covers(views[1]) && screen.Suits(j.set, o, views) {
			return s
		}
	}
	return nil
}

// searchWorkspace has room for a screen, since one may be made at any time.
func searchWorkspace(o op.Search, args []op.View, threads int, set isa.Set) int {
	e := gemm.Engine{Threads: threads, Set: set}
	if screen.Suits(set, o, args) {
		return screen.Workspace(e, o, args)
	}
	return e.Workspace(args, &o.Reduce)
}

func runSearch(j *job, o op.Search) error {
	_, err := j.search(o, j.args, j.screenOf(o, j.step.Views(), 1), topk.NewResults(o.Reduce, j.results), j.work)
	return err
}

// search runs a search with a screen or, if that is nil, without. It reports whether the
// scores are those of a [gemm.Scorer].
func (j *job) search(o op.Search, args []op.Operand, s *screened, out topk.Results, work []byte) (rescored bool, err error) {
	e := gemm.Engine{Threads: j.threads, Set: j.set}
	if s == nil {
		return false, e.Search(j.ctx, o, args, 0, out, work)
	}
	counts, err := s.Search(j.ctx, e, o, args, out, work)
	s.count(counts.Screened, counts.Rescored)
	return counts.Screened > 0, err
}
