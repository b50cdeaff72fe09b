//go:build cuda

package cuda

import (
	"context"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
)

// dryRun is a kernels.Queue that runs nothing, and measures what a program would need.
type dryRun struct {
	gpu *gpu
	ctx context.Context

	workBytes  int
	seconds    float64
	longestRow int             // the largest leading dimension in bytes, or 0 if there is no product
	launched   map[string]bool // filled if not nil
}

func (d *dryRun) run(p *compile.Program) error {
	encoder, slots := kernels.Encoder{Card: d.gpu.card, Queue: d}, make([]driver.Ptr, len(p.Slots))
	for _, step := range p.Steps {
		if err := encoder.Run([]kernels.Task{{Step: step, Program: p, Slots: slots}}); err != nil {
			return err
		}
	}
	d.workBytes = encoder.Peak()
	return nil
}

func (d *dryRun) Launch(kernel string, _, _ int, _ []byte) {
	if d.launched != nil {
		d.launched[kernel] = true
	}
}

func (d *dryRun) Gemm(g driver.Gemm) {
	for _, m := range [...]driver.Matrix{g.A, g.B, g.C} {
		d.longestRow = max(d.longestRow, m.Leading*m.DType.Size())
	}
	if d.launched != nil {
		d.launched["gemm_"+g.A.DType.String()] = true
	}
}

func (*dryRun) Zero(driver.Ptr, int) {}

func (d *dryRun) Pace(cost op.Cost) error {
	d.seconds += d.gpu.seconds(cost)
	return d.ctx.Err()
}
