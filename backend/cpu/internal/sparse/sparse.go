// Package sparse computes with CSR matrices.
package sparse

import (
	"context"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

//go:generate go run -C ../_generate ./sparse -out ../sparse/avx2_amd64.s -stubs ../sparse/avx2_amd64.go -pkg sparse

// Two sparse matrices are merged in pieces of equal work. Where a piece belongs
// in the result is known only when all before it are merged, so the pieces go in
// waves: each is merged into a slot of the workspace, and is copied out at the
// start of the next wave. The operands are read once.

const (
	// pieceSteps keeps a piece of float64 entries in a 512 KiB L2 cache.
	pieceSteps = 1 << 14
	// piecesPerThread in a wave make the wait at its end a small part of it.
	piecesPerThread = 8
)

// layout is how a merge divides its work and its workspace.
type layout struct {
	size          int // of an element
	pieces, slots int
	room          int // entries in a slot
}

func newLayout(a, b op.Spec, threads int) layout {
	entries := a.Entries + b.Entries
	pieces := max(1, (a.Shape[0]+entries+pieceSteps-1)/pieceSteps)
	// A cut may fall one step early.
	room := (min(entries, pieceSteps+1) + 7) &^ 7
	return layout{a.DType.Size(), pieces, min(pieces, piecesPerThread*threads), room}
}

func (l layout) slotBytes() int { return l.room * (8 + 2*l.size) }

// SumWorkspace returns the bytes that [Sum] needs.
func SumWorkspace(a, b op.Spec, threads int) int {
	l := newLayout(a, b, threads)
	return l.slots * l.slotBytes()
}

// piece is the merged entries between two cuts.
type piece struct {
	from, to    cut
	columns     []int64
	left, right []byte // each operand's element, or zero; then left is their sum
	count       int
	start       int // in the result
	lastEnds    [3]int64
}

type merger struct {
	kernel elementwise.Binary
	layout
	dtype     tensor.DType
	pair      pairer
	dst, a, b csr
}

// Sum sets dst to the canonical a ± b, where f is Add or Subtract.
func Sum(ctx context.Context, threads int, set isa.Set, f op.Func, dst, a, b op.Value, work []byte) error {
	m := &merger{elementwise.NewBinary(set, f, a.DType), newLayout(a.Spec, b.Spec, threads), a.DType, portablePairers[a.DType.Size()], newCSR(dst), newCSR(a), newCSR(b)}
	// The assembly reads 8 bytes past the columns, where the elements lie.
	if set >= isa.AVX2 && min(a.Entries, b.Entries)*m.size >= 8 {
		m.pair = vectorPairers[m.size]
	}
	slots := make([]piece, m.slots)
	for i := range slots {
		memory := work[i*m.slotBytes():][:m.slotBytes()]
		elements := memory[8*m.room:]
		slots[i] = piece{columns: raw.As[int64](memory[:8*m.room]), left: elements[:len(elements)/2], right: elements[len(elements)/2:]}
	}
	m.dst.offsets[0] = 0
	for first, total := 0, 0; first < m.pieces+m.slots; first += m.slots {
		err := parallel.For(ctx, threads, m.slots, func(_, i int) {
			m.copyOut(&slots[i])
			m.merge(&slots[i], first+i)
		})
		if err != nil {
			return err
		}
		for i := range slots {
			slots[i].start, total = total, total+slots[i].count
		}
	}
	return nil
}

// merge fills p with the given piece, which is empty past the last. It sets the
// result's offsets for the rows that end in the piece, counting from its start.
func (m *merger) merge(p *piece, number int) {
	p.from, p.to = cutAfter(m.a, m.b, number*pieceSteps), cutAfter(m.a, m.b, (number+1)*pieceSteps)
	ends := m.dst.offsets[p.from.row+1 : p.to.row+1]
	dst := cursor{ends, p.columns, p.left, 0}
	a := cursor{m.a.offsets[p.from.row+1:], m.a.columns, m.a.elements, p.from.a}
	b := cursor{m.b.offsets[p.from.row+1:], m.b.columns, m.b.elements, p.from.b}
	if len(ends) > 0 {
		dst.at = m.pair(dst, a, b, p.right)
		a.at, b.at = int(m.a.offsets[p.to.row]), int(m.b.offsets[p.to.row])
	}
	// The row that the piece stops inside ends at the cut.
	p.lastEnds = [3]int64{0, int64(p.to.a), int64(p.to.b)}
	dst.ends, a.ends, b.ends = p.lastEnds[:1], p.lastEnds[1:], p.lastEnds[2:]
	p.count = m.pair(dst, a, b, p.right)

	sums := p.left[:p.count*m.size]
	m.kernel.Apply(sums, sums, p.right[:len(sums)])
	dropZeros(m.dtype, p, ends)
}

func (m *merger) copyOut(p *piece) {
	copy(m.dst.columns[p.start:], p.columns[:p.count])
	copy(m.dst.elements[p.start*m.size:], p.left[:p.count*m.size])
	ends := m.dst.offsets[p.from.row+1 : p.to.row+1]
	for i := range ends {
		ends[i] += int64(p.start)
	}
}

// cursor is some rows of a sparse matrix: where each ends, and the next entry.
// It is an alias so that the assembly needs no named type.
type cursor = struct {
	ends, columns []int64
	elements      []byte
	at            int
}

type pairer func(dst, a, b cursor, right []byte) int

var portablePairers = [...]pairer{
	1: pair[uint8], 2: pair[uint16], 4: pair[uint32], 8: pair[uint64], 16: pair[complex128],
}

// pair lists in dst the columns that either operand has in each row, with a's
// elements, and puts b's in right. An absent element is zero. It returns the
// entry that follows those it wrote.
func pair[T any](dst, a, b cursor, right []byte) int {
	as, bs := raw.As[T](a.elements), raw.As[T](b.elements)
	xs, ys := raw.As[T](dst.elements), raw.As[T](right)
	i, j, n := a.at, b.at, dst.at
	for row := range dst.ends {
		for endA, endB := int(a.ends[row]), int(b.ends[row]); i < endA || j < endB; n++ {
			var x, y T
			hasA := j == endB || i < endA && a.columns[i] <= b.columns[j]
			hasB := i == endA || j < endB && b.columns[j] <= a.columns[i]
			if hasA {
				dst.columns[n], x = a.columns[i], as[i]
				i++
			}
			if hasB {
				dst.columns[n], y = b.columns[j], bs[j]
				j++
			}
			xs[n], ys[n] = x, y
		}
		dst.ends[row] = int64(n)
	}
	return n
}
