//go:build cuda

package kernels

import (
	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
)

type csr struct{ offsets, columns, elements driver.Ptr }

func csrAt(p driver.Ptr, s op.Spec) csr {
	return csr{p, p + driver.Ptr(s.ColumnsOffset()), p + driver.Ptr(s.ElementsOffset())}
}

type sparseArgs struct {
	a, b, out             csr
	rows, tiles           int
	totals                driver.Ptr
	write, subtract, size int
}

// runItems is RUN in sparse.cuh.
const runItems = 8

// sparseAdd counts the entries that each block keeps, and then writes them.
func (e *Encoder) sparseAdd(o op.SparseAdd, t Task) {
	out := t.resultSpec()
	if !out.IsSparse() {
		e.addToDense(o, t)
		return
	}
	tiles := max(ceilDiv(out.Shape[0]+out.Entries, blockThreads*runItems), 1)
	blocks := min(tiles, e.fullBlocks())
	args := sparseArgs{
		a: csrAt(t.operand(0), t.Args[0].Spec), b: csrAt(t.operand(1), t.Args[1].Spec), out: csrAt(t.result(0), out),
		rows: out.Shape[0], tiles: ceilDiv(tiles, blocks), totals: e.take(8 * blocks), subtract: flag(o.Subtract), size: out.DType.Size(),
	}
	for args.write = range 2 {
		launch(e, typed("sparse", out.DType), blocks*blockThreads, args)
	}
}

type scatterArgs struct {
	out                         driver.Ptr
	sparse                      csr
	dense                       driver.Ptr
	rows, columns               int
	strides                     [2]int
	sparseFirst, subtract, size int
}

// addToDense reads the sparse operand as +0 everywhere, and then corrects the sum at its entries.
func (e *Encoder) addToDense(o op.SparseAdd, t Task) {
	dense, in, f := flag(t.Args[0].IsSparse()), t.inputs(), op.Add
	s := t.Args[1-dense].Spec
	if o.Subtract {
		f = op.Subtract
	}
	in[1-dense] = e.temporary(s.DType, nil)
	e.Queue.Zero(in[1-dense].at, s.DType.Size())
	e.evaluate(f.Map().Expr(t.Operands()), t.output(), in...)
	launch(e, typed("scatter", s.DType), s.Entries, scatterArgs{
		out: t.result(0), sparse: csrAt(t.operand(1-dense), s), dense: in[dense].at,
		rows: s.Shape[0], columns: s.Shape[1], strides: [2]int(in[dense].BroadcastStrides(2)),
		sparseFirst: dense, subtract: flag(o.Subtract), size: s.DType.Size(),
	})
}
