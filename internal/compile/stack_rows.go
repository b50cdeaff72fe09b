package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// findRows takes as rows those of the caller's operand of a product, or its columns
// if it is B, and follows them through the program in both directions.
func (s *Stacking) findRows(p *Program, product int) error {
	shape := p.Steps[product].results()[0].Shape
	axis := len(shape) - 1
	if s.own.has(p.Steps[product].Args[0]) {
		axis = slices.IndexFunc(shape[:max(axis, 1)], func(n int) bool { return n > 1 }) // a search for one best has a single axis
	}
	if axis < 0 || shape[axis] == 1 {
		s.strides = make([]int, len(p.Slots))
		return nil
	}
	r := newRowSplit(p, shape[axis])
	err := s.follow(r, product, shape[axis+1:].Count())
	for i := 0; i < len(p.Steps) && err == nil; i++ {
		if r.axes[i] == nil && slices.ContainsFunc(p.Steps[i].Args, func(a Arg) bool { return r.strides[a.Slot] > 0 }) {
			err, i = s.follow(r, i, r.strideFromArgs(i)), -1
		}
	}
	for i, step := range p.Steps {
		if err == nil && !r.agrees(i) {
			err = step.prevents(mixesRows)
		}
	}
	if err == nil {
		s.Rows, s.strides, s.oneRow = r.rows, r.strides, r.resize(1)
	}
	return err
}

const mixesRows = "combines the caller's rows with one another"

// follow splits a step, and then the steps and inputs from which it reads rows.
func (s *Stacking) follow(r *rowSplit, i, stride int) error {
	step := r.Steps[i]
	if !r.splitStep(i, stride) {
		return step.prevents(mixesRows)
	}
	for j, arg := range step.Args {
		switch stride := r.strideOf(i, j); {
		case r.axes[i][j] == op.Whole || r.strides[arg.Slot] > 0:
		case !s.own.has(arg):
			return step.prevents("pairs the caller's rows with those of a shared tensor")
		case stride == 0:
			return step.prevents(mixesRows)
		case arg.Slot < r.Inputs:
			r.strides[arg.Slot] = stride
		default:
			if err := s.follow(r, r.producer(arg.Slot), stride); err != nil {
				return err
			}
		}
	}
	return nil
}

// agrees reports whether a step reads every slot that is split by its rows.
func (r *rowSplit) agrees(i int) bool {
	for j, arg := range r.Steps[i].Args {
		if stride := r.strides[arg.Slot]; stride > 0 && stride != r.strideOf(i, j) {
			return false
		}
	}
	return true
}

// strideFromArgs returns the stride of a step's results that agrees with its arguments, or 0.
func (r *rowSplit) strideFromArgs(i int) int {
	shape := r.Steps[i].results()[0].Shape
	for axis := range shape {
		if stride := shape[axis+1:].Count(); r.splitStep(i, stride) && r.agrees(i) {
			return stride
		}
	}
	return 0
}
