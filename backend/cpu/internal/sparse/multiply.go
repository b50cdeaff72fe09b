package sparse

import (
	"context"
	"sort"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
)

// product is S·D under way. A CSC matrix is read as the CSR matrix of its transpose.
type product struct {
	productPlan
	csr
	kernels
	ctx     context.Context
	threads int
	set     isa.Set

	factor, sums []byte // D and S·D, both row-major
	partial      []byte // sums that must still be added to those
}

// position is a place in a CSR matrix, perhaps inside a row.
type position struct{ row, entry int }

// after returns the position that has so many steps before it. A step is an entry or
// the end of a row, so equal numbers of steps take about equal times.
func (m csr) after(steps int) position {
	row := sort.Search(m.rows(), func(row int) bool { return row+1+int(m.offsets[row+1]) > steps })
	return position{row, min(steps-row, m.entries())}
}

// panelBytes of D's rows go through the matrix together, so that those met often stay
// in cache.
const panelBytes = 1 << 10

func (p *product) multiply() error {
	panel, body := panelBytes/p.size, p.gatherPiece
	if p.sparse.Layout == op.CSC {
		// Narrower panels occupy the threads that the parts do not. They change no sum's order.
		lines := ceilDiv(p.n*p.size, lineBytes) / ceilDiv(p.threads, p.count*p.pieces)
		panel, body = min(panel, max(1, lines)*lineBytes/p.size), p.scatterPart
	}
	panels, terms := ceilDiv(p.n, panel), float64(p.count*p.n)*float64(p.m+p.entries())
	workers := int(max(1, min(terms/pieceTerms, float64(p.threads))))
	err := parallel.For(p.ctx, workers, p.count*panels*p.pieces, func(_, task int) {
		matrix, col := task/p.pieces/panels, task/p.pieces%panels*panel
		b := block{columns: p.columns, values: p.elements, stride: p.n, width: min(panel, p.n-col), sums: p.m, rows: p.k}
		b.dense, b.out = p.matrixAt(p.factor, matrix, p.k, col), p.matrixAt(p.sums, matrix, p.m, col)
		body(b, matrix, col, task%p.pieces)
	})
	switch {
	case err != nil || p.pieces == 1:
		return err
	case p.sparse.Layout == op.CSC:
		return p.addParts()
	}
	return p.addCarries()
}

// matrixAt returns a matrix of a batch, each of so many rows of n, from a column on.
func (p *product) matrixAt(batch []byte, matrix, rows, col int) []byte {
	return batch[min(len(batch), (matrix*rows*p.n+col)*p.size):]
}

// gatherPiece sums the rows that end in a piece. What it has of the next row is its carry.
func (p *product) gatherPiece(b block, matrix, col, piece int) {
	from, to := p.after(piece*p.steps), p.after((piece+1)*p.steps)
	if b.first = from.entry; to.row > from.row {
		b.ends, b.out = p.offsets[from.row+1:to.row+1], b.out[from.row*p.n*p.size:]
		p.gather(b)
		b.first = int(p.offsets[to.row])
	}
	b.ends, b.out = []int64{int64(to.entry)}, p.matrixAt(p.partial, matrix*p.pieces+piece, 1, col)
	p.gather(b)
}

func (p *product) addCarries() error {
	add, bytes := elementwise.NewBinary(p.set, op.Add, p.sumType), p.n*p.size
	return parallel.For(p.ctx, 1, p.pieces, func(_, piece int) {
		to := p.after((piece + 1) * p.steps)
		for matrix := 0; matrix < p.count && to.entry > int(p.offsets[to.row]); matrix++ {
			row := p.sums[(matrix*p.m+to.row)*bytes:][:bytes]
			add.Apply(row, row, p.matrixAt(p.partial, matrix*p.pieces+piece, 1, 0)[:bytes])
		}
	})
}

// scatterPart sums the terms of one part of a CSC matrix. All parts but the first have
// sums of their own.
func (p *product) scatterPart(b block, matrix, col, part int) {
	if part > 0 {
		b.out = p.matrixAt(p.partial, (part-1)*p.count+matrix, p.m, col)
	}
	if b.width == p.n {
		clear(b.out[:p.m*p.n*p.size])
	} else {
		for row := range p.m {
			clear(b.out[row*p.n*p.size:][:b.width*p.size])
		}
	}
	var pacer parallel.Pacer
	dense, total := b.dense, p.k+p.entries()
	for at, end := part*total/p.pieces, (part+1)*total/p.pieces; at < end && p.ctx.Err() == nil; at += p.steps {
		from, to := p.after(at), p.after(min(at+p.steps, end))
		if b.first = from.entry; to.row > from.row {
			b.ends, b.dense = p.offsets[from.row+1:to.row+1], dense[from.row*p.n*p.size:]
			p.scatter(b)
			b.first = int(p.offsets[to.row])
		}
		if to.entry > b.first {
			b.ends, b.dense = []int64{int64(to.entry)}, dense[to.row*p.n*p.size:]
			p.scatter(b)
		}
		pacer.Pause()
	}
}

func (p *product) addParts() error {
	const taskBytes = 128 << 10
	add, bytes := elementwise.NewBinary(p.set, op.Add, p.sumType), p.count*p.m*p.n*p.size
	return parallel.For(p.ctx, p.threads, ceilDiv(bytes, taskBytes), func(_, task int) {
		sums := p.sums[task*taskBytes : min((task+1)*taskBytes, bytes)]
		for part := range p.pieces - 1 {
			add.Apply(sums, sums, p.partial[part*bytes+task*taskBytes:][:len(sums)])
		}
	})
}
