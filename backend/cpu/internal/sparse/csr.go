package sparse

import (
	"sort"

	"github.com/linalgd/linalgd/internal/op"
)

// csr is a canonical sparse matrix, with its elements as bytes.
type csr struct {
	offsets, columns []int64
	elements         []byte
}

func newCSR(v op.Value) csr {
	offsets, columns, elements := v.Sparse()
	return csr{offsets, columns, elements}
}

func (m csr) rows() int    { return len(m.offsets) - 1 }
func (m csr) entries() int { return int(m.offsets[m.rows()]) }

// rowOf returns the row that holds an entry. It is first or a later one.
func (m csr) rowOf(entry, first int) int {
	if int(m.offsets[first+1]) > entry {
		return first
	}
	return first + sort.Search(m.rows()-first, func(i int) bool { return int(m.offsets[first+i+1]) > entry })
}

// cut is a place in the merge of two matrices: a row, and the next entry of
// each. It may be inside the row, but never parts two entries of one column.
type cut struct {
	row, a, b int
}

// cutAfter returns the cut before which lie that many steps, or one fewer. A
// step is an entry of either matrix or the end of a row.
func cutAfter(a, b csr, steps int) cut {
	before := func(row int) int { return row + int(a.offsets[row]+b.offsets[row]) }
	row := sort.Search(a.rows(), func(row int) bool { return before(row+1) > steps })
	c := cut{row, int(a.offsets[row]), int(b.offsets[row])}
	if row == a.rows() {
		return c
	}
	// Of the row's first n entries in merged order, i are a's.
	n := steps - before(row)
	left, right := a.columns[c.a:a.offsets[row+1]], b.columns[c.b:b.offsets[row+1]]
	least := max(0, n-len(right))
	i := least + sort.Search(min(n, len(left))-least, func(i int) bool { return left[least+i] > right[n-least-i-1] })
	j := n - i
	if i > 0 && j < len(right) && left[i-1] == right[j] {
		i--
	}
	return cut{row, c.a + i, c.b + j}
}
