//go:build cuda

package cuda

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/tensor"
)

// checkKnownAnswers puts the kernels behind a wrong answer out of use, and fails only if the GPU is lost.
func (g *gpu) checkKnownAnswers(answers []knownAnswer) error {
	g.wrong = map[string]bool{}
	for _, k := range answers {
		if err := g.check(k); err != nil {
			err = fmt.Errorf("the known-answer check of %s on %v failed: %w", k.op.Name(), k.operands[0].DType, err)
			if errors.Is(err, device.ErrLost) {
				return err
			}
			g.warnings = append(g.warnings, err)
		}
	}
	return nil
}

// everyKnownAnswer covers every kernel, and each kind of product, on every type.
func everyKnownAnswer() (all []knownAnswer) {
	for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
		all = append(append(all, knownAnswers(dtype)...), knownProducts(dtype)...)
	}
	return all
}

// kernelsOf returns the kernels that a program launches.
func (g *gpu) kernelsOf(p *compile.Program) map[string]bool {
	d := &dryRun{gpu: g, ctx: context.Background(), launched: map[string]bool{}}
	_ = d.run(p) // a step that cannot be launched launches nothing
	return d.launched
}

// check runs a known answer alone, and then twice in one batch, unless the GPU declines it.
func (g *gpu) check(k knownAnswer) (err error) {
	calls := make([]*device.Call, 3)
	for i := range calls {
		if calls[i], err = k.call(); err != nil {
			return err
		}
	}
	if _, declined := g.Scratch(calls[0].Program); declined != nil {
		return nil
	}
	g.Run(calls[:1], noReports{})
	g.Run(calls[1:], noReports{})
	for _, call := range calls {
		if err = k.verify(call); errors.Is(err, device.ErrLost) {
			return err
		} else if err != nil {
			launched := g.kernelsOf(call.Program)
			maps.Copy(g.wrong, launched)
			return fmt.Errorf("%w; the GPU declines work that needs any of %v", err, slices.Sorted(maps.Keys(launched)))
		}
	}
	return nil
}

type noReports struct{}

func (noReports) Kernel(string, tensor.DType, time.Duration) {}
func (noReports) Copied(int, int)                            {}
