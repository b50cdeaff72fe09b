package topk

import (
	"encoding/binary"
	"math/bits"

	"github.com/linalgd/linalgd/internal/op"
)

// Mask says which candidates each query of a search may choose. The zero value
// hides nothing.
type Mask struct {
	data             []byte
	query, candidate int // strides, which are 0 where the mask is broadcast
}

// MaskOf returns the mask among a search's arguments, if it has one.
func MaskOf(o op.IndexReduce, args []op.Operand) Mask {
	if !o.Among {
		return Mask{}
	}
	m := args[len(args)-1]
	strides := m.BroadcastStrides(2)
	return Mask{m.Data[m.Offset:], strides[0], strides[1]}
}

// Hides reports whether a query may not choose a candidate.
func (m *Mask) Hides(query, candidate int) bool { return m.Count(query, candidate) == 0 }

// Count returns 1 if a query may choose a candidate and 0 if not, with no branch on which.
func (m *Mask) Count(query, candidate int) int {
	if m.data == nil {
		return 1
	}
	return int(min(1, m.data[query*m.query+candidate*m.candidate]))
}

// Shown lists the candidates that any of count queries may choose, among the len(list)
// that start at from. It counts them from there. It stops, and returns false, on finding
// more than limit.
func (m *Mask) Shown(list []int32, firstQuery, count, from, limit int) ([]int32, bool) {
	n := 0
	if m.query == 0 {
		// No branch depends on the mask, which is as good as random.
		for i := range list {
			list[n] = int32(i)
			n += int(min(1, m.data[(from+i)*m.candidate]))
		}
		return list[:n], n <= limit
	}
	// Other masks are joined eight candidates at a time.
	for start := 0; start < len(list) && n <= limit; start += 8 {
		width := min(8, len(list)-start)
		for union := m.union(firstQuery, count, from+start, width); union != 0; union &= union - 1 {
			list[n] = int32(start + bits.TrailingZeros64(union)/8)
			n++
		}
	}
	return list[:n], n <= limit
}

// union returns a byte for each of up to eight candidates, which is 1 if any of the
// queries may choose it.
func (m *Mask) union(firstQuery, count, from, width int) (union uint64) {
	all := uint64(0x0101010101010101) >> (64 - 8*width)
	for q := firstQuery; q < firstQuery+count && union != all; q++ {
		row := m.data[q*m.query+from*m.candidate:]
		if m.candidate == 1 && width == 8 {
			union |= binary.LittleEndian.Uint64(row)
			continue
		}
		for i := range width {
			union |= uint64(row[i*m.candidate]) << (8 * i)
		}
	}
	return union
}

// Density estimates the fraction of the candidates that any of the queries may choose.
func (m *Mask) Density(queries, candidates int) float64 {
	const samples = 128
	if m.data == nil {
		return 1
	}
	if m.query == 0 {
		queries = 1
	}
	shown := 0
	for i := range samples {
		from := i * candidates / samples
		shown += bits.OnesCount64(m.union(0, queries, from, min(8, candidates-from)))
	}
	return float64(shown) / (8 * samples)
}
