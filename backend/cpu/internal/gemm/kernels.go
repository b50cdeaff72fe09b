package gemm

import (
	"sync"
	"unsafe"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
)

// float is a type that sums are kept in.
type float interface{ float32 | float64 }

func sizeOf[T float]() int { return int(unsafe.Sizeof(T(0))) }

const (
	mr        = 6  // rows of the micro-kernel's tile
	lineBytes = 64 // a cache line, and the width of a panel of Y
	group     = 8  // elements for each byte of hits
)

// tile is the width of the results that a micro-kernel keeps in registers.
type tile struct{ vectors, vectorBytes int }

func (t tile) bytes() int { return t.vectors * t.vectorBytes }

var tiles = [...]tile{isa.Portable: {1, lineBytes}, isa.NEON: {4, 16}, isa.NEONDot: {4, 16}, isa.AVX2: {2, 32}, isa.AVX512: {4, 64}}

// kernels is the code for one element type on one instruction set. The portable
// functions of the same names say what each does.
type kernels[T float] struct {
	multiply  func(b *block[T])
	dot       func(out, x []T, y rowMajor[T])
	axpy      func(out, x []T, y rowMajor[T])
	pack      func(dst []T, panel int, src rowMajor[T], rows, panels int)
	transpose func(dst, src rowMajor[T], rows, cols int)
	markHits  func(hits []byte, values rowMajor[T], rows int, thresholds []T, perRow bool, order topk.Order)
	argmax    func(scores []T, bestRows []int32, values rowMajor[T], rows, first int, negate bool) (sawNaN bool)

	// stream is a faster multiply for one case: Y is read in place, the depth is
	// streamDepth, and accumulate is the only flag.
	stream func(b *block[T])
	// multiplyPacking is that for any depth, in the sets from AVX2 on. It copies each
	// tile's columns of Y to packed as it first reads them.
	multiplyPacking func(b *block[T], packed []T)

	transposePairs func(dst, src rowMajor[T], rows, cols int)

	// Only the 16-bit types have these.
	widen  func(dst []T, src []uint16)
	narrow func(dst []uint16, src []T)

	idle sync.Pool // of *product[T], so that a small call allocates nothing
}

// rowMajor is a matrix whose rows are contiguous.
type rowMajor[T float] struct {
	data   []T
	stride int // from row to row
}

func (v rowMajor[T]) from(row, col int) rowMajor[T] {
	return rowMajor[T]{v.data[row*v.stride+col:], v.stride}
}

func (v rowMajor[T]) row(i, cols int) []T { return v.data[i*v.stride:][:cols] }

// flags say what multiply does to a sum before storing it, in this order.
type flags int

const (
	accumulate flags = 1 << iota // add what out holds
	scale                        // multiply by alpha
	addRows                      // add beta·c
	addScalars                   // add beta·c, where c has one element for each row
)

// block is the arguments of multiply: out is rows×cols, x is rows×depth, and y
// is depth×cols, in panels that are one cache line wide.
type block[T float] struct {
	rows, cols, depth int
	out, x, y, c      rowMajor[T]
	panel             int // elements from one panel of y to the next
	flags             flags
	alpha, beta       T
	// next holds nextRows rows of Y that will be packed soon. The kernel prefetches them.
	next     rowMajor[T]
	nextRows int
}
