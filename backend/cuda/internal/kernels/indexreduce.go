//go:build cuda

package kernels

import "github.com/linalgd/linalgd/internal/op"

func (e *Encoder) indexReduce(o op.IndexReduce, t Task) error {
	x := t.Args[0]
	s, r := e.selector(o, x.DType), o.Reduction(x.Spec)
	tile := window{rows: r.Slices, columns: r.Length}
	if s.top > scanTop {
		tile = s.tile(r.Slices, r.Length, 0)
	}
	return s.byTiles(t, r.Slices, r.Length, tile, func(w window) (selectArgs, op.Cost) {
		from := source{x: t.operand(0), firstSlice: w.row, slices: w.rows, begin: w.column, length: w.columns}
		cost := op.Cost{Bytes: float64(w.rows * w.columns * x.DType.Size())}
		return selectArgs{source: from, kept: walkOf(r.Kept...), reduced: walkOf(r.Reduced...)}, cost
	})
}

func (e *Encoder) fused(o op.Fused, t Task) error {
	p := newProduct(o.Product, t.Args)
	s := e.selector(o.Reduce, p.dtype)
	tile := s.tile(p.m, p.n, p.dtype.Size())
	product := e.take(tile.rows * tile.columns * p.dtype.Size())
	return s.byTiles(t, p.m, p.n, tile, func(w window) (selectArgs, op.Cost) {
		if p.Beta != 0 {
			e.spreadC(t, w, p.signOfC(), product)
		}
		e.Queue.Gemm(e.gemm(p, t, w, product, w.columns))
		from := packedRows(product, w.rows, w.columns)
		from.base = w.column
		return from, p.cost(w, 1)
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
