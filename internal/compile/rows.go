package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// rowSplit marks the steps of a program that treat the positions along one axis,
// its rows, independently. The program can then be rewritten for any number of rows.
type rowSplit struct {
	*Program
	rows int
	// axes has, for each step that is split, the axis of each argument that counts
	// the rows, or op.Whole.
	axes [][]int
	// strides has, for each slot that is split, the elements from one row to the next.
	// Its memory is then a row-major tensor of some × rows × stride elements.
	strides []int
}

func newRowSplit(p *Program, rows int) *rowSplit {
	return &rowSplit{p, rows, make([][]int, len(p.Steps)), make([]int, len(p.Slots))}
}

// results describes a step's results by its arguments. The slots hold the same
// elements, but may lack the axes of length 1 that lowering has added.
func (s Step) results() []op.Spec {
	specs, _ := s.Op.Results(s.Operands()) // it has been checked
	return specs
}

// splitStep splits a step whose results have the given stride from row to row, if it can.
func (r *rowSplit) splitStep(i, stride int) bool {
	step := r.Steps[i]
	splitter, ok := step.Op.(op.Splitter)
	if !ok {
		return false
	}
	r.axes[i] = nil
	shape := step.results()[0].Shape
	for axis, n := range shape {
		if n == r.rows && shape[axis+1:].Count() == stride {
			r.axes[i] = splitter.Split(axis, step.Operands())
		}
	}
	if r.axes[i] == nil {
		return false
	}
	for _, slot := range step.Results {
		r.strides[slot] = stride
	}
	return true
}

// strideOf returns the stride by which a slot must be split for a step's j-th
// argument to stay inside one row at a time, or 0 if there is none.
func (r *rowSplit) strideOf(step, j int) int {
	arg := r.Steps[step].Args[j]
	if r.axes[step] == nil || r.axes[step][j] == op.Whole {
		return 0
	}
	axis, strides := r.axes[step][j], arg.Strides()
	period := strides[axis] * r.rows
	if period <= 0 || r.Slots[arg.Slot].Shape.Count()%period != 0 {
		return 0
	}
	first, last := arg.Offset%period, arg.Offset%period
	for other, stride := range strides {
		if span := (arg.Shape[other] - 1) * stride; other != axis && stride%period != 0 {
			first, last = first+min(span, 0), last+max(span, 0)
		}
	}
	if first < 0 || last >= strides[axis] {
		return 0
	}
	return strides[axis]
}

// resize returns the program for another number of rows. An argument whose slot is
// not split must not grow, and reads the first of its rows.
func (r *rowSplit) resize(rows int) *Program {
	p := r.clone()
	for slot, s := range p.Slots[:p.Inputs] {
		if r.strides[slot] > 0 {
			p.Slots[slot].Spec = op.Spec{DType: s.DType, Shape: tensor.Shape{s.Shape.Count() / r.rows * rows}}
		}
	}
	for i, axes := range r.axes {
		for j, axis := range axes {
			if arg := &p.Steps[i].Args[j]; axis != op.Whole {
				arg.View = r.resizeView(*arg, axis, rows)
			}
		}
		if axes != nil {
			p.describeResults(p.Steps[i])
		}
	}
	return p
}

func (r *rowSplit) resizeView(arg Arg, axis, rows int) op.View {
	shape, strides, offset := slices.Clone(arg.Shape), arg.Strides(), arg.Offset
	shape[axis] = rows
	if period := r.strides[arg.Slot] * r.rows; period > 0 {
		for i, stride := range strides {
			if stride%period == 0 {
				strides[i] = stride / r.rows * rows
			}
		}
		offset = offset/period*period/r.rows*rows + offset%period
	}
	return op.NewView(arg.DType, shape, strides, offset)
}

// describeResults updates a step's slots after its arguments have changed shape.
func (p *Program) describeResults(step Step) {
	for i, s := range step.results() {
		p.Slots[step.Results[i]].Spec = s
	}
}

// clone returns a program whose slots, steps and arguments can be changed.
func (p *Program) clone() *Program {
	q := *p
	q.Slots, q.Steps = slices.Clone(p.Slots), slices.Clone(p.Steps)
	for i := range q.Steps {
		q.Steps[i].Args = slices.Clone(q.Steps[i].Args)
	}
	return &q
}
