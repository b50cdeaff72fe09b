//go:build cuda

package cuda

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// work leaves out of a trace how things were done, and keeps what was done.
func work(counts map[string]int) map[string]int {
	delete(counts, "urgent")
	delete(counts, "sleep")
	return counts
}

func TestSmallCallsShareEverything(t *testing.T) {
	g, count := openTraced(t)
	var batch []*device.Call
	for i := range 20 { // products that agree, between other calls
		batch = append(batch, sum(t, 11+2*i, 0), single(t, op.AddMM{Alpha: 1}, ramp(1, 2, i), ramp(2, 1, 1)))
	}
	runAll(g, batch...) // fills the pool
	var m *meter
	got := work(count(func() { m = runAll(g, batch...) }))
	if want := map[string]int{"upload": 1, "interpret_4": 20, "gemm_batch": 1, "download": 1, "wait": 1}; !maps.Equal(got, want) {
		t.Errorf("the driver's calls were %v, want %v", got, want)
	}
	if n := m.kernels.Load(); n != 21 {
		t.Errorf("%d kernels were reported, want 21", n)
	}
	for i := range 20 {
		checkSum(t, batch[2*i])
		if got, want := raw.As[float32](batch[2*i+1].Outputs[0])[0], float32(i+2*(i+1)); got != want {
			t.Errorf("product %d is %g, want %g", i, got, want)
		}
	}
}

func TestAChainStaysOnTheDevice(t *testing.T) {
	g, count := openTraced(t)
	call := chainOf(t, []op.Op{op.Add.Map(), op.IndexReduce{Kind: op.Max}}, ramp(1, 9, -9), ramp(1, 9, 0))
	solve(t, g, call)
	got := work(count(func() { solve(t, g, call) }))
	if want := map[string]int{"upload": 1, "interpret_4": 1, "pick_float32": 1, "download": 1, "wait": 1}; !maps.Equal(got, want) {
		t.Errorf("the driver's calls were %v, want %v", got, want)
	}
}

// onEveryLane runs a call on each lane at once, and checks each sum.
func onEveryLane(t *testing.T, g *gpu, newCall func(lane int) *device.Call) *meter {
	var running sync.WaitGroup
	m := new(meter)
	for lane := range lanes {
		call := newCall(lane)
		running.Go(func() {
			g.Run([]*device.Call{call}, m)
			checkSum(t, call)
		})
	}
	running.Wait()
	return m
}

func TestRacingLanesUploadAResidentOnce(t *testing.T) {
	const n = 1 << 20
	m := onEveryLane(t, openGPU(t, Config{}), func(int) *device.Call { return sum(t, n, 7) })
	if got, want := m.toDevice.Load(), int64(4*n*(1+lanes)); got != want {
		t.Errorf("%d bytes were uploaded, want %d", got, want)
	}
}

const mebi = 1 << 20 / 4 // float32 elements

func TestResidentsAreEvictedOldestFirst(t *testing.T) {
	g := openGPU(t, Config{MemoryLimit: 5 << 20}) // a call takes 2 MiB, which leaves room for three
	for _, resident := range []uint64{1, 2, 3, 1, 4} {
		call := sum(t, mebi, resident)
		runAll(g, call)
		checkSum(t, call)
	}
	held := []bool{g.Holds(1), g.Holds(2), g.Holds(3), g.Holds(4)}
	if want := []bool{true, false, true, true}; !slices.Equal(held, want) {
		t.Errorf("residents 1 to 4 are held: %v, want %v", held, want)
	}
	if used := g.MemoryInUse(); used != 3<<20 {
		t.Errorf("%d bytes are in use, want 3 MiB", used)
	}
}

func TestACallThatCannotFitFailsAlone(t *testing.T) {
	g := openGPU(t, Config{MemoryLimit: 4 << 20})
	before, huge, after := sum(t, 100, 1), sum(t, 2*mebi, 0), sum(t, 100, 0)
	solve(t, g, before)
	runAll(g, before, huge, after)
	checkSum(t, before)
	checkSum(t, after)
	if !errors.Is(huge.Err, device.ErrOutOfMemory) || !g.Holds(1) {
		t.Errorf("the error is %v and the resident is held: %t; want out of memory, with nothing evicted", huge.Err, g.Holds(1))
	}
}

func TestCallsThatFitOneAtATimeTakeTurns(t *testing.T) {
	g := openGPU(t, Config{MemoryLimit: 4 << 20})
	onEveryLane(t, g, func(lane int) *device.Call { return sum(t, mebi, uint64(lane)) })
	batch := []*device.Call{sum(t, mebi, 0), sum(t, mebi, 0)}
	runAll(g, batch...)
	checkSum(t, batch[0])
	checkSum(t, batch[1])
}

func TestMemoryThatAnotherProcessTook(t *testing.T) {
	withDriver(t, "TESTGPU_MEMORY", "8388608")
	g := openGPU(t, Config{})
	g.setLimit(64 << 20)
	solve(t, g, sum(t, 2*mebi, 1))
	evicting, huge := sum(t, 2*mebi+4096, 0), sum(t, 3*mebi, 0)
	runAll(g, huge, evicting)
	checkSum(t, evicting)
	if !errors.Is(huge.Err, device.ErrOutOfMemory) {
		t.Errorf("the error is %v, want out of memory", huge.Err)
	}
}

func TestAFusedProductNeedsOnlyTiles(t *testing.T) {
	const points, centres = 3000, 1000 // 12 MB of scores
	g := openGPU(t, Config{MemoryLimit: 2 << 20})
	steps := []op.Op{op.AddMM{Alpha: 1}, op.IndexReduce{Kind: op.Max, Axes: []int{1}}}
	best := raw.As[int64](solve(t, g, chainOf(t, steps, ramp(points, 1, -1500), ramp(1, centres, 0))))
	if want := append(make([]int64, 1501), slices.Repeat([]int64{centres - 1}, 1499)...); !slices.Equal(best, want) {
		t.Error("the chosen centres are wrong")
	}
}
