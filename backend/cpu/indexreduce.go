package cpu

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/argreduce"
	"github.com/linalgd/linalgd/internal/op"
)

func indexReduceWorkspace(o op.IndexReduce, args []op.Spec, threads int) int {
	return argreduce.Workspace(o, args[0], threads)
}

func runIndexReduce(j *job, o op.IndexReduce) error {
	return argreduce.Run(j.ctx, j.threads, j.set, o, j.args, j.results, j.work)
}
