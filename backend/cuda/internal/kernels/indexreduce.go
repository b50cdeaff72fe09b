//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
)

func (e *Encoder) indexReduce(o op.IndexReduce, t Task) error {
	x, in := t.strided(0), t.inputs()
	axes, _ := op.AxesOf(x.Shape, o.Axes)
	s, kept, reduced := e.selector(o, x.DType), nestOf(x.Shape, ^axes, in...), nestOf(x.Shape, axes, in...)
	tile := window{rows: kept.count(), columns: reduced.count()}
	if s.top > scanTop {
		tile = s.tile(tile.rows, tile.columns, 0)
	}
	return s.byTiles(t, kept.count(), reduced.count(), tile, func(w window) (selectArgs, op.Cost) {
		from := candidates{x: x.at, firstSlice: w.row, slices: w.rows, begin: w.column, length: w.columns}
		if o.Among {
			from.mask = in[1].at
		}
		cost := op.Cost{Bytes: float64(w.rows * w.columns * x.DType.Size())}
		return selectArgs{candidates: from, kept: kept.walk(), reduced: reduced.walk()}, cost
	})
}

// search runs a Search, or a SegmentedSearch, whose tiles may span several segments.
func (e *Encoder) search(o op.Search, t Task) error {
	var segments []product
	columns := 0
	for _, b := range slices.Concat(t.Args[1:2], t.Args[o.Operands():]) {
		one := t
		one.Args = slices.Concat(t.Args[:1], []compile.Arg{b}, t.Args[2:o.Product.Operands()])
		p := newProduct(o.Product, one)
		p.c = p.c.from(0, 0, columns)
		segments, columns = append(segments, p), columns+p.n
	}
	rows, dtype := segments[0].m, segments[0].dtype
	s := e.selector(o.Reduce, dtype)
	tile := s.tile(rows, columns, dtype.Size())
	product := e.take(tile.rows * tile.columns * dtype.Size())
	return s.byTiles(t, rows, columns, tile, func(w window) (_ selectArgs, cost op.Cost) {
		start := w.column // of the tile, counted from the segment's first column
		for _, p := range segments {
			if first, end := max(start, 0), min(start+w.columns, p.n); first < end {
				part := e.multiply(p, window{w.row, w.rows, first, end - first}, packedAt(product, dtype, w).from(0, 0, first-start))
				cost.Flops, cost.Bytes = cost.Flops+part.Flops, cost.Bytes+part.Bytes
			}
			start -= p.n
		}
		from := packedRows(product, w.rows, w.columns)
		if from.base = w.column; o.Reduce.Among {
			mask := t.strided(o.Operands() - 1)
			strides := mask.BroadcastStrides(2)
			from.mask = mask.at + driver.Ptr(w.row*strides[0]+w.column*strides[1])
			from.kept.loops[0].strides[1], from.reduced.loops[0].strides[1] = strides[0], strides[1]
		}
		return from, cost
	})
}

// tileRows is enough rows that a product is not bound by reading B.
const tileRows = 1024

// tile returns the size of the pieces that fit TileBytes, given the scratch
// bytes that making each element takes. A piece is never narrower than top.
func (s selector) tile(rows, columns, elementBytes int) window {
	if s.top > scanTop {
		elementBytes += 2 * s.entryBytes()
	}
	within := func(n, whole int) int {
		if n < whole && n > tileSide {
			n -= n % tileSide
		}
		return min(max(n, 1), whole)
	}
	elements := s.TileBytes / elementBytes
	columns = within(max(elements/min(rows, tileRows), s.top+tileSide), columns)
	return window{rows: within(elements/columns, rows), columns: columns}
}

// byTiles fills t's results from the tiles that next makes. Along a row, each
// tile's best are merged into the best so far.
func (s selector) byTiles(t Task, rows, columns int, tile window, next func(window) (selectArgs, op.Cost)) error {
	results := list{indices: t.result(0), stride: s.top, narrow: flag(t.resultSpec().DType.Size() == 4)}
	if len(t.Results) > 1 {
		results.values = t.result(1)
	}
	var best, spare list // each row: the best so far, then the latest tile's
	if tile.columns < columns {
		best, spare = s.newList(tile.rows, 2*s.top), s.newList(tile.rows, 2*s.top)
	}
	lasting := s.used
	for row := 0; row < rows; row += tile.rows {
		for column := 0; column == 0 || column < columns; column += max(tile.columns, 1) {
			w := window{row, min(tile.rows, rows-row), column, min(tile.columns, columns-column)}
			from, cost := next(w)
			out := spare
			if column+w.columns == columns {
				out = s.skip(results, row*s.top)
			}
			if s.used = lasting; column == 0 {
				s.choose(from, out)
			} else {
				s.choose(from, s.skip(best, s.top))
				s.merge(best, out, w.rows, s.top+min(s.top, w.columns), s.top, s.top)
			}
			best, spare = spare, best
			if err := s.Queue.Pace(cost); err != nil {
				return err
			}
		}
	}
	return nil
}
