//go:build cuda

package cuda

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

var separate = flag.Bool("separate", false, "give each slot an allocation of its own, so that compute-sanitizer sees overruns")

// openGPU leaves out the known answers, which TestEveryGPUOpens checks.
func openGPU(t testing.TB, config Config) *gpu {
	t.Helper()
	d, err := openChecked(0, config, nil)
	if err != nil {
		t.Fatal(err)
	}
	g := d.(*gpu)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	g.separate = *separate
	return g
}

const testDriver = "TEST DRIVER"

func onTestDriver(g *gpu) bool { return strings.HasPrefix(g.info.Model, testDriver) }

// withDriver sets the test driver's variables, given in pairs, or skips the test on a real GPU.
func withDriver(t *testing.T, settings ...string) {
	t.Helper()
	card, err := driver.Open(0)
	if err == nil {
		err = card.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(card.Name, testDriver) {
		t.Skip("needs the test driver")
	}
	t.Cleanup(func() { lost.Store(nil) }) // the test driver recovers when its last device closes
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
	call := single(t, op.Add.Map(), ramp(1, n, int(resident)), ramp(1, n, n))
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

// block is a device.Owner that is pinned when a copy first asks.
type block struct {
	data  []byte
	once  sync.Once
	unpin func() error
}

func (b *block) Pin(_ int, pin func([]byte) (func() error, error)) bool {
	b.once.Do(func() { b.unpin, _ = pin(b.data) })
	return b.unpin != nil
}

// pinnable moves a call's inputs and output to blocks of mapped memory.
func pinnable(t testing.TB, call *device.Call) (release func()) {
	var blocks []*block
	move := func(data []byte) ([]byte, device.Owner) {
		mapped, err := unix.Mmap(-1, 0, len(data), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			t.Fatal(err)
		}
		copy(mapped, data)
		blocks = append(blocks, &block{data: mapped})
		return mapped, blocks[len(blocks)-1]
	}
	for i := range call.Inputs {
		call.Inputs[i].Data, call.Inputs[i].Owner = move(call.Inputs[i].Data)
	}
	call.Outputs[0], call.Owner = move(call.Outputs[0])
	return func() {
		for _, b := range blocks {
			if b.unpin != nil {
				if err := b.unpin(); err != nil {
					t.Error(err)
				}
			}
			if err := unix.Munmap(b.data); err != nil {
				t.Error(err)
			}
		}
	}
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
