package reduce

import (
	"context"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

const (
	// maxSoftmaxRow is the longest row that one thread takes whole, in about 0.3 ms.
	maxSoftmaxRow = 1 << 18
	// softmaxGrain elements are worth waking a thread for.
	softmaxGrain = 1 << 15
)

// softmaxRow returns the length of X's slices if they are rows for
// [elementwise.SoftmaxRows], and otherwise 0.
func softmaxRow(o op.Softmax, x op.Spec) int {
	axis, _ := op.AxisOf(x.Shape, o.Axis)
	if x.DType.Size() < 4 || x.Shape[axis+1:].Count() > 1 || x.Shape[axis] > maxSoftmaxRow {
		return 0
	}
	return x.Shape[axis]
}

// softmaxPasses is any other softmax, as three passes over X: for each slice's
// greatest element, for its sum, and for the result.
type softmaxPasses struct {
	greatest, sum op.MapReduce
	result        op.Expr
	operands      []op.Spec // X, and the results of the first two passes
}

func newSoftmaxPasses(o op.Softmax, x op.Spec) softmaxPasses {
	axis, _ := op.AxisOf(x.Shape, o.Axis)
	perSlice := op.Spec{DType: max(x.DType, tensor.Float32), Shape: slices.Clone(x.Shape)}
	perSlice.Shape[axis] = 1
	wide := perSlice.DType
	exponentials := func(e *op.Expr) (value int) {
		value = e.Append(op.Subtract.Map(), wide, e.Convert(0, x.DType, wide), 1)
		return e.Append(op.Exp.Map(), wide, value)
	}
	p := softmaxPasses{operands: []op.Spec{x, perSlice, perSlice}}
	p.greatest.Reduce, p.sum.Reduce = op.Reduce{Func: op.MaxValue, Axes: []int{axis}}, op.Reduce{Func: op.Sum, Axes: []int{axis}}
	p.greatest.Expr.Inputs, p.sum.Expr.Inputs, p.result.Inputs = 1, 2, 3
	p.greatest.Expr.Convert(0, x.DType, wide)
	exponentials(&p.sum.Expr)
	quotient := p.result.Append(op.Divide.Map(), wide, exponentials(&p.result), 2)
	p.result.Convert(quotient, wide, x.DType)
	return p
}

// SoftmaxWorkspace returns the bytes that [Softmax] needs.
func SoftmaxWorkspace(o op.Softmax, x op.Spec, threads int) int {
	if softmaxRow(o, x) > 0 {
		return 0
	}
	p := newSoftmaxPasses(o, x)
	return 2*wholeLines(p.operands[1].Bytes()) + Workspace(p.sum, p.operands[:2], threads)
}

// Softmax computes the softmax of a row-major X that is not empty.
func Softmax(ctx context.Context, threads int, set isa.Set, o op.Softmax, result, x op.Value, work []byte) error {
	if length := softmaxRow(o, x.Spec); length > 0 {
		count := x.Shape.Count()
		each := ceilDiv(max(softmaxGrain, min(count/(4*threads), maxSoftmaxRow)), length) * length * x.DType.Size()
		return parallel.For(ctx, min(threads, max(1, count/softmaxGrain)), ceilDiv(len(x.Data), each), func(_, task int) {
			from, to := task*each, min((task+1)*each, len(x.Data))
			elementwise.SoftmaxRows(set, x.DType, result.Data[from:to], x.Data[from:to], length)
		})
	}
	p, args := newSoftmaxPasses(o, x.Spec), []op.Operand{x.Operand()}
	size := p.operands[1].Bytes()
	for i, pass := range []op.MapReduce{p.greatest, p.sum} {
		perSlice := op.Value{Spec: p.operands[1], Data: work[i*wholeLines(size):][:size]}
		if err := Run(ctx, threads, set, pass, perSlice, args, work[2*wholeLines(size):]); err != nil {
			return err
		}
		args = append(args, perSlice.Operand())
	}
	return elementwise.Map(ctx, threads, set, p.result, result, args...)
}
