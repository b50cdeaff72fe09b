// Package reduce combines the elements of slices along axes, after an elementwise
// expression whose result is never stored.
//
// The order of a sum follows from the logical shape alone. The expression is
// evaluated in row-major order with the reduced axes together, and a slice is cut
// into parts and those into leaves. No element then passes through more than 128
// additions, each with an error of half an eps.
package reduce

import (
	"context"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// combiners has the function that each reduction folds a slice with.
var combiners = [...]op.Func{op.Sum: op.Add, op.Mean: op.Add, op.MaxValue: op.Maximum, op.MinValue: op.Minimum}

// layout is how a reduction divides its work. X, with its axes in order, is seen as
// outer × length × width, and is reduced along its length.
type layout struct {
	shape                tensor.Shape
	order                []int // of X's axes
	outer, length, width int
	part, parts          int          // a slice's length is cut into parts, which tasks combine apart
	from, sum, to        tensor.DType // of X, of the accumulators and of the result
}

func newLayout(o op.MapReduce, args []op.Spec) layout {
	row := op.Reducers[o.Reduce.Func]
	l := layout{shape: op.CommonShape(args), outer: 1, length: 1, width: 1, from: o.Expr.ResultType(args)}
	l.sum, l.to = row.Accumulator(l.from), row.Result(l.from)
	if l.sum.IsFloat() {
		l.sum = max(l.sum, tensor.Float32)
	}
	reduced, _ := op.AxesOf(l.shape, o.Reduce.Axes)
	inner := 0 // the axes from here on are kept, or have length 1
	for axis, n := range l.shape {
		if reduced.Has(axis) && n != 1 {
			l.length, inner = l.length*n, axis+1
		}
	}
	if l.width = l.shape[inner:].Count(); l.length == 1 || l.width < 16 && l.length*l.width < 512 {
		l.width, inner = 1, len(l.shape) // such columns are too small to repay a kernel's call
	}
	l.order = make([]int, 0, len(l.shape))
	for axis, n := range l.shape[:inner] {
		if !reduced.Has(axis) {
			l.order, l.outer = append(l.order, axis), l.outer*n
		}
	}
	for axis := range l.shape {
		if reduced.Has(axis) || axis >= inner {
			l.order = append(l.order, axis)
		}
	}
	if l.part = rowPart; l.width > 1 {
		l.part = l.columnPart()
	}
	l.parts = max(1, ceilDiv(l.length, l.part))
	return l
}

// partialBytes is the workspace that holds each part's results, or 0 if the tasks
// write the final ones.
func (l *layout) partialBytes() int {
	if l.parts == 1 && l.sum == l.to {
		return 0
	}
	return wholeLines(l.parts * l.outer * l.width * l.sum.Size())
}

// workerBytes is the workspace of one thread.
func (l *layout) workerBytes() int {
	if l.width > 1 {
		return 2 * wholeLines(l.strip()*l.sum.Size())
	}
	if l.length <= rowLeaf {
		return 0
	}
	return wholeLines(panelRows * ceilDiv(min(l.length, l.part), rowLeaf) * l.sum.Size())
}

// Workspace returns the bytes that [Run] needs.
func Workspace(o op.MapReduce, args []op.Spec, threads int) int {
	l := newLayout(o, args)
	return l.partialBytes() + threads*l.workerBytes()
}

// reduction is a layout at work.
type reduction struct {
	layout
	plan     *elementwise.Plan
	combine  elementwise.Binary
	size     int    // of an accumulator
	partials []byte // parts × outer × width
}

// Run computes a result that is not empty. The workspace starts a cache line.
func Run(ctx context.Context, threads int, set isa.Set, o op.MapReduce, result op.Value, args []op.Operand, work []byte) error {
	specs := make([]op.Spec, len(args))
	for i, x := range args {
		specs[i] = x.Spec
	}
	r := &reduction{layout: newLayout(o, specs), partials: result.Data}
	if n := r.partialBytes(); n > 0 {
		r.partials, work = work[:n], work[n:]
	}
	r.combine, r.size = elementwise.NewBinary(set, combiners[o.Reduce.Func], r.sum), r.sum.Size()
	if r.length == 0 {
		clear(r.partials)
	} else {
		shape, args := r.permute(args)
		r.plan = elementwise.NewPlan(set, thenCast(o.Expr, r.from, r.sum), shape, args)
		defer r.plan.Release()
		if err := r.runTasks(ctx, threads, work); err != nil {
			return err
		}
	}
	sums := op.Value{Spec: op.Spec{DType: r.sum, Shape: result.Shape}, Data: r.combineRows(r.partials, r.parts, r.outer*r.width)}
	switch {
	case o.Reduce.Func == op.Mean:
		return divide(ctx, threads, set, result, sums, r.length)
	case r.partialBytes() > 0:
		return elementwise.Map(ctx, threads, set, op.Map{Func: op.Cast, To: r.to}.Expr([]op.Spec{sums.Spec}), result, sums.Operand())
	}
	return nil
}

// divide sets result to sums over a count. It works in float64, which holds any count exactly.
func divide(ctx context.Context, threads int, set isa.Set, result, sums op.Value, count int) error {
	if sums.DType.IsComplex() {
		parts := op.Spec{DType: op.Abs.Map().ResultType(sums.DType), Shape: tensor.Shape{2 * sums.Shape.Count()}}
		result.Spec, sums.Spec = parts, parts
	}
	divisor := op.Value{Spec: op.Spec{DType: tensor.Float64}, Data: raw.Bytes([]float64{float64(count)})}
	e := op.Expr{Inputs: 2}
	value := e.Append(op.Map{Func: op.Cast, To: tensor.Float64}, sums.DType, 0)
	e.Append(op.Divide.Map(), tensor.Float64, value, 1)
	return elementwise.Map(ctx, threads, set, thenCast(e, tensor.Float64, result.DType), result, sums.Operand(), divisor.Operand())
}

// permute returns X's shape and the operands with their axes in the layout's order.
func (l *layout) permute(args []op.Operand) (tensor.Shape, []op.Operand) {
	if slices.IsSorted(l.order) {
		return l.shape, args
	}
	reorder := func(s []int) []int {
		ordered := make([]int, len(s))
		for i, axis := range l.order {
			ordered[i] = s[axis]
		}
		return ordered
	}
	shape, args := reorder(l.shape), slices.Clone(args)
	for i, x := range args {
		args[i].View = op.NewView(x.DType, shape, reorder(x.BroadcastStrides(len(shape))), x.Offset)
	}
	return shape, args
}

// thenCast returns an expression with its result converted.
func thenCast(e op.Expr, from, to tensor.DType) op.Expr {
	e.Convert(e.Inputs+len(e.Code)-1, from, to)
	return e
}

// runTasks fills the partial results. A task takes one part and one strip of
// columns, for a range of the outer indices.
func (r *reduction) runTasks(ctx context.Context, threads int, work []byte) error {
	strips, grain := ceilDiv(r.width, stripColumns), r.plan.Grain()
	elements := r.outer * r.length * r.width
	each := ceilDiv(max(grain, min(elements/(4*threads), 8*grain)), min(r.length, r.part)*min(r.width, stripColumns))
	if r.width == 1 && r.plan.Pitch() == r.length {
		each = ceilDiv(each, panelRows) * panelRows
	}
	own := r.workerBytes()
	return parallel.For(ctx, min(threads, max(1, elements/grain)), ceilDiv(r.outer, each)*r.parts*strips, func(worker, task int) {
		strip, part, first := task%strips, task/strips%r.parts, task/strips/r.parts*each
		e, memory, last := r.plan.Evaluator(), work[worker*own:][:own], min(first+each, r.outer)
		switch {
		case r.width > 1:
			for outer := first; outer < last; outer++ {
				r.columns(e, memory, outer, part, strip*stripColumns)
			}
		case r.length > rowLeaf:
			r.longRows(e, memory, first, last, part)
		default:
			r.shortRows(e, first, last)
		}
		e.Release()
	})
}

// partial returns where a part's results lie, from the given one on.
func (r *reduction) partial(part, outer, column int) []byte {
	return r.partials[((part*r.outer+outer)*r.width+column)*r.size:]
}

// combineRows combines the rows of a matrix pairwise, in place, and returns the first.
func (r *reduction) combineRows(matrix []byte, rows, width int) []byte {
	for ; rows > 1; rows -= rows / 2 {
		first := matrix[:rows/2*width*r.size]
		r.combine.Apply(first, first, matrix[(rows-rows/2)*width*r.size:])
	}
	return matrix[:width*r.size]
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func wholeLines(bytes int) int { return (bytes + 63) &^ 63 }
