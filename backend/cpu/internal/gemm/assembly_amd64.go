//go:build !noasm

package gemm

import "github.com/linalgd/linalgd/backend/cpu/internal/isa"

var kernelsOf = [...]kernelSets{
	isa.Portable: portable,
	isa.AVX2: assembled(
		arithmetic[float32]{isa.AVX2, multiplyF32AVX2, streamF32AVX2, packingF32AVX2, dotF32, axpyF32, argmaxF32AVX2},
		arithmetic[float64]{isa.AVX2, multiplyF64AVX2, streamF64AVX2, packingF64AVX2, dotF64, axpyF64, argmaxF64AVX2}),
	isa.AVX512: assembled(
		arithmetic[float32]{isa.AVX512, multiplyF32AVX512, streamF32AVX512, packingF32AVX512, dotF32, axpyF32, argmaxF32AVX512},
		arithmetic[float64]{isa.AVX512, multiplyF64AVX512, streamF64AVX512, packingF64AVX512, dotF64, axpyF64, argmaxF64AVX512}),
}

// vectorBytes is that of the kernels that only AVX2 has.
const vectorBytes = 32

// arithmetic is the generated products for one type. Their strides are in bytes.
type arithmetic[T float] struct {
	set           isa.Set
	multiplyTiles func(out, x, y, c, next *T, mask *int32,
		rows, cols, depth, ldo, ldx, ldy, ldc, panel, ahead, aheadStep, aheadTurn, ldn, nextRows, nextEach, flags int, alpha, beta T)
	streamTiles  func(out, x, y *T, rows, tiles, ldo, ldx, ldy int)
	packingTiles func(out, x, y, packed, next *T, first, strips, tiles, turns, ldo, ldx, ldy, nextRows, burst, rowBytes int)
	dotRows      func(out, x, y *T, mask *int32, rows, depth, ldy int)
	axpyRows     func(out, x, y *T, mask *int32, depth, cols, ldy int)
	argmaxRuns   func(scores, bestRows *byte, values *T, rows, runs, stride, first int, flip uint64) bool
}

var masks = [32]int32{-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1}

// lastMask returns the mask of the last vector, of so many bytes, in a run of n bytes.
func lastMask(n, vector int) *int32 { return &masks[len(masks)/2-((n-1)&(vector-1)+1)/4] }

// farAhead is the bytes by which a prefetch must lead to hide a read of memory.
const farAhead = 4096

func (a *arithmetic[T]) multiply(b *block[T]) {
	size := sizeOf[T]()
	out, x, y, c, next, ldc := b.starts()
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
		b.next.stride*size, b.nextRows, ceilDiv(b.nextRows, ceilDiv(b.rows, mr)), int(b.flags), b.alpha, b.beta)
}

func (a *arithmetic[T]) stream(b *block[T]) {
	size := sizeOf[T]()
	width := tiles[a.set].bytes() / size
	whole := b.cols / width * width
	if whole > 0 {
		a.streamTiles(b.out.start(b.rows, whole), b.x.start(b.rows, streamDepth), b.y.start(streamDepth, whole),
			b.rows, whole/width, b.out.stride*size, b.x.stride*size, b.y.stride*size)
	}
	a.multiplyFrom(b, whole)
}

func (a *arithmetic[T]) multiplyPacking(b *block[T], packed []T) {
	const turnSteps = 4
	size := sizeOf[T]()
	width := tiles[a.set].bytes() / size
	whole := b.cols / width * width
	if whole == 0 || b.depth%turnSteps != 0 {
		a.multiply(b)
		return
	}
	out, x, y, _, next, _ := b.starts()
	strips := ceilDiv(b.rows, mr)
	a.packingTiles(out, x, y, rowMajor[T]{packed, width}.start(b.depth, width), next,
		b.rows-(strips-1)*mr, strips-1, whole/width, b.depth/turnSteps, b.out.stride*size, b.x.stride*size, b.y.stride*size,
		b.nextRows, ceilDiv(turnSteps, strips), whole*size)
	a.multiplyFrom(b, whole)
}

// multiplyFrom is multiply for the columns, if any, from the given one on. Y is read in
// place, and there is no C.
func (a *arithmetic[T]) multiplyFrom(b *block[T], col int) {
	if col < b.cols {
		edge := *b
		edge.cols, edge.out, edge.y, edge.nextRows = b.cols-col, b.out.from(0, col), b.y.from(0, col), 0
		a.multiply(&edge)
	}
}

func (a *arithmetic[T]) dot(out, x []T, y rowMajor[T]) {
	size := sizeOf[T]()
	a.dotRows(&out[0], &x[0], y.start(len(out), len(x)), lastMask(len(x)*size, vectorBytes), len(out), len(x), y.stride*size)
}

func (a *arithmetic[T]) axpy(out, x []T, y rowMajor[T]) {
	size := sizeOf[T]()
	a.axpyRows(&out[0], &x[0], y.start(len(x), len(out)), lastMask(len(out)*size, vectorBytes), len(x), len(out), y.stride*size)
}
