package elementwise

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/raw"
)

const (
	// moverBytes is the width of the vectors that move data. Spreading overwrites up
	// to so many bytes past its last row.
	moverBytes = 32
	// columnsAhead is how far a transposition prefetches: each column is in pages
	// of its own, so the processor cannot guess the next.
	columnsAhead = 8
	// minRunBytes is the length from which a contiguous run is copied whole.
	minRunBytes = 32
)

// movers is the assembly for one size of element. Either may be nil. Pitches and
// strides are in bytes.
type movers struct {
	spread    func(dst, src []byte, rows, pitch, stride int)
	transpose func(dst, src []byte, columns []int, rows, pitch, ahead int)
}

// Gatherer copies strided or repeated elements into rows, for kernels that read
// only contiguous runs. Its methods count in elements.
type Gatherer struct {
	movers
	size int
}

// NewGatherer returns the gatherer for elements of 1, 2, 4, 8 or 16 bytes.
func NewGatherer(size int, set isa.Set) Gatherer {
	g := Gatherer{size: size}
	if set >= isa.AVX2 {
		g.movers = vectorMovers[size]
	}
	return g
}

// Columns sets dst[r*pitch+c] to src[r+columns[c]]. The first of the columns is the
// least, and the last the greatest.
func (g Gatherer) Columns(dst, src []byte, columns []int, rows, pitch int) {
	size := g.size
	blockRows, blockCols := rows&^(moverBytes/size-1), len(columns)&^(moverBytes/2/size-1)
	if g.transpose == nil || blockRows == 0 || blockCols < 2 {
		blockRows, blockCols = 0, 0
	} else {
		read, ahead := src[:(columns[len(columns)-1]+blockRows)*size], columnsAhead*(columns[1]-columns[0])*size
		g.transpose(dst[:((rows-1)*pitch+blockCols)*size], read, columns[:blockCols], blockRows, pitch*size, ahead)
	}
	portableMovers[size].columns(dst[blockCols*size:], src, columns[blockCols:], 0, blockRows, pitch)
	portableMovers[size].columns(dst, src, columns, blockRows, rows, pitch)
}

// axis is a loop of a copy.
type axis struct {
	size   int
	stride int // in the source
	pitch  int // in the destination
}

// box copies the elements that the axes visit from src[at] on. The last axis has a
// pitch of 1. It reorders the others, and may overwrite moverBytes past its end.
// columns is memory for a transposition.
func (g Gatherer) box(dst, src []byte, at int, axes []axis, columns *[]int) {
	cols, rows, outer := axes[len(axes)-1], axis{size: 1}, axes[:len(axes)-1]
	spreads := cols.stride == 0 && g.spread != nil
	if len(outer) > 0 {
		// Two axes go to each call: the last, and the one that suits its method best.
		i := slices.IndexFunc(outer, func(a axis) bool { return a.stride == 1 && a.size >= 8 && cols.stride > 1 })
		if spreads = spreads && (len(outer) == 1 || outer[len(outer)-1].size*cols.size >= 64); spreads {
			i = len(outer) - 1
		} else if i < 0 {
			i = slices.Index(outer, slices.MaxFunc(outer, func(a, b axis) int { return a.size - b.size }))
		}
		rows = outer[i]
		outer = slices.Delete(outer, i, i+1)
	}
	size, transposes := g.size, rows.stride == 1 && rows.size >= 8 && cols.stride > 1
	if transposes {
		*columns = (*columns)[:0]
		for c := range cols.size {
			*columns = append(*columns, c*cols.stride)
		}
	}
	visit(outer, 0, at, func(to, at int) {
		switch dst := dst[to*size:]; {
		case transposes:
			g.Columns(dst, src[at*size:], *columns, rows.size, rows.pitch)
		case spreads:
			_ = src[(at+(rows.size-1)*rows.stride)*size]
			g.spread(dst[:rows.size*cols.size*size+moverBytes], src[at*size:][:size], rows.size, cols.size*size, rows.stride*size)
		case cols.stride == 1 && cols.size*size >= minRunBytes:
			for r := range rows.size {
				copy(dst[r*rows.pitch*size:], src[(at+r*rows.stride)*size:][:cols.size*size])
			}
		case rows.size > cols.size:
			portableMovers[size].strided(dst, src, at, cols, rows)
		default:
			portableMovers[size].strided(dst, src, at, rows, cols)
		}
	})
}

// visit calls f with each place that the axes reach, in the destination and the source.
func visit(axes []axis, to, at int, f func(to, at int)) {
	if len(axes) == 0 {
		f(to, at)
		return
	}
	for i := range axes[0].size {
		visit(axes[1:], to+i*axes[0].pitch, at+i*axes[0].stride, f)
	}
}

var portableMovers = [...]struct {
	strided func(dst, src []byte, at int, outer, inner axis)
	columns func(dst, src []byte, columns []int, fromRow, toRow, pitch int)
}{
	1:  {copyStrided[uint8], copyColumns[uint8]},
	2:  {copyStrided[uint16], copyColumns[uint16]},
	4:  {copyStrided[uint32], copyColumns[uint32]},
	8:  {copyStrided[uint64], copyColumns[uint64]},
	16: {copyStrided[complex128], copyColumns[complex128]},
}

func copyStrided[T any](dstBytes, srcBytes []byte, at int, outer, inner axis) {
	dst, src := raw.As[T](dstBytes), raw.As[T](srcBytes)
	for i := range outer.size {
		to, from := i*outer.pitch, at+i*outer.stride
		for end := to + inner.size*inner.pitch; to < end; to, from = to+inner.pitch, from+inner.stride {
			dst[to] = src[from]
		}
	}
}

// copyColumns is [Gatherer.Columns] for some rows, an element at a time.
func copyColumns[T any](dstBytes, srcBytes []byte, columns []int, fromRow, toRow, pitch int) {
	dst, src := raw.As[T](dstBytes), raw.As[T](srcBytes)
	for c, from := range columns {
		for r := fromRow; r < toRow; r++ {
			dst[r*pitch+c] = src[from+r]
		}
	}
}
