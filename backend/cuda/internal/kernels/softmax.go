//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
)

type softmaxArgs struct {
	out, x                          driver.Ptr
	rows, length, groupBits, packed int
}

// rowBytes is ROW_BYTES in softmax.cuh.
const rowBytes = 128

// softmax takes one pass if its slices are rows that fit a block, and three if not.
func (e *Encoder) softmax(o op.Softmax, out, x strided) {
	axis, _ := op.AxisOf(x.Shape, o.Axis)
	count, length, size := x.Shape.Count(), x.Shape[axis], x.DType.Size()
	threads := ceilDiv(length*widened(x.DType).Size(), rowBytes)
	switch {
	case count == 0:
	case x.Shape[axis+1:].Count() > 1 || threads > blockThreads:
		e.softmaxByReductions(axis, out, x)
	default:
		args := softmaxArgs{
			out: out.at, x: x.at, rows: count / length, length: length, groupBits: log2(threads),
			packed: flag((int(out.at|x.at)|length*size)%packetBytes == 0),
		}
		launchAll(e, typed("softmax", x.DType), args.rows<<args.groupBits, args)
	}
}

func (e *Encoder) softmaxByReductions(axis int, out, x strided) {
	wide, shape := widened(x.DType), slices.Clone(x.Shape)
	shape[axis] = 1
	greatest, sum := e.temporary(wide, shape), e.temporary(wide, shape)
	e.reduce(op.MapReduce{Expr: op.Expr{Inputs: 1}, Reduce: op.Reduce{Func: op.MaxValue, Axes: []int{axis}}}, greatest, x)

	expr := op.Expr{Inputs: 3}
	score := expr.Convert(0, x.DType, wide)
	power := expr.Append(op.Exp.Map(), wide, expr.Append(op.Subtract.Map(), wide, score, 1))
	e.reduce(op.MapReduce{Expr: expr, Reduce: op.Reduce{Func: op.Sum, Axes: []int{axis}}}, sum, x, greatest)
	expr.Append(op.Divide.Map(), wide, power, 2)
	e.evaluate(withCast(expr, wide, x.DType), out, x, greatest, sum)
}
