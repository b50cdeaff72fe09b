package cpu

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
)

func fusedWorkspace(o op.Fused, args []op.Spec, threads int, set isa.Set) int {
	return gemm.Engine{Threads: threads, Set: set}.Workspace(args, &o.Reduce)
}

func runFused(j *job, o op.Fused) error {
	var values []byte
	if o.Reduce.Values {
		values = j.results[1].Data
	}
	return gemm.Engine{Threads: j.threads, Set: j.set}.Best(j.ctx, o, j.args, j.results[0].Data, values, j.work)
}
