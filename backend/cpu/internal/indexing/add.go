package indexing

import (
	"context"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// AddWorkspace returns the bytes that [Add] needs: for a 16-bit floating type, X and
// VALUES in float32.
func AddWorkspace(args []op.Spec) int {
	if x := args[0]; !x.DType.IsFloat() || x.DType.Size() > 2 {
		return 0
	}
	return 4 * (args[0].Shape.Count() + args[2].Shape.Count())
}

// Add sets dst to the result of o. Each element receives its values in the order of the
// indices, whatever the number of threads.
func Add(ctx context.Context, threads int, set isa.Set, o op.IndexAdd, dst op.Value, args []op.Operand, work []byte) error {
	if args[1].DType == tensor.Int32 {
		return add[int32](ctx, threads, set, o, dst, args, work)
	}
	return add[int64](ctx, threads, set, o, dst, args, work)
}

func add[I index](ctx context.Context, threads int, set isa.Set, o op.IndexAdd, dst op.Value, args []op.Operand, work []byte) error {
	x, values, indices := args[0], args[2], raw.As[I](args[1].Packed().Data)
	axis, _ := op.AxisOf(x.Shape, o.Axis)
	if err := checkIndices(indices, x.Shape[axis]); err != nil || len(dst.Data) == 0 {
		return err
	}
	cast := func(to op.Value, from op.Operand) error {
		return elementwise.Map(ctx, threads, set, op.Map{Func: op.Cast, To: to.DType}.Expr([]op.Spec{from.Spec}), to, from)
	}
	specs, sums := []op.Spec{x.Spec, args[1].Spec, values.Spec}, dst
	if n := AddWorkspace(specs); n > 0 {
		sums = op.Value{Spec: op.Spec{DType: tensor.Float32, Shape: x.Shape}, Data: work[:2*len(dst.Data)]}
		wide := op.Value{Spec: op.Spec{DType: tensor.Float32, Shape: values.Shape}, Data: work[len(sums.Data):n]}
		if err := cast(wide, values); err != nil {
			return err
		}
		values = wide.Operand()
	}
	if err := cast(sums, x); err != nil {
		return err
	}

	shape, end := o.ValuesShape(specs), axis+len(args[1].Shape)
	strides := values.BroadcastStrides(len(shape))
	a := &adder[I]{
		ctx: ctx, sums: sums.Data, values: values, indices: indices, length: x.Shape[axis], vector: elementwise.NewBinary(set, op.Add, sums.DType),
		outer: newAxes(shape[:axis], strides[:axis]), middle: newAxes(shape[axis:end], strides[axis:end]), inner: newAxes(shape[end:], strides[end:]),
	}
	if err := a.run(threads); err != nil || sums.DType == dst.DType {
		return err
	}
	return cast(dst, sums.Operand())
}

// adder is one IndexAdd. The sums are outer × length × inner, and the values are
// outer × middle × inner.
type adder[I index] struct {
	ctx                  context.Context
	sums                 []byte
	values               op.Operand
	indices              []I
	outer, middle, inner axes
	length               int
	vector               elementwise.Binary
}

// minVector is the bytes from which a run is added by a vector kernel, and from which a
// slice takes long enough that threads gain by each reading all the indices.
const minVector = 128

// run gives each task a range of the slices of the sums.
func (a *adder[I]) run(threads int) error {
	if len(a.indices) == 0 {
		return nil
	}
	var body func(a *adder[I], outer, low, high int)
	switch dtype := a.values.DType; dtype {
	case tensor.Float32:
		body = addSlices[float32, I]
	case tensor.Float64:
		body = addSlices[float64, I]
	case tensor.Complex64:
		body = addSlices[complex64, I]
	default: // signed integers wrap as unsigned ones do
		body = [...]func(*adder[I], int, int, int){
			1: addSlices[uint8, I], 2: addSlices[uint16, I], 4: addSlices[uint32, I], 8: addSlices[uint64, I], 16: addSlices[complex128, I],
		}[dtype.Size()]
	}
	sliceBytes := a.inner.count * a.values.DType.Size()
	bytes, ranges := len(a.indices)*max(sliceBytes, 16), 1
	if sliceBytes >= minVector {
		ranges = max(1, min(threads/a.outer.count, a.length, bytes/taskBytes))
	}
	return inTasks(a.ctx, threads, a.outer.count*ranges, bytes/ranges, func(from, to int) {
		for task := from; task < to; task++ {
			part := task % ranges
			body(a, task/ranges, part*a.length/ranges, (part+1)*a.length/ranges)
		}
	})
}

// addSlices adds the values whose indices are from low up to high.
func addSlices[T uint8 | uint16 | uint32 | uint64 | float32 | float64 | complex64 | complex128, I index](a *adder[I], outer, low, high int) {
	sums, values := raw.As[T](a.sums)[outer*a.length*a.inner.count:], raw.As[T](a.values.Data)
	start, run, stride := a.values.Offset+a.outer.offset(outer), a.inner.run, a.inner.stride
	vector := stride == 1 && run*a.values.DType.Size() >= minVector
	var pacer parallel.Pacer
	for first, each := 0, max(1, taskBytes/8/a.inner.count); first < len(a.indices); first += each {
		if first > 0 {
			if pacer.Pause(); a.ctx.Err() != nil {
				return
			}
		}
		indices := a.indices[first:min(first+each, len(a.indices))]
		if a.inner.count == 1 && len(a.middle.loops) == 1 {
			for j, i := range indices {
				sums[i] += values[start+(first+j)*a.middle.stride]
			}
			continue
		}
		for j, i := range indices {
			if int(i) < low || int(i) >= high {
				continue
			}
			slice := start + a.middle.offset(first+j)
			for within := 0; within < a.inner.count; within += run {
				out, at := sums[int(i)*a.inner.count+within:][:run], slice+a.inner.offset(within)
				if vector {
					a.vector.Apply(raw.Bytes(out), raw.Bytes(out), raw.Bytes(values[at:][:run]))
					continue
				}
				for k := range out {
					out[k] += values[at+k*stride]
				}
			}
		}
	}
}
