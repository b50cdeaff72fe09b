package cpu

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/reduce"
	"github.com/linalgd/linalgd/internal/op"
)

func indexReduceWorkspace(o op.IndexReduce, args []op.Spec, threads int) int {
	return reduce.Workspace(o, args[0], threads)
}

func runIndexReduce(j *job, o op.IndexReduce) error {
	return reduce.Run(j.ctx, j.threads, j.set.SIMD(), o, j.args[0], j.results, j.work)
}
