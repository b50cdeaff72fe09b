// Package gather copies strided or repeated elements into rows, for kernels that
// read only contiguous runs.
package gather

import "github.com/linalgd/linalgd/internal/raw"

//go:generate go run -C ../_generate ./gather -out ../gather/avx2_amd64.s -stubs ../gather/avx2_amd64.go -pkg gather

// Slack is the bytes past its last row that [Gatherer.Spread] may overwrite.
const Slack = vectorBytes

const (
	vectorBytes = 32
	// columnsAhead is how far a transposition prefetches: each column is in pages
	// of its own, so the processor cannot guess the next.
	columnsAhead = 8
)

// movers is the assembly for one size of element. Where one is nil, [fill] or
// [gatherAs] does its work. Pitches and strides are in bytes.
type movers struct {
	spread    func(dst, src []byte, rows, pitch, stride int)
	transpose func(dst, src []byte, columns []int, rows, pitch, ahead int)
}

// Gatherer copies elements of one size, in which its methods count.
type Gatherer struct {
	movers
	size int
}

// New returns the gatherer for elements of 1, 2, 4, 8 or 16 bytes.
func New(size int, simd bool) Gatherer {
	g := Gatherer{size: size}
	if simd {
		g.movers = vectorMovers[size]
	}
	return g
}

// Spread sets dst[r*pitch+c] to src[r*stride], for every c below pitch.
func (g Gatherer) Spread(dst, src []byte, rows, pitch, stride int) {
	pitch, stride = pitch*g.size, stride*g.size
	if g.spread != nil {
		g.spread(dst[:rows*pitch+Slack], src[:(rows-1)*stride+g.size], rows, pitch, stride)
		return
	}
	for r := range rows {
		fill(dst[r*pitch:][:pitch], src[r*stride:][:g.size])
	}
}

// fill repeats an element through dst.
func fill(dst, element []byte) {
	for done := copy(dst, element); done < len(dst); {
		done += copy(dst[done:], dst[:done])
	}
}

// Columns sets dst[r*pitch+c] to src[r*stride+columns[c]]. The last of the columns
// is the greatest.
func (g Gatherer) Columns(dst, src []byte, columns []int, rows, pitch, stride int) {
	size, scalar := g.size, gatherers[g.size]
	blockRows, blockCols := rows&^(vectorBytes/size-1), len(columns)&^(vectorBytes/2/size-1)
	if stride != 1 || g.transpose == nil || blockRows == 0 || blockCols < 2 {
		scalar(dst, src, columns, rows, pitch, stride)
		return
	}
	read, ahead := src[:(columns[len(columns)-1]+blockRows)*size], columnsAhead*(columns[1]-columns[0])*size
	g.transpose(dst[:rows*pitch*size], read, columns[:blockCols], blockRows, pitch*size, ahead)
	scalar(dst[blockCols*size:], src, columns[blockCols:], rows, pitch, 1)
	scalar(dst[blockRows*pitch*size:], src[blockRows*size:], columns[:blockCols], rows-blockRows, pitch, 1)
}

var gatherers = [...]func(dst, src []byte, columns []int, rows, pitch, stride int){
	1: gatherAs[uint8], 2: gatherAs[uint16], 4: gatherAs[uint32], 8: gatherAs[uint64], 16: gatherAs[complex128],
}

// gatherAs is [Gatherer.Columns], an element at a time.
func gatherAs[T any](dstBytes, srcBytes []byte, columns []int, rows, pitch, stride int) {
	dst, src := raw.As[T](dstBytes), raw.As[T](srcBytes)
	if stride != 1 && len(columns) >= 8 {
		for r := range rows {
			to, from := dst[r*pitch:][:len(columns)], src[r*stride:]
			for c, at := range columns {
				to[c] = from[at]
			}
		}
		return
	}
	for c, from := range columns {
		for to := c; to < rows*pitch; to, from = to+pitch, from+stride {
			dst[to] = src[from]
		}
	}
}
