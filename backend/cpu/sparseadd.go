package cpu

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/sparse"
	"github.com/linalgd/linalgd/internal/op"
)

func sparseAddWorkspace(args []op.Spec, threads int) int {
	if args[0].Layout == op.CSR && args[1].Layout == op.CSR {
		return sparse.SumWorkspace(args[0], args[1], threads)
	}
	return 0
}

func runSparseAdd(j *job, o op.SparseAdd) error {
	f, dst := op.Add, j.results[0]
	if o.Subtract {
		f = op.Subtract
	}
	if dst.Layout == op.CSR {
		return sparse.Sum(j.ctx, j.threads, j.set, f, dst, j.args[0].Packed(), j.args[1].Packed(), j.work)
	}
	return sparse.MixedSum(j.ctx, j.threads, j.set, f, dst, j.args[0], j.args[1])
}
