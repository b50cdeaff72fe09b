package indexing

import (
	"context"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// Take sets dst to the result of o.
func Take(ctx context.Context, threads int, o op.Take, dst op.Value, args []op.Operand) error {
	kernels := [...][2]func(context.Context, int, op.Take, op.Value, []op.Operand) error{
		1: {take[uint8, int32], take[uint8, int64]}, 2: {take[uint16, int32], take[uint16, int64]},
		4: {take[uint32, int32], take[uint32, int64]}, 8: {take[uint64, int32], take[uint64, int64]},
		16: {take[complex128, int32], take[complex128, int64]},
	}[dst.DType.Size()]
	if args[1].DType == tensor.Int32 {
		return kernels[0](ctx, threads, o, dst, args)
	}
	return kernels[1](ctx, threads, o, dst, args)
}

// taker is one Take. The result is outer × indices × inner.
type taker[T any, I index] struct {
	out, x         []T
	indices        []I
	fill           T
	start          int // of X
	outer, inner   axes
	length, stride int // of the indexed axis
}

func take[T any, I index](ctx context.Context, threads int, o op.Take, dst op.Value, args []op.Operand) error {
	x, strides := args[0], args[0].Strides()
	axis, _ := op.AxisOf(x.Shape, o.Axis)
	t := taker[T, I]{
		out: raw.As[T](dst.Data), x: raw.As[T](x.Data), indices: raw.As[I](args[1].Packed().Data), start: x.Offset,
		outer: newAxes(x.Shape[:axis], strides[:axis]), inner: newAxes(x.Shape[axis+1:], strides[axis+1:]),
		length: x.Shape[axis], stride: strides[axis],
	}
	if o.Fill {
		t.fill = raw.As[T](args[2].Data)[args[2].Offset]
	} else if err := checkIndices(t.indices, t.length); err != nil {
		return err
	}
	if t.inner.count == 1 {
		const lineBytes = 64 // are read for each element
		return inTasks(ctx, threads, len(t.out), lineBytes/2, t.elements)
	}
	return inTasks(ctx, threads, len(t.out), dst.DType.Size(), t.slices)
}

// elements fills a range of the result, if each slice is one element.
func (t *taker[T, I]) elements(from, to int) {
	for outer, first := from/len(t.indices), from%len(t.indices); from < to; outer, first = outer+1, 0 {
		indices, start := t.indices[first:min(len(t.indices), first+to-from)], t.start+t.outer.offset(outer)
		out := t.out[from:][:len(indices)]
		for j, i := range indices {
			if uint64(i) < uint64(t.length) {
				out[j] = t.x[start+int(i)*t.stride]
			} else {
				out[j] = t.fill
			}
		}
		from += len(indices)
	}
}

// slices fills a range of the result, which may start and end inside a slice.
func (t *taker[T, I]) slices(from, to int) {
	slice, within := from/t.inner.count, from%t.inner.count
	outer, j, inRun := slice/len(t.indices), slice%len(t.indices), within%t.inner.run
	for start := t.start + t.outer.offset(outer); from < to; inRun = 0 {
		out, i := t.out[from:min(to, from+t.inner.run-inRun)], t.indices[j]
		switch at := start + int(i)*t.stride + t.inner.offset(within); {
		case uint64(i) >= uint64(t.length):
			for k := range out {
				out[k] = t.fill
			}
		case t.inner.stride == 1:
			copy(out, t.x[at:])
		default:
			for k := range out {
				out[k] = t.x[at+k*t.inner.stride]
			}
		}
		if from, within = from+len(out), within+len(out); within < t.inner.count {
			continue
		}
		if within, j = 0, j+1; j == len(t.indices) {
			j, outer = 0, outer+1
			start = t.start + t.outer.offset(outer)
		}
	}
}
