// Package elementwise computes an [op.Expr] over operands of any strides, broadcast
// and types. It interprets the expression over tiles that stay in the L1 cache, with
// one kernel call for each instruction. Kernels see only contiguous runs, so an
// operand that is not contiguous in the result's order is first gathered.
package elementwise

import (
	"context"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

const (
	// streamBytes is the size from which an operand and the result no longer stay
	// in a last-level cache that other cores use too.
	streamBytes = 8 << 20
	// A transposed operand is gathered in panels that live in L2, so that both their
	// rows and their columns are long enough for memory to deliver them at speed.
	panelRows, panelRowBytes = 128, 2048
)

// Map sets a row-major result to an expression that the set [Supports]. The result
// may also be a row-major operand of its shape.
func Map(ctx context.Context, threads int, set isa.Set, expr op.Expr, result op.Value, args ...op.Operand) error {
	if len(result.Data) == 0 {
		return nil
	}
	p := NewPlan(set, expr, result.Shape, args)
	defer p.Release()
	if p.pitch == 0 && p.count < 2*p.grain {
		p.fill(result.Data, Range(0, p.count))
		return nil
	}
	p.stream = len(result.Data) >= streamBytes &&
		slices.ContainsFunc(args, func(x op.Operand) bool { return x.Bytes() >= streamBytes }) &&
		!slices.ContainsFunc(args, func(x op.Operand) bool { return raw.Overlap(x.Data, result.Data) })

	// Each task is a rectangle of the result, seen as a matrix whose rows are pitch long.
	pitch, rows, cols := p.count, 1, roundUp(max(p.grain, min(p.count/(4*threads), 8*p.grain)), p.tile)
	if p.pitch > 0 {
		width := panelRowBytes / slices.MaxFunc(args, func(a, b op.Operand) int { return a.DType.Size() - b.DType.Size() }).DType.Size()
		pitch = p.pitch
		rows = min(p.count/pitch, panelRows*max(1, width/pitch))
		cols = min(pitch, width*max(1, panelRows/rows))
	}
	across := ceilDiv(pitch, cols)
	return parallel.For(ctx, min(threads, max(1, p.count/p.grain)), across*ceilDiv(p.count/pitch, rows), func(_, task int) {
		row, column := task/across*rows, task%across*cols
		p.fill(result.Data, Rect{row*pitch + column, min(rows, p.count/pitch-row), min(cols, pitch-column), pitch})
	})
}

func (p *Plan) fill(result []byte, r Rect) {
	e := p.Evaluator()
	e.Fill(result, r)
	e.Release()
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
