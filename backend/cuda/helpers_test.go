//go:build cuda

package cuda

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/pool"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

func openGPU(t testing.TB, config Config) *gpu {
	t.Helper()
	d, err := Open(0, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	return d.(*gpu)
}

func onTestDriver(g *gpu) bool { return strings.HasPrefix(g.info.Model, "TEST DRIVER") }

// withDriver sets the test driver's variables, given in pairs, or skips the test on a real GPU.
func withDriver(t *testing.T, settings ...string) {
	t.Helper()
	g := openGPU(t, Config{})
	if !onTestDriver(g) {
		t.Skip("needs the test driver")
	}
	if err := g.Close(); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(settings); i += 2 {
		t.Setenv(settings[i], settings[i+1])
	}
}

// openTraced also returns a function that counts the driver's calls during f, by kind.
func openTraced(t *testing.T, settings ...string) (*gpu, func(f func()) map[string]int) {
	path := filepath.Join(t.TempDir(), "trace")
	withDriver(t, append(settings, "TESTGPU_TRACE", path)...)
	return openGPU(t, Config{}), func(f func()) map[string]int {
		if err := os.Truncate(path, 0); err != nil {
			t.Fatal(err)
		}
		f()
		lines, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		counts := map[string]int{}
		for line := range strings.FieldsSeq(string(lines)) {
			counts[line]++
		}
		return counts
	}
}

func matrix(rows int, values []float32) op.Value {
	return op.Value{Spec: op.Spec{DType: tensor.Float32, Shape: tensor.Shape{rows, len(values) / rows}}, Data: raw.Bytes(values)}
}

// ramp returns first, first+1 and so on.
func ramp(rows, columns, first int) op.Value {
	values := make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(first + i)
	}
	return matrix(rows, values)
}

// chainOf is a call of steps that each follow the one before. The first takes the operands.
func chainOf(t testing.TB, steps []op.Op, operands ...op.Value) *device.Call {
	t.Helper()
	call, err := newCall(steps, operands)
	if err != nil {
		t.Fatal(err)
	}
	return call
}

func single(t testing.TB, o op.Op, operands ...op.Value) *device.Call {
	t.Helper()
	return chainOf(t, []op.Op{o}, operands...)
}

// sum is a call that adds two vectors of n float32. If resident is not 0, it names the first.
func sum(t testing.TB, n int, resident uint64) *device.Call {
	call := single(t, op.Add{}, ramp(1, n, int(resident)), ramp(1, n, n))
	call.Inputs[0].Resident = resident
	return call
}

func checkSum(t testing.TB, call *device.Call) {
	t.Helper()
	if call.Err != nil {
		t.Error(call.Err)
		return
	}
	a, b := raw.As[float32](call.Inputs[0].Data), raw.As[float32](call.Inputs[1].Data)
	for i, got := range raw.As[float32](call.Outputs[0]) {
		if got != a[i]+b[i] {
			t.Errorf("element %d is %g, want %g", i, got, a[i]+b[i])
			return
		}
	}
}

// pooled moves a call's inputs and output to buffers of a pool, as the server's are.
func pooled(t testing.TB, p *pool.Pool, call *device.Call) (release func()) {
	var buffers []*pool.Buffer
	move := func(data []byte) ([]byte, device.Owner) {
		b, err := p.Get(len(data))
		if err != nil {
			t.Fatal(err)
		}
		copy(b.Data, data)
		buffers = append(buffers, b)
		return b.Data, b
	}
	for i := range call.Inputs {
		call.Inputs[i].Data, call.Inputs[i].Owner = move(call.Inputs[i].Data)
	}
	call.Outputs[0], call.Owner = move(call.Outputs[0])
	return func() {
		for _, b := range buffers {
			p.Put(b)
		}
	}
}

func newPool(t testing.TB) *pool.Pool {
	p := pool.New(func() int { return math.MaxInt })
	t.Cleanup(p.Close)
	return p
}

// meter is a device.Reporter.
type meter struct{ kernels, toDevice atomic.Int64 }

func (m *meter) Kernel(string, tensor.DType, time.Duration) { m.kernels.Add(1) }
func (m *meter) Copied(toDevice, _ int)                     { m.toDevice.Add(int64(toDevice)) }

func runAll(g *gpu, calls ...*device.Call) *meter {
	m := new(meter)
	g.Run(calls, m)
	return m
}

func solve(t testing.TB, g *gpu, call *device.Call) []byte {
	t.Helper()
	if runAll(g, call); call.Err != nil {
		t.Fatal(call.Err)
	}
	return call.Outputs[0]
}
