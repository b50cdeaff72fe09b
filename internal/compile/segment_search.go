package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// segmentSearches has a search whose candidates are a concatenation read the parts
// where they lie.
func segmentSearches(p *Program) {
	changed := false
	for i := range p.Steps {
		step := &p.Steps[i]
		search, ok := step.Op.(op.Search)
		if !ok {
			continue
		}
		segments := p.segmentsOf(step.Args[1])
		if segments == nil {
			continue
		}
		step.Args = slices.Concat(step.Args[:1], segments[:1], step.Args[2:], segments[1:])
		if len(segments) > 1 {
			step.Op = op.SegmentedSearch{Search: search}
		}
		changed = true
	}
	if changed {
		prune(p)
	}
}

// segmentsOf returns the matrices that make up b's columns, if a Concat joined them.
func (p *Program) segmentsOf(b Arg) (segments []Arg) {
	from := p.producer(b.Slot)
	if from < 0 {
		return nil
	}
	concat, ok := p.Steps[from].Op.(op.Concat)
	if !ok {
		return nil
	}
	joined := p.whole(b.Slot).View
	axis, _ := op.AxisOf(joined.Shape, concat.Axis)
	if axis == 0 {
		joined = joined.T()
	}
	if !b.Equal(joined) {
		return nil
	}
	for _, part := range p.Steps[from].Args {
		if part = p.uncopied(part); axis == 0 {
			part.View = part.T()
		}
		if part.Bytes() > 0 {
			segments = append(segments, part)
		}
	}
	return segments
}

// uncopied returns the matrix that an argument is only a copy of, or else the argument.
func (p *Program) uncopied(arg Arg) Arg {
	if from := p.producer(arg.Slot); from >= 0 && arg.Equal(p.whole(arg.Slot).View) {
		step := p.Steps[from]
		if e, ok := step.Op.(op.Expr); ok && e.IsCopy() && step.Args[0].IsMatrix() {
			return step.Args[0]
		}
	}
	return arg
}
