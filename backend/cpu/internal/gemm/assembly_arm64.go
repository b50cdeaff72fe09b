//go:build !noasm

package gemm

import (
	"iter"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
)

var neon = assembled(arithmetic[float32]{multiplyF32, dotF32, axpyF32, argmaxF32}, arithmetic[float64]{multiplyF64, dotF64, axpyF64, argmaxF64})

var kernelsOf = [...]kernelSets{isa.Portable: portable, isa.NEON: neon, isa.NEONDot: neon}

// arithmetic is the generated products for one type. Their strides are in bytes.
type arithmetic[T float] struct {
	multiplyTiles func(out, x, y, c, next *T,
		strips, tiles, height, rowBytes, depth, ldo, ldx, ldy, ldc, panel, ldn, nextEach, flags int, alpha, beta T)
	dotRows    func(out, x, y *T, rows, depth, ldy int)
	axpyRows   func(out, x, y *T, depth, cols, ldy int)
	argmaxRuns func(scores, bestRows *byte, values *T, rows, runs, stride, first int, flip uint64) bool
}

// multiply cuts a block into at most four parts, each of equal tiles: the whole ones, those
// of the right edge and of the bottom, and the corner.
func (a *arithmetic[T]) multiply(b *block[T]) {
	width := lineBytes / sizeOf[T]()
	nextEach := ceilDiv(b.nextRows, ceilDiv(b.rows, mr))
	for i, rows := range wholeAndRest(b.rows, mr) {
		for j, cols := range wholeAndRest(b.cols, width) {
			part := b.part(area{i, j, rows, cols}, i/mr*nextEach)
			a.multiplyEqualTiles(&part, min(rows, mr), min(cols, width), nextEach)
		}
	}
}

// wholeAndRest yields the start and length of the whole units in n, and of the rest. It
// leaves out either if it is empty.
func wholeAndRest(n, unit int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		whole := n / unit * unit
		if (whole == 0 || yield(0, whole)) && whole < n {
			yield(whole, n-whole)
		}
	}
}

// part returns the block for an area that starts at a panel. It leaves the first rows of
// next to the parts above it.
func (b *block[T]) part(a area, fetched int) block[T] {
	p := *b
	p.rows, p.cols, p.out = a.rows, a.cols, b.out.from(a.i, a.j)
	if b.depth > 0 {
		p.x, p.y = b.x.from(a.i, 0), b.y.from(0, a.j*sizeOf[T]()/lineBytes*b.panel)
	}
	if b.flags&addRows != 0 {
		p.c = b.c.from(a.i, a.j)
	} else if b.flags&addScalars != 0 {
		p.c = b.c.from(a.i, 0)
	}
	if p.nextRows = max(0, b.nextRows-fetched); p.nextRows > 0 {
		p.next = b.next.from(fetched, a.j)
	}
	return p
}

func (a *arithmetic[T]) multiplyEqualTiles(b *block[T], height, width, nextEach int) {
	size := sizeOf[T]()
	out, x, y, c, next, ldc := b.starts()
	a.multiplyTiles(out, x, y, c, next, b.rows/height, b.cols/width, height, width*size, b.depth,
		b.out.stride*size, b.x.stride*size, b.y.stride*size, ldc*size, b.panel*size,
		b.next.stride*size, min(nextEach, b.nextRows), int(b.flags), b.alpha, b.beta)
}

func (a *arithmetic[T]) stream(b *block[T]) { a.multiply(b) }

func (a *arithmetic[T]) multiplyPacking(b *block[T], _ []T) { a.multiply(b) }

func (a *arithmetic[T]) dot(out, x []T, y rowMajor[T]) {
	a.dotRows(&out[0], &x[0], y.start(len(out), len(x)), len(out), len(x), y.stride*sizeOf[T]())
}

func (a *arithmetic[T]) axpy(out, x []T, y rowMajor[T]) {
	a.axpyRows(&out[0], &x[0], y.start(len(x), len(out)), len(x), len(out), y.stride*sizeOf[T]())
}
