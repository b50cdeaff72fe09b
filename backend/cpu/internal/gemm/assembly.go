//go:build (amd64 || arm64) && !noasm

package gemm

import (
	"math"

	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// This file and its architecture's are the only callers of the assembly, and check every bound for it.

func assembled(f32 arithmetic[float32], f64 arithmetic[float64]) kernelSets {
	single := &assembly[float32]{f32, transposeF32, markHitsF32}
	double := &assembly[float64]{f64, transposeF64, markHitsF64}
	complexSingle := single.kernels(nil, nil)
	complexSingle.transposePairs = func(dst, src rowMajor[float32], rows, cols int) {
		double.transpose(asDoubles(dst), asDoubles(src), rows, cols)
	}
	return kernelSets{
		tensor.Float16:    single.kernels(inGroups(widenF16, widen[tensor.F16]), inGroups(narrowF16, narrow(tensor.NewF16))),
		tensor.BFloat16:   single.kernels(inGroups(widenBF16, widen[tensor.BF16]), inGroups(narrowBF16, narrow(tensor.NewBF16))),
		tensor.Float32:    single.kernels(nil, nil),
		tensor.Float64:    double.kernels(nil, nil),
		tensor.Complex64:  complexSingle,
		tensor.Complex128: double.kernels(nil, nil),
	}
}

// asDoubles lets complex64 elements be moved as float64 ones.
func asDoubles(m rowMajor[float32]) rowMajor[float64] {
	return rowMajor[float64]{raw.As[float64](raw.Bytes(m.data)), m.stride / 2}
}

// runBytes is what the kernels that move and compare take at once: an AVX2 vector, or two of NEON.
const runBytes = 32

// assembly is the generated functions for one type. Their strides are in bytes.
type assembly[T float] struct {
	arithmetic[T]
	transposeSquares func(dst, src *T, down, across, ldd, lds, ahead int)
	markHitsGroups   func(hits *byte, values, thresholds *T, rows, groups int, keep, flip uint64, perRow bool)
}

func (a *assembly[T]) kernels(widen func([]T, []uint16), narrow func([]uint16, []T)) *kernels[T] {
	return &kernels[T]{
		multiply: a.multiply, stream: a.stream, multiplyPacking: a.multiplyPacking, dot: a.dot, axpy: a.axpy,
		pack: packPanels[T], transpose: a.transpose, transposePairs: transposePairs[T],
		markHits: a.markHits, argmax: a.argmax, widen: widen, narrow: narrow,
	}
}

// start returns the address of v, which must hold rows×cols elements, both above 0.
func (v rowMajor[T]) start(rows, cols int) *T {
	_ = v.data[(rows-1)*v.stride+cols-1]
	return &v.data[0]
}

// starts returns the addresses of a block's operands, and the stride of c. One that is not
// read is given as out, which is harmless to prefetch.
func (b *block[T]) starts() (out, x, y, c, next *T, ldc int) {
	out = b.out.start(b.rows, b.cols)
	x, y, c, next, ldc = out, out, out, out, b.out.stride
	if b.depth > 0 {
		width := lineBytes / sizeOf[T]()
		last := (b.cols - 1) / width
		b.y.from(0, last*b.panel).start(b.depth, b.cols-last*width)
		x, y = b.x.start(b.rows, b.depth), &b.y.data[0]
	}
	if b.flags&addRows != 0 {
		c, ldc = b.c.start(b.rows, b.cols), b.c.stride
	} else if b.flags&addScalars != 0 {
		c, ldc = b.c.start(b.rows, 1), b.c.stride
	}
	if b.nextRows > 0 {
		next = &b.next.data[0]
	}
	return out, x, y, c, next, ldc
}

func packPanels[T float](dst []T, panel int, src rowMajor[T], rows, panels int) {
	size := sizeOf[T]()
	width := lineBytes / size
	rowMajor[T]{dst, panel}.start(panels, rows*width)
	src.start(rows, panels*width)
	packLines(&raw.Bytes(dst)[0], &raw.Bytes(src.data)[0], rows, panels, src.stride*size, panel*size)
}

func (a *assembly[T]) transpose(dst, src rowMajor[T], rows, cols int) {
	size := sizeOf[T]()
	side := runBytes / size
	if rows < side || cols < side {
		transpose(dst, src, rows, cols)
		return
	}
	squares := func(i, j, down, across int) {
		a.transposeSquares(dst.from(j, i).start(across*side, down*side), src.from(i, j).start(down*side, across*side),
			down, across, dst.stride*size, src.stride*size, side*src.stride*size)
	}
	// Squares at an edge overlap their neighbours.
	strip := func(i, down int) {
		squares(i, 0, down, cols/side)
		if cols%side != 0 {
			squares(i, cols-side, down, 1)
		}
	}
	strip(0, rows/side)
	if rows%side != 0 {
		strip(rows-side, 1)
	}
}

func (a *assembly[T]) markHits(hits []byte, values rowMajor[T], rows int, thresholds []T, perRow bool, order topk.Order) {
	keep, flip := uint64(math.MaxUint64), uint64(0)
	if order.Score(1) == order.Score(-1) {
		keep = ^signs[T]()
	}
	if order.Score(1) < 0 {
		flip = signs[T]()
	}
	groups, count := values.stride/group, values.stride
	if perRow {
		count = rows
	}
	_, _ = hits[rows*groups-1], thresholds[count-1]
	a.markHitsGroups(&hits[0], values.start(rows, values.stride), &thresholds[0], rows, groups, keep, flip, perRow)
}

func (a *assembly[T]) argmax(scores []T, bestRows []int32, values rowMajor[T], rows, first int, negate bool) bool {
	flip, stride := uint64(0), values.stride*sizeOf[T]()
	if negate {
		flip = signs[T]()
	}
	return a.argmaxRuns(&raw.Bytes(scores)[:stride][0], &raw.Bytes(bestRows)[:stride][0], values.start(rows, values.stride),
		rows, stride/runBytes, stride, first, flip)
}

// signs returns the sign bits of the elements in 8 bytes.
func signs[T float]() uint64 {
	if sizeOf[T]() == 4 {
		return 1<<63 | 1<<31
	}
	return 1 << 63
}

// inGroups converts whole groups with one function and the rest with another.
func inGroups[D, S any](whole func(dst *D, src *S, groups int), rest func([]D, []S)) func([]D, []S) {
	return func(dst []D, src []S) {
		n := len(src) / group * group
		if dst = dst[:len(src)]; n > 0 {
			whole(&dst[0], &src[0], n/group)
		}
		rest(dst[n:], src[n:])
	}
}
