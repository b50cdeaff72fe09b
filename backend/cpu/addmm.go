package cpu

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
)

func addMMWorkspace(args []op.Spec, threads int, set isa.Set) int {
	return gemm.Engine{Threads: threads, Set: set}.Workspace(args, nil)
}

func runAddMM(j *job, o op.AddMM) error {
	return gemm.Engine{Threads: j.threads, Set: j.set}.Multiply(j.ctx, o, j.args, j.results[0].Data, j.work)
}
