package gemm

import (
	"sync"
	"unsafe"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/pick"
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

var tiles = [...]tile{isa.Portable: {1, lineBytes}, isa.AVX2: {2, 32}, isa.AVX512: {4, 64}}

// kernels is the code for one element type on one instruction set. The portable
// functions of the same names say what each does.
type kernels[T float] struct {
	multiply  func(b *block[T])
	dot       func(out, x []T, y view[T])
	pack      func(dst []T, panel int, src view[T], rows, panels int)
	transpose func(dst, src view[T], rows, cols int)
	sift      func(hits []byte, values view[T], rows int, bars []T, barPerRow bool, order pick.Order)
	lead      func(scores []T, leaders []int32, values view[T], rows, first int, negate bool) (sawNaN bool)

	// stream is multiply for a Y in place, a depth of streamDepth, and accumulate
	// as the only step.
	stream func(b *block[T])

	// Only the 16-bit types have these.
	widen  func(dst []T, src []uint16)
	narrow func(dst []uint16, src []T)

	idle sync.Pool // of *product[T], so that a small call allocates nothing
}

// view is a matrix whose rows are contiguous.
type view[T float] struct {
	data   []T
	stride int // from row to row
}

func (v view[T]) from(row, col int) view[T] { return view[T]{v.data[row*v.stride+col:], v.stride} }

func (v view[T]) row(i, cols int) []T { return v.data[i*v.stride:][:cols] }

// steps are what multiply does to a sum before storing it, in this order.
type steps int

const (
	accumulate steps = 1 << iota // add what out holds
	scale                        // multiply by alpha
	addRows                      // add beta·c
	addScalars                   // add beta·c, where c has one element for each row
)

// block is the arguments of multiply: out is rows×cols, x is rows×depth, and y
// is depth×cols, in panels that are one cache line wide.
type block[T float] struct {
	rows, cols, depth int
	out, x, y, c      view[T]
	panel             int // elements from one panel of y to the next
	steps             steps
	alpha, beta       T
	// next is rows of Y that will be packed soon, and are best fetched meanwhile.
	next     view[T]
	nextRows int
}
