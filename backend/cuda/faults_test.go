//go:build cuda

package cuda

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func TestOpenSaysWhyItFails(t *testing.T) {
	withDriver(t)
	refused := func(ordinal int, config Config, want string) {
		t.Helper()
		d, err := Open(ordinal, config)
		if err == nil {
			t.Errorf("want an error with %q; closing: %v", want, d.Close())
		} else if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("the error is %q, want one line with %q", err, want)
		}
	}
	refused(1, Config{}, "there is no GPU 1")
	refused(-1, Config{}, "there is no GPU -1")
	refused(0, Config{MemoryLimit: -1}, "must not be negative")
	refused(0, Config{CuBLAS: "/nowhere/libcublas.so"}, "/nowhere/libcublas.so")
	refused(0, Config{CuBLAS: "libm.so.6"}, "cublasCreate_v2")
	t.Setenv("TESTGPU_CAPABILITY", "61")
	refused(0, Config{}, "compute capability is 6.1")
}

func TestEveryKernelHasAKnownAnswer(t *testing.T) {
	withDriver(t)
	g, launchers := openGPU(t, Config{}), map[string][]knownAnswer{}
	for _, k := range everyKnownAnswer() {
		call, err := k.call()
		if err != nil {
			t.Fatal(err)
		}
		for kernel := range g.kernelsOf(call.Program) {
			launchers[kernel] = append(launchers[kernel], k)
		}
	}
	launchers["gemm"], launchers["gemm_batch"] = launchers["gemm_float32"], launchers["gemm_float32"]
	for _, kernel := range append(kernels.Names(), "gemm", "gemm_batch") {
		t.Setenv("TESTGPU_WRONG", kernel)
		if !slices.ContainsFunc(launchers[kernel], func(k knownAnswer) bool { return g.check(k) != nil }) {
			t.Errorf("no known answer notices if %s does nothing", kernel)
		}
		clear(g.wrong)
	}
}

func TestAnOlderGPUOpens(t *testing.T) {
	withDriver(t, "TESTGPU_CAPABILITY", "70")
	g := openGPU(t, Config{})
	if err := g.checkKnownAnswers(knownProducts(tensor.BFloat16)); err != nil || len(g.warnings) > 0 {
		t.Errorf("products that it lacks were checked: %v, %v", err, g.warnings)
	}
	solve(t, g, single(t, op.AddMM{Alpha: 1, TF32: true}, ramp(2, 2, 0), ramp(2, 2, 0)))
}

func TestAStickyErrorLosesTheDevice(t *testing.T) {
	for launch := 1; launch <= 3; launch++ {
		t.Run(fmt.Sprint(launch), func(t *testing.T) {
			withDriver(t, "TESTGPU_FAIL_AT", fmt.Sprint(launch))
			g := openGPU(t, Config{})
			caught := []*device.Call{sum(t, 5, 1), single(t, op.AddMM{Alpha: 1}, ramp(2, 2, 0), ramp(2, 2, 0)), sum(t, 5, 0)}
			runAll(g, caught...)
			later := sum(t, 5, 0)
			runAll(g, later)
			for i, call := range append(caught, later) {
				if !errors.Is(call.Err, device.ErrLost) {
					t.Errorf("call %d: the error is %v, want a lost device", i, call.Err)
				}
			}
		})
	}
}

func TestAStickyErrorLosesEveryGPU(t *testing.T) {
	fault := filepath.Join(t.TempDir(), "fault")
	withDriver(t, "TESTGPU_FAIL_FILE", fault)
	first, second := openGPU(t, Config{}), openGPU(t, Config{})
	if err := os.WriteFile(fault, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	runAll(first, sum(t, 5, 0))
	call := sum(t, 5, 0)
	call.Context = &countdown{then: func() error { panic("the second GPU began a call") }}
	if runAll(second, call); !errors.Is(call.Err, device.ErrLost) || strings.Contains(call.Err.Error(), "began") {
		t.Errorf("the error is %v, want the first GPU's", call.Err)
	}
}

func TestTheTestDriverSeesAnOverrun(t *testing.T) {
	withDriver(t)
	d, err := openChecked(0, Config{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	g, call := d.(*gpu), single(t, op.IndexReduce{Kind: op.Max, Axes: []int{1}}, ramp(3, 2, 0))
	g.separate, call.Program.Slots[call.Program.Outputs[0]].Shape = true, tensor.Shape{2} // for three results
	if runAll(g, call); call.Err == nil || g.Close() == nil {
		t.Errorf("a write past a result went unnoticed: %v", call.Err)
	}
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	g := openGPU(t, Config{})
	for name, spoil := range map[string]func(*device.Call){
		"planning":   func(c *device.Call) { c.Program.Steps[0].Results = nil },
		"a resident": func(c *device.Call) { c.Inputs[0].Data = nil },
		"an input":   func(c *device.Call) { c.Inputs[1].Data = nil },
		"adding its work": func(c *device.Call) {
			c.Context = &countdown{Context: c.Context, left: 3, then: func() error { panic("planted") }}
		},
	} {
		batch := []*device.Call{sum(t, 5, 1), sum(t, 6, 2), sum(t, 7, 0)}
		spoil(batch[1])
		runAll(g, batch...)
		checkSum(t, batch[0])
		checkSum(t, batch[2])
		if err := batch[1].Err; err == nil || !strings.HasPrefix(err.Error(), "panic") {
			t.Errorf("after a panic in %s, the error is %v", name, err)
		}
		g.Forget(1)
		g.Forget(2)
		if used := g.MemoryInUse(); used != 0 {
			t.Errorf("after a panic in %s, %d bytes are in use", name, used)
		}
	}
}

// countdown is a context whose Err changes after so many calls.
type countdown struct {
	context.Context
	left int
	then func() error
}

func (f *countdown) Err() error {
	if f.left--; f.left > 0 {
		return nil
	}
	return f.then()
}

// Each kind of long call is cancelled at every point where it looks. It must
// stop at once, and leave nothing behind.
func TestCancellation(t *testing.T) {
	g, count := openTraced(t, "TESTGPU_CLOCK_KHZ", "1") // so slow that each piece is waited for
	g.card.TileBytes = 64 << 10
	const long = 3 * stageBytes / 4
	for piece, call := range map[string]*device.Call{
		"interpret_4":  chainOf(t, slices.Repeat([]op.Op{op.Reduce{Func: op.Sum}}, 6), ramp(1, 99, 0)),
		"gemm":         single(t, op.AddMM{Alpha: 1}, ramp(1500, 9, 0), ramp(9, 9, 0)),
		"pick_float32": chainOf(t, []op.Op{op.AddMM{Alpha: 1}, op.IndexReduce{Kind: op.Max, Axes: []int{1}}}, ramp(900, 2, 0), ramp(2, 100, 0)),
		"upload":       sum(t, long, 1),
		"download":     single(t, op.Add.Map(), ramp(2048, 1, 0), ramp(1, long/1024, 0)),
	} {
		var progress []int
		for looks := 1; looks == 1 || call.Err != nil; looks++ {
			call.Context = &countdown{Context: t.Context(), left: looks, then: func() error { return context.Canceled }}
			progress = append(progress, count(func() { runAll(g, call) })[piece])
			if call.Err != nil && !errors.Is(call.Err, context.Canceled) {
				t.Fatalf("%s: %v", piece, call.Err)
			}
			if g.Forget(1); g.MemoryInUse() != 0 {
				t.Fatalf("%s: %d bytes are still in use", piece, g.MemoryInUse())
			}
		}
		if stops := slices.Compact(progress); len(stops) < 4 {
			t.Errorf("a call can stop after only these counts of %s: %v", piece, stops)
		}
	}
}
