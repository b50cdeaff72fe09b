package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// fuseSearch merges each product into the extreme IndexReduce that is its only
// reader, if that goes along the product's rows or along its columns.
func fuseSearch(p *Program) {
	for i := 0; i < len(p.Steps); i++ {
		step := &p.Steps[i]
		reduce, ok := step.Op.(op.IndexReduce)
		if !ok || !reduce.Kind.Extreme() {
			continue
		}
		x := step.Args[0]
		from := p.feeder(i, x.Slot)
		if from < 0 || x.Bytes() != p.Slots[x.Slot].Bytes() {
			continue
		}
		product, ok := p.Steps[from].Op.(op.AddMM)
		if !ok {
			continue
		}
		args := alongRows(p.Steps[from].Args, reduce.Reduction(x.Spec))
		if args == nil {
			continue
		}
		if reduce.Among {
			mask, ok := maskAlongRows(reduce, x.Shape, step.Args[1])
			if !ok {
				continue
			}
			args = append(slices.Clip(args), mask)
		}
		reduce.Axes, reduce.KeepDims = []int{1}, false
		step.Op, step.Args = op.Search{Product: product, Reduce: reduce}, args
		p.Steps = slices.Delete(p.Steps, from, from+1)
		i--
	}
}

// alongRows returns the operands of a product whose rows are r's slices, or nil
// if there is none.
func alongRows(args []Arg, r op.Reduction) []Arg {
	if slices.ContainsFunc(args, func(a Arg) bool { return a.IsSparse() }) {
		return nil
	}
	if args = slices.Clone(args); !foldBatch(args) {
		return nil
	}
	m, k, n := args[0].Shape[0], args[0].Shape[1], args[1].Shape[1]
	along := func(size, stride int) bool {
		return r.Length == size && (size == 1 || slices.Equal(r.Reduced, []op.Dim{{Size: size, Stride: stride}}))
	}
	switch {
	case k == 0 || len(r.Kept) > 1:
		return nil
	case along(n, 1):
		return args
	case along(m, n):
		return transposeProduct(args)
	}
	return nil
}

// maskAlongRows returns a mask as a matrix with a row for each slice, if strides can say so.
func maskAlongRows(reduce op.IndexReduce, x tensor.Shape, mask Arg) (Arg, bool) {
	reduced, _ := op.AxesOf(x, reduce.Axes)
	r := reduced.Reduction(op.NewView(mask.DType, x, mask.BroadcastStrides(len(x)), 0))
	shape, strides := tensor.Shape{1, 1}, []int{0, 0}
	for axis, dims := range [][]op.Dim{r.Kept, r.Reduced} {
		if len(dims) > 1 {
			return mask, false
		}
		if len(dims) == 1 && dims[0].Stride != 0 {
			shape[axis], strides[axis] = dims[0].Size, dims[0].Stride
		}
	}
	mask.View = op.NewView(mask.DType, shape, strides, mask.Offset)
	return mask, mask.IsMatrix()
}

// transposeProduct turns the matrices of A·B + C into those of Bᵀ·Aᵀ + Cᵀ, whose
// result is the transpose.
func transposeProduct(args []Arg) []Arg {
	transposed := make([]Arg, len(args))
	for i, arg := range args {
		transposed[i] = Arg{arg.Slot, arg.T()}
	}
	transposed[0], transposed[1] = transposed[1], transposed[0]
	return transposed
}
