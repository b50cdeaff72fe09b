//go:build cuda

package kernels

import (
	"cmp"
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
)

// batchAxis is a loop over the products of a batch.
type batchAxis struct {
	size int
	step distance
}

// batchAxes puts the longest loop last, since that is the one that cuBLAS runs.
func batchAxes(loops []op.Loop, resultElements int) []batchAxis {
	axes := make([]batchAxis, len(loops))
	for i, loop := range slices.Backward(loops) {
		axes[i] = batchAxis{loop.Size, distance{a: loop.Strides[0], b: loop.Strides[1], out: resultElements}}
		if resultElements *= loop.Size; len(loop.Strides) > 2 {
			axes[i].step.c = loop.Strides[2]
		}
	}
	slices.SortStableFunc(axes, func(x, y batchAxis) int { return cmp.Compare(x.size, y.size) })
	return axes
}

// batch computes the products that the axes reach from the first.
func (e *Encoder) batch(p product, out matrices, axes []batchAxis) error {
	if len(axes) == 0 {
		return e.bySlices(p, out)
	}
	axis, together := axes[0], 1
	p.a.next, p.b.next, p.c.next, out.next = axis.step.a, axis.step.b, axis.step.c, axis.step.out
	if len(axes) == 1 {
		together = e.productsPerCall(p)
	}
	for first := 0; first < axis.size; first += together {
		part, used := p, e.used
		part.a, part.b, part.c = p.a.from(first, 0, 0), p.b.from(first, 0, 0), p.c.from(first, 0, 0)
		if part.count = min(together, axis.size-first); part.count > 1 && p.k > 0 {
			part.a, part.b = e.ascending(part.a, part.count, p.m, p.k), e.ascending(part.b, part.count, p.k, p.n)
		}
		if err := e.batch(part, out.from(first, 0, 0), axes[1:]); err != nil {
			return err
		}
		e.used = used
	}
	return nil
}

// productsPerCall keeps one call of cuBLAS within its limit, a slice's time and a tile's scratch memory.
func (e *Encoder) productsPerCall(p product) int {
	scratch := 1 + flag(p.sumsFirst())*p.m*p.n*sumBytes + (flag(p.a.next <= 0)*p.m+flag(p.b.next <= 0)*p.n)*p.k*p.dtype.Size()
	inTime := int(min(e.SliceFlops/e.productCost(p, p.whole()).Flops, driver.MaxBatch))
	return max(min(inTime, e.TileBytes/scratch), 1)
}

// ascending returns the matrices, or copies of them if they do not lie at rising
// addresses. cuBLAS forbids a stride of 0, which a matrix shared by a batch has.
func (e *Encoder) ascending(m matrices, count, rows, columns int) matrices {
	if m.next > 0 {
		return m
	}
	shape := []int{count, rows, columns}
	copies := packedAt(e.take(count*rows*columns*m.dtype.Size()), m.dtype, window{rows: rows, columns: columns})
	e.evaluate(op.Copy(m.dtype), packed(copies.at, m.dtype, shape), stridedOf(m.at, op.NewView(m.dtype, shape, []int{m.next, m.row, m.column}, 0)))
	return copies
}
