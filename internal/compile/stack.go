package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Program returns the program for all the callers' rows together, and for the
// greatest of their Tops. It has the caller's inputs and outputs. Each output, and
// each input that is own, holds one row after another.
func (s *Stacking) Program(rows, top int, ownInput func(input int) bool) (*Program, error) {
	p, err := s.stack(rows, top, s.oneRow.ownership(ownInput))
	if err == nil {
		pack(p)
		formBlocks(p)
		layOut(p)
	}
	return p, err
}

// stack gives every own tensor of the program for one row a new first axis.
func (s *Stacking) stack(rows, top int, own ownership) (*Program, error) {
	p := s.oneRow.clone()
	if top != s.Top {
		p.Steps[s.search].Op = withTop(p.Steps[s.search].Op, top)
	}
	for slot, in := range p.Slots[:p.Inputs] {
		if own[slot] && !in.IsSparse() {
			p.Slots[slot].Spec = op.Spec{DType: in.DType, Shape: tensor.Shape{rows * in.Shape.Count()}}
		}
	}
	for i := range p.Steps {
		step := &p.Steps[i]
		if !own[step.Results[0]] {
			continue
		}
		if !s.stackStep(step, rows, own) {
			return nil, step.prevents("cannot run on several callers' operands at once")
		}
		p.describeResults(*step)
	}
	return p, nil
}

// stackStep reports whether the step could take the new axis.
func (s *Stacking) stackStep(step *Step, rows int, own ownership) bool {
	if slices.ContainsFunc(step.Args, func(a Arg) bool { return own.has(a) && a.IsSparse() || a.Bytes() == 0 && step.isProduct() }) {
		return false
	}
	rank := 1
	for _, arg := range step.Args {
		rank = max(rank, len(arg.Shape))
	}
	_, joins := step.Op.(op.Concat) // its operands do not broadcast
	addAxis := func() bool {
		for j, arg := range step.Args {
			axis := op.Dim{Size: rows}
			if own.has(arg) {
				axis.Stride = s.oneRow.Slots[arg.Slot].Shape.Count()
			} else if !joins {
				continue
			}
			for len(arg.Shape) < rank {
				arg.View = arg.Insert(0, op.Dim{Size: 1})
			}
			step.Args[j].View = arg.Insert(0, axis)
		}
		return rank < tensor.MaxRank-1
	}
	switch o := step.Op.(type) {
	case op.Expr:
		return addAxis()
	case op.MapReduce:
		o.Reduce.Axes = fromEnd(o.Reduce.Axes, rank)
		step.Op = o
		return addAxis()
	case op.IndexReduce:
		o.Axes = fromEnd(o.Axes, rank)
		step.Op = o
		return own.has(step.Args[0]) && addAxis()
	case op.Softmax:
		step.Op = op.Softmax{Axis: fromEnd([]int{o.Axis}, rank)[0]}
		return addAxis()
	case op.Concat:
		step.Op = op.Concat{Axis: fromEnd([]int{o.Axis}, rank)[0]}
		return addAxis()
	case op.Take:
		x, indices := step.Args[0], step.Args[1]
		if o.Fill && own.has(step.Args[2]) {
			return false
		}
		o.Axis = fromEnd([]int{o.Axis}, len(x.Shape))[0]
		if step.Op, rank = o, len(x.Shape); own.has(indices) { // their axes must come first in the result
			rank = len(indices.Shape)
			return !own.has(x) && x.Shape[:len(x.Shape)+o.Axis].Count() == 1 && len(x.Shape)+rank <= tensor.MaxRank && addAxis()
		}
		return len(indices.Shape)+rank <= tensor.MaxRank && addAxis()
	case op.SegmentedSearch:
		return own.has(step.Args[0]) && !slices.ContainsFunc(step.Args[o.Operands():], own.has) && addAxis() && foldBatch(step.Args[:o.Operands()])
	case op.AddMM, op.ProductMap:
		if !own.has(step.Args[0]) && rank == 2 && step.Args[1].Shape[1] == 1 {
			step.Args = transposeProduct(step.Args) // a column's result is also a row
		}
	}
	return step.isProduct() && own.has(step.Args[0]) && addAxis() && foldBatch(step.Args)
}

// fromEnd counts axes from the end, so that they stay the same when a first one is added.
func fromEnd(axes []int, rank int) (negative []int) {
	set, _ := op.AxesOf(make(tensor.Shape, rank), axes)
	for axis := range rank {
		if set.Has(axis) {
			negative = append(negative, axis-rank)
		}
	}
	return negative
}

// foldBatch makes a batch of products one taller product, if it can.
func foldBatch(args []Arg) bool {
	loops, matrices := op.Batch(Step{Args: args}.Views())
	for i, matrix := range matrices {
		args[i].View = matrix
	}
	return len(loops) == 0
}
