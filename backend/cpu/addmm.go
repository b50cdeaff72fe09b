package cpu

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/sparse"
	"github.com/linalgd/linalgd/internal/op"
)

func addMMWorkspace(args []op.View, threads int, set isa.Set) int {
	if args[0].IsSparse() || args[1].IsSparse() {
		return sparse.ProductWorkspace(args[0], args[1])
	}
	return gemm.Engine{Threads: threads, Set: set}.Workspace(args, nil)
}

func runAddMM(j *job, o op.AddMM) error {
	if j.args[0].IsSparse() || j.args[1].IsSparse() {
		return sparse.Product(j.ctx, j.threads, j.set, o, j.results[0], j.args, j.work)
	}
	return gemm.Engine{Threads: j.threads, Set: j.set}.Multiply(j.ctx, o, j.args, j.results[0].Data, j.work, nil)
}

// runProductMap runs the expression in place on each block of the product, while that
// is in cache. Its workspace is the product's.
func runProductMap(j *job, o op.ProductMap) error {
	dst, factors := j.results[0], j.args[:o.Product.Operands()]
	if len(dst.Data) == 0 {
		return nil
	}
	a, b := factors[0].Shape, factors[1].Shape
	shape := op.CommonShape([]op.Spec{{Shape: a[:len(a)-2]}, {Shape: b[:len(b)-2]}})
	shape = append(slices.Clone(shape), a[len(a)-2], b[len(b)-1])
	product := op.Value{Spec: op.Spec{DType: dst.DType, Shape: shape}, Data: dst.Data}

	plan := elementwise.NewPlan(j.set, o.Expr, shape, append([]op.Operand{product.Operand()}, j.args[len(factors):]...))
	defer plan.Release()
	evaluators, n := make([]*elementwise.Evaluator, j.threads), shape[len(shape)-1]
	err := gemm.Engine{Threads: j.threads, Set: j.set}.Multiply(j.ctx, o.Product, factors, dst.Data, j.work, func(worker, row, col, rows, cols int) {
		if evaluators[worker] == nil {
			evaluators[worker] = plan.Evaluator()
		}
		evaluators[worker].Fill(dst.Data, elementwise.Rect{Start: row*n + col, Rows: rows, Cols: cols, Pitch: n})
	})
	for _, e := range evaluators {
		if e != nil {
			e.Release()
		}
	}
	return err
}
