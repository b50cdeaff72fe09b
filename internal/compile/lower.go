package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// lower rewrites each step as the operation that back ends implement.
func lower(p *Program) {
	for i := range p.Steps {
		step := &p.Steps[i]
		switch o := step.Op.(type) {
		case op.Map:
			operands := step.Operands()
			if sparse, ok := o.Sparse(operands); ok {
				step.Op = sparse
			} else {
				step.Op = o.Expr(operands)
			}
		case op.Reduce:
			step.Op = op.MapReduce{Expr: op.Expr{Inputs: 1}, Reduce: o}
		case op.AddMM:
			lowerProduct(step, o, p.Slots[step.Results[0]].Shape)
		}
	}
}

// lowerProduct makes vectors matrices, and drops the operands that a scale of 0 hides.
func lowerProduct(step *Step, o op.AddMM, result tensor.Shape) {
	a, b := &step.Args[0].View, &step.Args[1].View
	if len(a.Shape) == 1 {
		*a = a.Insert(0, op.Dim{Size: 1})
	}
	if len(b.Shape) == 1 {
		*b = b.Insert(1, op.Dim{Size: 1})
	}
	if o.Alpha == 0 {
		*a, *b = emptied(*a, len(a.Shape)-1), emptied(*b, len(b.Shape)-2)
	}
	if o.Beta == 0 || len(step.Args) == 2 {
		o.Beta, step.Args = 0, step.Args[:2]
		step.Op = o
	} else {
		step.Args[2].View = besideProduct(step.Args[2].View, *step, result)
	}
}

func emptied(v op.View, axis int) op.View {
	shape := slices.Clone(v.Shape)
	shape[axis] = 0
	return op.Spec{DType: v.DType, Shape: shape}.View()
}

// besideProduct takes a view that broadcasts to a product's result, and gives it
// the axes that lowering has added to a product of vectors.
func besideProduct(v op.View, product Step, result tensor.Shape) op.View {
	a, b := product.Args[0].Shape, product.Args[1].Shape
	switch {
	case len(result) == max(len(a), len(b)) || len(v.Shape) == 0:
	case b[len(b)-1] == 1:
		v = v.Insert(len(v.Shape), op.Dim{Size: 1})
	default:
		v = v.Insert(len(v.Shape)-1, op.Dim{Size: 1})
	}
	for len(v.Shape) < 2 {
		v = v.Insert(0, op.Dim{Size: 1})
	}
	return v
}
