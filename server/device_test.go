package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/tensor"
)

// fakeGPU computes on the CPU, and claims to be fast but far away.
type fakeGPU struct {
	device.Device
	failure         error
	runs, forgotten atomic.Int64
	holds           atomic.Bool
	linkRate        float64
}

func newFakeGPU(failure error) *fakeGPU {
	return &fakeGPU{Device: cpu.New(), failure: failure, linkRate: 1e15}
}

func (g *fakeGPU) Info() device.Info {
	return device.Info{Name: "cuda:0", Kind: device.CUDA, Lanes: 4, Overhead: 30 * time.Microsecond, FlopRate: 1e15, ByteRate: 1e15, LinkRate: g.linkRate}
}

func (g *fakeGPU) Scratch(p *compile.Program) (int, error) {
	if p.Slots[0].DType.IsInteger() {
		return 0, errors.New("no integers")
	}
	return g.Device.Scratch(p)
}

func (g *fakeGPU) Run(batch []*device.Call, report device.Reporter) {
	g.runs.Add(1)
	if g.failure == nil {
		g.Device.Run(batch, report)
		return
	}
	for _, call := range batch {
		call.Err = fmt.Errorf("planted: %w", g.failure)
	}
}

func (g *fakeGPU) Holds(uint64) bool { return g.holds.Load() }
func (g *fakeGPU) Forget(uint64)     { g.forgotten.Add(1) }
func (g *fakeGPU) MemoryInUse() int  { return 0 }

func beside(gpu *fakeGPU) Config { return Config{Devices: []backend.Device{cpu.New(), gpu}} }

func (r *rig) probe(path string) int {
	response := httptest.NewRecorder()
	r.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response.Code
}

func expectDevice(t *testing.T, stats client.Stats, want string) {
	t.Helper()
	if stats.Device != want {
		t.Errorf("ran on %s, want %s", stats.Device, want)
	}
}

func TestPlacement(t *testing.T) {
	withServer(t, beside(newFakeGPU(nil)), func(t *testing.T, r *rig) {
		tiny, large := ramp(1, 10), ramp(1, 1<<20)
		expectDevice(t, expectDouble(t, r.sdk, tiny, tiny), "cpu")
		expectDevice(t, expectDouble(t, r.sdk, large, large), "cuda:0")
		expectDevice(t, expectDouble(t, r.sdk, tiny, tiny, client.On(client.CUDA)), "cuda:0")
		expectDevice(t, expectDouble(t, r.sdk, large, large, client.On(client.CPU)), "cpu")

		integers := must(tensor.Zeros(tensor.Int32, 1<<20))
		var stats client.Stats
		must(r.sdk.Add(t.Context(), integers, integers, client.WithStats(&stats)))
		expectDevice(t, stats, "cpu")
		if _, err := r.sdk.Add(t.Context(), integers, integers, client.On(client.CUDA)); !errors.Is(err, client.ErrNoDevice) {
			t.Errorf("got %v, want ErrNoDevice", err)
		}
	})
}

func TestPlacementCountsWhatADeviceHolds(t *testing.T) {
	gpu := newFakeGPU(nil)
	gpu.linkRate = 1e8
	withServer(t, beside(gpu), func(t *testing.T, r *rig) {
		x := client.Resident(ramp(1, 4<<20))
		for _, want := range []string{"cpu", "cuda:0"} {
			var stats client.Stats
			must(r.sdk.IndexReduce(t.Context(), x, client.Max, client.WithStats(&stats)))
			expectDevice(t, stats, want)
			gpu.holds.Store(true)
		}
	})
	if gpu.forgotten.Load() != 1 {
		t.Error("the device was not told to drop its copy")
	}
}

func TestOutOfDeviceMemory(t *testing.T) {
	withServer(t, beside(newFakeGPU(device.ErrOutOfMemory)), func(t *testing.T, r *rig) {
		x := ramp(1, 1<<20)
		expectDevice(t, expectDouble(t, r.sdk, x, x), "cpu")
		if _, err := r.sdk.Add(t.Context(), x, x, client.On(client.CUDA)); !errors.Is(err, client.ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
		r.expectMetric(1, "linalgd_device_fallbacks_total", "cuda:0")
		r.expectMetric(1, "linalgd_device_healthy", "cuda:0")
	})
}

func TestALostDevice(t *testing.T) {
	gpu := newFakeGPU(device.ErrLost)
	withServer(t, beside(gpu), func(t *testing.T, r *rig) {
		x := ramp(1, 1<<20)
		if r.reserved(); r.probe("/healthz") != http.StatusOK || r.probe("/readyz") != http.StatusOK {
			t.Error("unhealthy before the fault")
		}
		for range 2 {
			expectDevice(t, expectDouble(t, r.sdk, x, x), "cpu")
		}
		if _, err := r.sdk.Add(t.Context(), x, x, client.On(client.CUDA)); !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("got %v, want ErrUnavailable", err)
		}
		r.expectMetric(0, "linalgd_device_healthy", "cuda:0")
		if r.probe("/healthz") == http.StatusOK || r.probe("/readyz") == http.StatusOK || gpu.runs.Load() != 1 {
			t.Errorf("a probe still passes, or the device ran again (%d runs)", gpu.runs.Load())
		}
	})
}

func TestAnotherFaultFailsOnlyItsCall(t *testing.T) {
	withServer(t, beside(newFakeGPU(errors.New("kernel panic"))), func(t *testing.T, r *rig) {
		x := ramp(1, 10)
		if _, err := r.sdk.Add(t.Context(), x, x, client.On(client.CUDA)); !errors.Is(err, client.ErrInternal) {
			t.Errorf("got %v, want ErrInternal", err)
		}
		expectDouble(t, r.sdk, x, x)
		r.expectMetric(1, "linalgd_rejected_total", "internal")
	})
}
