package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// pack copies each argument that is a view which its step's kernels cannot read.
func pack(p *Program) {
	for i := 0; i < len(p.Steps); i++ {
		step := p.Steps[i]
		for j, arg := range step.Args {
			if arg.Layout != op.RowMajor && !readable(step.Op, j, arg.View) {
				step.Args[j] = p.insertCopy(i, arg)
				i++
			}
		}
	}
}

// readable reports whether an operation takes, as its i-th operand, a view that is not row-major.
func readable(o op.Op, i int, v op.View) bool {
	switch o := o.(type) {
	case op.AddMM, op.Search, op.SegmentedSearch:
		return v.IsMatrix()
	case op.ProductMap:
		return i >= o.Product.Operands() || v.IsMatrix()
	case op.IndexReduce:
		return i > 0 || v.Layout != op.Strided
	case op.Softmax, op.Concat:
		return false
	case op.Take:
		return i != 1
	case op.IndexAdd:
		return i == 2
	}
	return true
}

// insertCopy adds, before the step at an index, one that packs arg, and returns the copy.
func (p *Program) insertCopy(at int, arg Arg) Arg {
	slot := p.newSlot(op.Spec{DType: arg.DType, Shape: arg.Shape})
	p.Steps = slices.Insert(p.Steps, at, copyStep(arg, slot, p.Steps[at].Source))
	return p.whole(slot)
}

func copyStep(from Arg, to, source int) Step {
	return Step{Op: op.Copy(from.DType), Args: []Arg{from}, Results: []int{to}, Source: source}
}
