package cpu

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/nest"
	"github.com/linalgd/linalgd/backend/cpu/internal/sum"
	"github.com/linalgd/linalgd/internal/op"
)

func addWorkspace(args []op.Spec, threads int) int {
	if args[0].Layout == op.CSR && args[1].Layout == op.CSR {
		return sum.SparseWorkspace(args[0], args[1], threads)
	}
	return 0
}

func runAdd(j *job, o op.Add) error {
	a, b, dst := j.args[0], j.args[1], j.results[0]
	kernel := sum.New(a.DType, o.Subtract, j.set.SIMD())
	switch {
	case dst.Layout == op.CSR:
		return kernel.Sparse(j.ctx, j.threads, dst, a, b, j.work)
	case a.Layout == op.CSR || b.Layout == op.CSR:
		return kernel.Mixed(j.ctx, j.threads, dst, a, b)
	}
	return nest.Run(j.ctx, j.threads, j.set.SIMD(), kernel, dst, a, b)
}
