package reduce

import "github.com/linalgd/linalgd/backend/cpu/internal/elementwise"

// These sizes decide the order of a sum along rows.
const (
	rowLeaf = elementwise.MinTile // elements that one kernel call folds
	rowPart = 64 * rowLeaf
)

// panelRows rows of a transposed operand are gathered together. With a leaf of
// float32 in each, they take half of a 512 KiB L2 cache.
const panelRows = 64

// shortRows reduces rows that are at most a leaf long, as many at a time as fit a tile.
func (r *reduction) shortRows(e *elementwise.Evaluator, first, last int) {
	perTile := e.Tile() / r.length
	for perPanel := ceilDiv(panelRows, perTile) * perTile; first < last; first += perPanel {
		end := min(first+perPanel, last)
		e.Expect(elementwise.Range(first*r.length, (end-first)*r.length))
		for row := first; row < end; row += perTile {
			rows := min(perTile, end-row)
			r.combine.Fold(r.partial(0, row, 0)[:rows*r.size], e.Values(row*r.length, rows*r.length), r.length)
		}
	}
}

// longRows reduces one part of each row: it folds each leaf into sums, and then those.
func (r *reduction) longRows(e *elementwise.Evaluator, sums []byte, first, last, part int) {
	from, length := part*r.part, min(r.part, r.length-part*r.part)
	leaves, height := ceilDiv(length, rowLeaf), 1
	if e.Pitch() == r.length {
		height = panelRows
	}
	for ; first < last; first += height {
		rows, start := min(height, last-first), first*r.length+from
		e.Expect(elementwise.Range(start, length))
		for leaf := range leaves {
			at, n := start+leaf*rowLeaf, min(rowLeaf, length-leaf*rowLeaf)
			if height > 1 {
				e.Expect(elementwise.Rect{Start: at, Rows: rows, Cols: n, Pitch: r.length})
			}
			for row := range rows {
				r.combine.Fold(sums[(row*leaves+leaf)*r.size:][:r.size], e.Values(at+row*r.length, n), n)
			}
		}
		r.combine.Fold(r.partial(part, first, 0)[:rows*r.size], sums, leaves)
	}
}
