//go:build !noasm

package gemm

import (
	"math"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/pick"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// This file is the only caller of the assembly, and checks every bound for it.

var (
	avx2 = assembled(
		&assembly[float32]{isa.AVX2, multiplyF32AVX2, streamF32AVX2, dotF32, transposeF32, siftF32, leadF32},
		&assembly[float64]{isa.AVX2, multiplyF64AVX2, streamF64AVX2, dotF64, transposeF64, siftF64, leadF64})
	avx512 = assembled(
		&assembly[float32]{isa.AVX512, multiplyF32AVX512, streamF32AVX512, dotF32, transposeF32, siftF32, leadF32},
		&assembly[float64]{isa.AVX512, multiplyF64AVX512, streamF64AVX512, dotF64, transposeF64, siftF64, leadF64})
)

func assembled(single *assembly[float32], double *assembly[float64]) kernelSets {
	return kernelSets{
		tensor.Float16:  single.kernels(inGroups(widenF16, widen[tensor.F16]), inGroups(narrowF16, narrow(tensor.NewF16))),
		tensor.BFloat16: single.kernels(inGroups(widenBF16, widen[tensor.BF16]), inGroups(narrowBF16, narrow(tensor.NewBF16))),
		tensor.Float32:  single.kernels(nil, nil),
		tensor.Float64:  double.kernels(nil, nil),
	}
}

// vectorBytes is that of the kernels that only AVX2 has.
const vectorBytes = 32

// assembly is the generated functions for one type. Their strides are in bytes.
type assembly[T float] struct {
	set           isa.Set
	multiplyTiles func(out, x, y, c, next *T, mask *int32,
		rows, cols, depth, ldo, ldx, ldy, ldc, panel, ahead, aheadStep, aheadTurn, ldn, nextRows, nextEach, flags int, alpha, beta T)
	streamTiles      func(out, x, y *T, rows, tiles, ldo, ldx, ldy int)
	dotRows          func(out, x, y *T, mask *int32, rows, depth, ldy int)
	transposeSquares func(dst, src *T, down, across, ldd, lds, ahead int)
	siftGroups       func(hits *byte, values, bars *T, rows, groups int, keep, flip uint64, barPerRow bool)
	leadVectors      func(scores, leaders *byte, values *T, rows, vectors, stride, first int, flip uint64) bool
}

func (a *assembly[T]) kernels(widen func([]T, []uint16), narrow func([]uint16, []T)) *kernels[T] {
	return &kernels[T]{
		multiply: a.multiply, stream: a.stream, dot: a.dot, pack: packAVX2[T], transpose: a.transpose,
		sift: a.sift, lead: a.lead, widen: widen, narrow: narrow,
	}
}

// start returns the address of v, which must hold rows×cols elements, both above 0.
func (v view[T]) start(rows, cols int) *T {
	_ = v.data[(rows-1)*v.stride+cols-1]
	return &v.data[0]
}

var masks = [32]int32{-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1}

// lastMask returns the mask of the last vector, of so many bytes, in a run of n bytes.
func lastMask(n, vector int) *int32 { return &masks[len(masks)/2-((n-1)&(vector-1)+1)/4] }

// farAhead is the bytes by which a prefetch must lead to hide a read of memory.
const farAhead = 4096

func (a *assembly[T]) multiply(b *block[T]) {
	size := sizeOf[T]()
	out := b.out.start(b.rows, b.cols)
	x, y, c, next, ldc := out, out, out, out, b.out.stride // harmless to prefetch
	if b.depth > 0 {
		width := lineBytes / size
		last := (b.cols - 1) / width
		b.y.from(0, last*b.panel).start(b.depth, b.cols-last*width)
		x, y = b.x.start(b.rows, b.depth), &b.y.data[0]
	}
	if b.steps&addRows != 0 {
		c, ldc = b.c.start(b.rows, b.cols), b.c.stride
	} else if b.steps&addScalars != 0 {
		c, ldc = b.c.start(b.rows, 1), b.c.stride
	}
	if b.nextRows > 0 {
		next = &b.next.data[0]
	}
	// A strip of many tiles fetches the next strip of x as it goes. In a short one the
	// last tile does: a line from each row in turn, or in the order of memory if x is
	// contiguous.
	ldx, tile := b.x.stride*size, tiles[a.set]
	ahead, step, turn := mr*ldx, ldx, lineBytes-mr*ldx
	if b.x.stride == b.depth {
		ahead, step, turn = max(ahead, farAhead), lineBytes, 0
	}
	if b.cols*size >= (mr/(tile.vectors/2)+1)*tile.bytes() {
		ahead = 2 * lineBytes
	}
	a.multiplyTiles(out, x, y, c, next, lastMask(b.cols*size, tile.vectorBytes), b.rows, b.cols, b.depth,
		b.out.stride*size, ldx, b.y.stride*size, ldc*size, b.panel*size, ahead, step, turn,
		b.next.stride*size, b.nextRows, ceilDiv(b.nextRows, ceilDiv(b.rows, mr)), int(b.steps), b.alpha, b.beta)
}

func (a *assembly[T]) stream(b *block[T]) {
	size := sizeOf[T]()
	width := tiles[a.set].bytes() / size
	whole := b.cols / width * width
	if whole > 0 {
		a.streamTiles(b.out.start(b.rows, whole), b.x.start(b.rows, streamDepth), b.y.start(streamDepth, whole),
			b.rows, whole/width, b.out.stride*size, b.x.stride*size, b.y.stride*size)
	}
	if whole < b.cols {
		edge := *b
		edge.cols, edge.out, edge.y = b.cols-whole, b.out.from(0, whole), b.y.from(0, whole)
		a.multiply(&edge)
	}
}

func (a *assembly[T]) dot(out, x []T, y view[T]) {
	size := sizeOf[T]()
	a.dotRows(&out[0], &x[0], y.start(len(out), len(x)), lastMask(len(x)*size, vectorBytes), len(out), len(x), y.stride*size)
}

func packAVX2[T float](dst []T, panel int, src view[T], rows, panels int) {
	size := sizeOf[T]()
	width := lineBytes / size
	view[T]{dst, panel}.start(panels, rows*width)
	src.start(rows, panels*width)
	packLines(&raw.Bytes(dst)[0], &raw.Bytes(src.data)[0], rows, panels, src.stride*size, panel*size)
}

func (a *assembly[T]) transpose(dst, src view[T], rows, cols int) {
	size := sizeOf[T]()
	side := vectorBytes / size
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

func (a *assembly[T]) sift(hits []byte, values view[T], rows int, bars []T, barPerRow bool, order pick.Order) {
	keep, flip := uint64(math.MaxUint64), uint64(0)
	if order.Score(1) == order.Score(-1) {
		keep = ^signs[T]()
	}
	if order.Score(1) < 0 {
		flip = signs[T]()
	}
	groups, barCount := values.stride/group, values.stride
	if barPerRow {
		barCount = rows
	}
	_, _ = hits[rows*groups-1], bars[barCount-1]
	a.siftGroups(&hits[0], values.start(rows, values.stride), &bars[0], rows, groups, keep, flip, barPerRow)
}

func (a *assembly[T]) lead(scores []T, leaders []int32, values view[T], rows, first int, negate bool) bool {
	flip, stride := uint64(0), values.stride*sizeOf[T]()
	if negate {
		flip = signs[T]()
	}
	return a.leadVectors(&raw.Bytes(scores)[:stride][0], &raw.Bytes(leaders)[:stride][0], values.start(rows, values.stride),
		rows, stride/vectorBytes, stride, first, flip)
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
