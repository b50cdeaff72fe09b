package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// fuseEpilogues merges each dense product into the elementwise step that is its
// only reader, if that keeps the product's type.
func fuseEpilogues(p *Program) {
	for i := 0; i < len(p.Steps); i++ {
		if slices.ContainsFunc(p.Steps[i].Args, func(a Arg) bool { return p.joinProduct(i, a.Slot) }) {
			i--
		}
	}
}

// joinProduct merges into a step the product that writes a slot, if it can.
func (p *Program) joinProduct(reader, slot int) bool {
	step := &p.Steps[reader]
	expr, ok := step.Op.(op.Expr)
	from := p.feeder(reader, slot)
	if !ok || from < 0 || !p.readsElementwise(*step, slot) || p.Slots[step.Results[0]].DType != p.Slots[slot].DType {
		return false
	}
	product, ok := p.Steps[from].Op.(op.AddMM)
	if !ok || slices.ContainsFunc(p.Steps[from].Operands(), op.Spec.IsSparse) {
		return false
	}
	args, inputs := slices.Clone(p.Steps[from].Args), make([]int, len(step.Args))
	epilogue := op.Expr{Inputs: 1}
	for i, arg := range step.Args {
		if arg.Slot != slot {
			args = append(args, Arg{arg.Slot, besideProduct(arg.View, p.Steps[from], p.Slots[slot].Shape)})
			inputs[i] = epilogue.Inputs
			epilogue.Inputs++
		}
	}
	appendCode(&epilogue, expr, func(i int) int { return inputs[i] })
	step.Op, step.Args = op.ProductMap{Product: product, Expr: epilogue}, args
	p.Steps = slices.Delete(p.Steps, from, from+1)
	return true
}
