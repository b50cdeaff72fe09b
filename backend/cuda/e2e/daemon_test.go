//go:build cuda

// Package e2e tests the CUDA daemon as a process, on the test driver, through the SDK.
package e2e

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
)

const (
	onGPU = `device="cuda:0"`
	// fastGPU makes the scheduler expect the GPU to win any sizeable product.
	fastGPU = "TESTGPU_CLOCK_KHZ=2000000000"
	// largeSide makes a product that such a GPU wins, copies included, when the CPU has one thread.
	largeSide = 768
)

func config(t *testing.T, flags string, env ...string) daemontest.Config {
	binary := os.Getenv("LINALGD_CUDA_BINARY")
	if binary == "" {
		t.Skip("run make test-cuda")
	}
	return daemontest.Config{Binary: binary, Flags: strings.Fields(flags), Env: append(env, "GOMAXPROCS=1")}
}

func start(t *testing.T, flags string, env ...string) (*daemontest.Daemon, *client.Client) {
	d := daemontest.Start(t, config(t, flags, env...))
	return d, daemontest.Connect(t, client.New, d.Address, client.WithAttempts(1))
}

// withoutDriver hides whatever driver the host has behind an empty file.
func withoutDriver(t *testing.T) string {
	folder := t.TempDir()
	daemontest.WriteFile(t, filepath.Join(folder, "libcuda.so.1"), nil)
	return "LD_LIBRARY_PATH=" + folder
}

func filled(t *testing.T, value float32, shape ...int) *tensor.Dense {
	d, err := tensor.New(slices.Repeat([]float32{value}, tensor.Shape(shape).Count()), shape...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// multiply checks a product of n×n matrices, and returns the device that computed it.
func multiply(t *testing.T, c *client.Client, n int, on client.Device) (string, error) {
	t.Helper()
	var stats client.Stats
	got, err := c.AddMM(t.Context(), filled(t, 2, n, n), filled(t, 3, n, n), client.On(on), client.WithStats(&stats))
	if err == nil && !slices.Equal(got.Bytes(), filled(t, float32(6*n), n, n).Bytes()) {
		t.Errorf("the product on %s is wrong", stats.Device)
	}
	return stats.Device, err
}

func expectProduct(t *testing.T, c *client.Client, n int, on client.Device, want string) {
	t.Helper()
	if device, err := multiply(t, c, n, on); err != nil || device != want {
		t.Fatalf("a product of side %d for %s ran on %q, want %s: %v", n, on, device, want, err)
	}
}

func expectMetric(t *testing.T, d *daemontest.Daemon, want float64, name string, labels ...string) {
	t.Helper()
	if got := d.Metric(name, labels...); got != want {
		t.Errorf("%s%v is %v, want %v", name, labels, got, want)
	}
}

func TestServesOnTheGPU(t *testing.T) {
	d, c := start(t, "")
	expectProduct(t, c, 30, client.CUDA, "cuda:0")
	expectMetric(t, d, 1, "linalgd_kernel_duration_seconds_count", onGPU, `op="addmm"`, `dtype="float32"`)
	expectMetric(t, d, 1, "linalgd_device_healthy", onGPU)
	if status := d.Stop(); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
}

func TestWithoutAGPU(t *testing.T) {
	for reason, env := range map[string]string{
		"the NVIDIA driver did not load": withoutDriver(t),
		"no CUDA-capable device":         "TESTGPU_DEVICES=0",
		"cuBLAS did not load":            "LINALGD_CUBLAS=/nowhere/libcublas.so",
	} {
		t.Run(reason, func(t *testing.T) {
			d, c := start(t, "", env)
			d.AwaitLog(reason)
			expectProduct(t, c, 30, client.Auto, "cpu")
			if _, err := multiply(t, c, 30, client.CUDA); !errors.Is(err, client.ErrNoDevice) {
				t.Errorf("insisting on CUDA gives %v", err)
			}
			insisting := daemontest.Launch(t, config(t, "--devices cuda", env))
			if status := insisting.Wait(); status != 1 || !strings.Contains(insisting.Log(), reason) {
				t.Errorf("--devices cuda exits %d, want 1 with the reason", status)
			}
		})
	}
}

func TestTheWorkOfAWrongKernelGoesToTheCPU(t *testing.T) {
	d, c := start(t, "", fastGPU, "TESTGPU_WRONG=gemm")
	d.AwaitLog("known-answer check of addmm")
	expectProduct(t, c, largeSide, client.Auto, "cpu")
	if _, err := multiply(t, c, 30, client.CUDA); !errors.Is(err, client.ErrNoDevice) {
		t.Errorf("insisting on CUDA gives %v", err)
	}
	if _, err := c.Add(t.Context(), filled(t, 1, 8), filled(t, 2, 8), client.On(client.CUDA)); err != nil {
		t.Errorf("an Add on CUDA gives %v", err)
	}
}

func TestTwoGPUs(t *testing.T) {
	d, c := start(t, "--devices cuda", "TESTGPU_DEVICES=2")
	daemontest.Eventually(t, "both GPUs to work", func() bool {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				if _, err := multiply(t, c, 100, client.Auto); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		const kernels = "linalgd_kernel_duration_seconds_count"
		return d.Metric(kernels, onGPU) > 0 && d.Metric(kernels, `device="cuda:1"`) > 0
	})

	_, second := start(t, "--devices cuda:1", "TESTGPU_DEVICES=2")
	expectProduct(t, second, 30, client.Auto, "cuda:1")
}

func TestPlacement(t *testing.T) {
	_, c := start(t, "", fastGPU)
	var stats client.Stats
	if _, err := c.Add(t.Context(), filled(t, 1, 8), filled(t, 2, 8), client.WithStats(&stats)); err != nil || stats.Device != "cpu" {
		t.Errorf("a tiny Add ran on %q: %v", stats.Device, err)
	}
	expectProduct(t, c, largeSide, client.Auto, "cuda:0")

	integers, _ := tensor.New([]int32{1, 2}, 2)
	if _, err := c.Add(t.Context(), integers, integers, client.On(client.CUDA)); err != nil {
		t.Errorf("insisting on CUDA for int32 gives %v", err)
	}
}

func TestAResidentIsCopiedOnce(t *testing.T) {
	const rows, width, calls = 3000, 16, 5
	d, c := start(t, "")
	embeddings := filled(t, 1, rows, width)
	values, _ := tensor.Values[float32](embeddings)
	values[2500*width] = 2
	var search client.Chain
	best := search.IndexReduce(search.AddMM(filled(t, 1, 1, width), client.Resident(embeddings).T()), client.Max, client.Axes(1), client.Top(3))
	for range calls {
		results, err := c.Run(t.Context(), &search, best, client.On(client.CUDA))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := tensor.Values[int64](results[0].Dense); !slices.Equal(got, []int64{2500, 0, 1}) {
			t.Errorf("the best rows are %v", got)
		}
	}
	expectMetric(t, d, 4*width*(rows+calls), "linalgd_device_copied_bytes_total", onGPU, `direction="to_device"`)
}

func TestOutOfGPUMemory(t *testing.T) {
	d, c := start(t, "", fastGPU, "TESTGPU_MEMORY=4000000")
	expectProduct(t, c, largeSide, client.Auto, "cpu")
	expectMetric(t, d, 1, "linalgd_device_fallbacks_total", onGPU)
	if _, err := multiply(t, c, largeSide, client.CUDA); !errors.Is(err, client.ErrTooLarge) {
		t.Errorf("insisting on CUDA gives %v", err)
	}
	expectProduct(t, c, 30, client.CUDA, "cuda:0")
	expectMetric(t, d, 1, "linalgd_device_healthy", onGPU)
}

func TestAStickyError(t *testing.T) {
	fault := filepath.Join(t.TempDir(), "fault")
	d, c := start(t, "", fastGPU, "TESTGPU_FAIL_FILE="+fault, "TESTGPU_DEVICES=2")
	expectHealth := func(status int, healthy float64) {
		t.Helper()
		if got, _ := d.Get("/healthz"); got != status {
			t.Errorf("/healthz is %d, want %d", got, status)
		}
		expectMetric(t, d, healthy, "linalgd_device_healthy", onGPU)
		expectMetric(t, d, healthy, "linalgd_device_healthy", `device="cuda:1"`)
	}
	expectHealth(http.StatusOK, 1)
	daemontest.WriteFile(t, fault, nil)
	expectProduct(t, c, largeSide, client.Auto, "cpu")
	expectMetric(t, d, 1, "linalgd_device_fallbacks_total")
	expectHealth(http.StatusServiceUnavailable, 0)
	if status := d.Stop(); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
}
