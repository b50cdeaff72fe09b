package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// fuseMaps merges each elementwise step into the elementwise step or reduction
// that is its only reader. Going from the last step, a result that several steps
// read is merged too, once those have become one.
func fuseMaps(p *Program) {
	for i := len(p.Steps) - 1; i > 0; i-- {
		for j := 0; j < len(p.Steps[i].Args); j++ {
			if p.inline(i, p.Steps[i].Args[j].Slot) {
				i, j = i-1, -1
			}
		}
	}
}

// inline merges into a step the elementwise one that writes a slot, if it can.
func (p *Program) inline(reader, slot int) bool {
	step, from := &p.Steps[reader], p.feeder(reader, slot)
	reduce, reduces := step.Op.(op.MapReduce)
	outer, ok := step.Op.(op.Expr)
	if reduces {
		outer = reduce.Expr
	}
	if from < 0 || !ok && !reduces || !p.readsElementwise(*step, slot) {
		return false
	}
	inner, ok := p.Steps[from].Op.(op.Expr)
	if !ok {
		return false
	}
	merged, args := compose(inner, p.Steps[from].Args, slot, outer, step.Args)
	if len(args) > op.MaxExprInputs || len(merged.Code) > op.MaxExprCode {
		return false
	}
	if step.Op, step.Args = merged, args; reduces {
		step.Op = op.MapReduce{Expr: merged, Reduce: reduce.Reduce}
	}
	p.Steps = slices.Delete(p.Steps, from, from+1)
	return true
}

// readsElementwise reports whether an expression reads a slot only as it is
// stored, and without broadcasting it, which would repeat the work that makes it.
func (p *Program) readsElementwise(step Step, slot int) bool {
	return slices.Equal(op.CommonShape(step.Operands()), p.Slots[slot].Shape) &&
		!slices.ContainsFunc(step.Args, func(a Arg) bool { return a.Slot == slot && !a.Equal(p.Slots[slot].View()) })
}

// compose returns the expression that computes inner and then outer, which reads
// inner's result from a slot, and its arguments.
func compose(inner op.Expr, innerArgs []Arg, slot int, outer op.Expr, outerArgs []Arg) (merged op.Expr, args []Arg) {
	find := func(a Arg) int {
		return slices.IndexFunc(args, func(b Arg) bool { return a.Slot == b.Slot && a.Equal(b.View) })
	}
	for _, arg := range slices.Concat(innerArgs, outerArgs) {
		if arg.Slot != slot && find(arg) < 0 {
			args = append(args, arg)
		}
	}
	merged.Inputs = len(args)
	input := func(a Arg) int {
		if a.Slot == slot {
			return merged.Inputs + len(inner.Code) - 1
		}
		return find(a)
	}
	appendCode(&merged, inner, func(i int) int { return input(innerArgs[i]) })
	appendCode(&merged, outer, func(i int) int { return input(outerArgs[i]) })
	return merged, args
}

// appendCode adds e's instructions to dst. input gives dst's value for each of e's inputs.
func appendCode(dst *op.Expr, e op.Expr, input func(i int) int) {
	shift := dst.Inputs + len(dst.Code) - e.Inputs
	for _, in := range e.Code {
		in.Operands = slices.Clone(in.Operands)
		for i, value := range in.Operands {
			if in.Operands[i] = value + shift; value < e.Inputs {
				in.Operands[i] = input(value)
			}
		}
		dst.Code = append(dst.Code, in)
	}
}
