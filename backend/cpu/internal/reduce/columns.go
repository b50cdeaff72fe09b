package reduce

import "github.com/linalgd/linalgd/backend/cpu/internal/elementwise"

// Columns are reduced by adding row to row. Narrow rows are first joined into runs
// of about a tile, and the sums of a run's rows are combined at the end. These sizes
// decide the order of such a sum.
const (
	columnLeaf    = 32 // runs that are added one after another
	minLeaves     = 2  // in a part, whose leaves are also added one after another
	maxLeaves     = 32
	stripColumns  = 4096 // a task's, whose sums stay in the L1 cache
	tasksPerSlice = 16   // keep the threads busy where there is one outer index
)

// joined returns the rows in a run.
func (l *layout) joined() int { return max(1, elementwise.MinTile/l.width) }

// strip returns the most elements in a task's run.
func (l *layout) strip() int { return l.joined() * min(l.width, stripColumns) }

// columnPart returns the rows in a part.
func (l *layout) columnPart() int {
	leaf, parts := columnLeaf*l.joined(), ceilDiv(tasksPerSlice, ceilDiv(l.width, stripColumns))
	return leaf * min(max(ceilDiv(l.length, parts*leaf), minLeaves), maxLeaves)
}

// columns reduces one part of the strip that starts at the given column.
func (r *reduction) columns(e *elementwise.Evaluator, memory []byte, outer, part, column int) {
	width, joined := min(stripColumns, r.width-column), r.joined()
	first, last := part*r.part, min((part+1)*r.part, r.length)
	total, leaf := memory[:len(memory)/2], memory[len(memory)/2:]
	for top := first; top < last; top += columnLeaf * joined {
		rows, start := min(columnLeaf*joined, last-top), (outer*r.length+top)*r.width+column
		if joined > 1 {
			e.Expect(elementwise.Range(start, rows*width))
		} else {
			e.Expect(elementwise.Rect{Start: start, Rows: rows, Cols: width, Pitch: r.width})
		}
		sums := leaf[:min(rows, joined)*width*r.size]
		if top == first {
			sums = total
		}
		for row := 0; row < rows; row += joined {
			r.accumulate(e, sums, start+row*r.width, min(joined, rows-row)*width, row == 0)
		}
		if top != first {
			r.combine.Apply(total[:len(sums)], total, sums)
		}
	}
	copy(r.partial(part, outer, column), r.combineRows(total, min(last-first, joined), width))
}

// accumulate combines n elements of X with the sums, or starts the sums with them.
func (r *reduction) accumulate(e *elementwise.Evaluator, sums []byte, from, n int, start bool) {
	for at := 0; at < n; at += e.Tile() {
		values := e.Values(from+at, min(e.Tile(), n-at))
		if dst := sums[at*r.size:][:len(values)]; start {
			copy(dst, values)
		} else {
			r.combine.Apply(dst, values, dst)
		}
	}
}
