//go:build cuda

package cuda

import (
	"slices"
	"sync"
	"testing"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// dot is a call whose one result is 3·first + 2.
func dot(t testing.TB, first int) *device.Call {
	return single(t, op.AddMM{Alpha: 1}, ramp(1, 2, first), ramp(2, 1, 1))
}

func checkDot(t testing.TB, call *device.Call, first int) {
	t.Helper()
	if got := raw.As[float32](call.Outputs[0])[0]; call.Err != nil || got != float32(3*first+2) {
		t.Errorf("product %d is %g, want %d: %v", first, got, 3*first+2, call.Err)
	}
}

func TestProductsThatShareAResidentAreNotBatched(t *testing.T) {
	g, count := openTraced(t)
	batch := []*device.Call{dot(t, 0), dot(t, 1), dot(t, 2)}
	for _, call := range batch {
		call.Inputs[1].Resident = 1
	}
	// The test cuBLAS refuses a stride of 0, and each call would then run again alone.
	if got := count(func() { runAll(g, batch...) }); got["gemm"] != 3 || got["download"] != 1 || got["upload"] != 2 {
		t.Errorf("the driver's calls were %v", got)
	}
	for i, call := range batch {
		checkDot(t, call, i)
	}
}

// unfilled returns the program of a product whose operands have no data.
func unfilled(t *testing.T, dtype tensor.DType, m, n, k int) *device.Call {
	matrix := func(shape ...int) op.Value { return op.Value{Spec: op.Spec{DType: dtype, Shape: shape}} }
	return single(t, op.AddMM{Alpha: 1}, matrix(m, k), matrix(k, n))
}

func TestAFaultyCuBLASGetsNoLongRows(t *testing.T) {
	for _, c := range []struct {
		version, capability string
		declines            bool
	}{
		{"120804", "90", true}, {"130100", "90", true}, {"130201", "110", true}, {"120603", "90", true},
		{"120805", "90", false}, {"120902", "100", false}, {"130300", "90", false}, {"120602", "90", false},
		{"120804", "80", false}, {"120804", "120", false},
	} {
		t.Run(c.version+" on "+c.capability, func(t *testing.T) {
			withDriver(t, "TESTGPU_CUBLAS", c.version, "TESTGPU_CAPABILITY", c.capability)
			g := openGPU(t, Config{})
			_, long := g.Scratch(unfilled(t, tensor.Float16, 2, 2, 1<<30).Program)
			_, shorter := g.Scratch(unfilled(t, tensor.Float16, 2, 2, 1<<30-1).Program)
			if (long != nil) != c.declines || shorter != nil || (len(Warnings(g)) > 0) != c.declines {
				t.Errorf("rows of 2 GiB give %v and shorter ones %v, with the warnings %v", long, shorter, Warnings(g))
			}
		})
	}
}

func TestAFaultyCuBLASGetsOneProductAtATime(t *testing.T) {
	withDriver(t, "TESTGPU_CUBLAS", "120804", "TESTGPU_CAPABILITY", "100")
	g := openGPU(t, Config{})
	var running sync.WaitGroup
	for range lanes {
		running.Go(func() {
			for i := range 200 {
				call := dot(t, i)
				runAll(g, call)
				checkDot(t, call, i)
			}
		})
	}
	running.Wait()
}

func TestAProductsEstimateFollowsItsType(t *testing.T) {
	withDriver(t, "TESTGPU_DOUBLE", "64")
	g := openGPU(t, Config{})
	var seconds []float64
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.Float32, tensor.Float64} {
		j, err := g.plan(unfilled(t, dtype, 1024, 1024, 1024))
		if err != nil {
			t.Fatal(err)
		}
		seconds = append(seconds, j.needs.seconds)
	}
	if want := []float64{seconds[1] / 2, seconds[1], seconds[1] * 64}; !slices.Equal(seconds, want) {
		t.Errorf("float16, float32 and float64 are expected to take %v s, want %v", seconds, want)
	}
}

func TestShortWorkGoesFirstAndLongWorkSleeps(t *testing.T) {
	g, count := openTraced(t)
	if got := count(func() { solve(t, g, dot(t, 0)) }); got["urgent"] != 1 {
		t.Errorf("for short work, the driver's calls were %v", got)
	}
	t.Setenv("TESTGPU_BUSY", "1")
	if got := count(func() { solve(t, g, dot(t, 0)) }); got["sleep"] != 1 {
		t.Errorf("for short work that is held up, the driver's calls were %v", got)
	}
	t.Setenv("TESTGPU_BUSY", "0")
	g.info.FlopRate = 1000 // 4 ms
	if got := count(func() { solve(t, g, dot(t, 0)) }); got["urgent"] != 0 || got["sleep"] != 1 {
		t.Errorf("for long work, the driver's calls were %v", got)
	}
}

func TestBatchesKeepToCuBLASLimits(t *testing.T) {
	g, count := openTraced(t)
	const n = 70_000 // more than one call may have
	a, b := ramp(1, 2, 3), ramp(2*n, 1, 0)
	b.Shape = tensor.Shape{n, 2, 1}
	call := single(t, op.AddMM{Alpha: 1}, a, b) // the batch shares A
	if got := count(func() { solve(t, g, call) }); got["gemm_batch"] != 2 || got["gemm"] != 0 {
		t.Errorf("the driver's calls were %v, want two batches", got)
	}
	for i, got := range raw.As[float32](call.Outputs[0]) {
		if want := float32(14*i + 4); got != want {
			t.Fatalf("product %d is %g, want %g", i, got, want)
		}
	}
}
