package cpu

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/exp"
	"github.com/linalgd/linalgd/backend/cpu/internal/nest"
	"github.com/linalgd/linalgd/internal/op"
)

func runExp(j *job, o op.Exp) error {
	x, dst := j.args[0], j.results[0]
	if o.Alpha == 0 {
		return nest.Run(j.ctx, j.threads, j.set.SIMD(), zeros{}, dst, dst)
	}
	return nest.Run(j.ctx, j.threads, j.set.SIMD(), exp.New(x.DType, o.Alpha, j.set.SIMD()), dst, x)
}

// zeros is the kernel that clears its result and reads nothing.
type zeros struct{}

func (zeros) Apply(dst, _, _ []byte, _ bool) { clear(dst) }
func (zeros) Grain() int                     { return 1 << 20 }
