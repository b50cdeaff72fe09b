//go:build cuda

package cuda

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/backend/cuda/internal/memory"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
)

const (
	lanes = 8
	// sliceTime is about how long a cancelled product goes on.
	sliceTime = 50 * time.Millisecond
	// launchTime is the least that a kernel takes.
	launchTime = 3 * time.Microsecond
	// largestTile holds 64 queries against 500,000 rows of float32.
	largestTile = 128 << 20
	// mostHeadroom is left free by default, for the code that cuBLAS loads as it needs it.
	mostHeadroom = 2 << 30
)

// gpu is a device.Keeper.
type gpu struct {
	driver *driver.GPU
	blas   *driver.BLAS
	module *driver.Module
	info   device.Info
	card   kernels.Card
	pool   *memory.Pool // of info.Memory bytes

	// sharing has a unit for each lane. A lane that is short of memory takes them
	// all for a moment, when it has the whole pool to itself.
	sharing *semaphore.Weighted
	waiting atomic.Int32 // lanes in await
	idle    chan *lane
	close   func() error

	defects
	// separate gives each slot an allocation of its own, so that tests see an overrun.
	separate bool
}

// lost is set by the first sticky error, after which no GPU works in this process.
var lost atomic.Pointer[error]

func count() (int, error) { return driver.Count() }

func open(ordinal int, config Config) (backend.Device, error) {
	return openChecked(ordinal, config, everyKnownAnswer())
}

func openChecked(ordinal int, config Config, answers []knownAnswer) (backend.Device, error) {
	if config.MemoryLimit < 0 {
		return nil, fmt.Errorf("the GPU memory limit is %d, and must not be negative", config.MemoryLimit)
	}
	card, err := driver.Open(ordinal)
	if err != nil {
		return nil, err
	}
	g := &gpu{driver: card, info: describe(ordinal, card), sharing: semaphore.NewWeighted(lanes), idle: make(chan *lane, lanes)}
	g.card = kernels.Card{Processors: card.Processors, Ampere: card.Major >= 8, DoubleRatio: card.DoubleRatio, SliceFlops: g.info.FlopRate * sliceTime.Seconds()}
	g.setLimit(card.Memory)
	g.close = sync.OnceValue(g.stop)
	if err := card.Do(func() error { return g.start(config, answers) }); err != nil {
		return nil, fmt.Errorf("%s: %w", card.Name, errors.Join(err, g.Close()))
	}
	return g, nil
}

func describe(ordinal int, card *driver.GPU) device.Info {
	const reachable = 0.8 // of a data sheet's rate
	flopsPerCycle := 256.0
	if card.Major < 8 || card.Major == 8 && card.Minor == 0 {
		flopsPerCycle = 128
	}
	return device.Info{
		Name: fmt.Sprintf("cuda:%d", ordinal), Kind: device.CUDA, Model: card.Name, Lanes: lanes,
		Overhead: 50 * time.Microsecond,
		FlopRate: reachable * flopsPerCycle * float64(card.Processors) * card.Clock,
		ByteRate: reachable * card.ByteRate,
		LinkRate: 12e9, // sixteen lanes of PCIe 3
	}
}

func (g *gpu) setLimit(limit int) {
	g.info.Memory, g.pool = limit, memory.New(g.driver, limit)
	g.card.TileBytes = min(limit/(4*lanes), largestTile)
}

func (g *gpu) start(config Config, answers []knownAnswer) (err error) {
	if g.driver.Major < 7 {
		return fmt.Errorf("its compute capability is %d.%d, and 7.0 or later is needed", g.driver.Major, g.driver.Minor)
	}
	if g.blas, err = g.driver.LoadBLAS(config.CuBLAS); err != nil {
		return err
	}
	g.avoidBLASDefects()
	if g.module, err = driver.LoadModule(kernels.PTX, kernels.Names()); err != nil {
		return err
	}
	for range lanes {
		l, err := newLane(g)
		if err != nil {
			return err
		}
		g.idle <- l
	}
	if err := g.checkKnownAnswers(answers); err != nil {
		return err
	}
	// Only now have the driver and cuBLAS taken their own share.
	if err := g.pool.Empty(); err != nil {
		return err
	}
	free, err := g.driver.Available()
	limit := free - min(free/8, mostHeadroom)
	if config.MemoryLimit > 0 {
		limit = min(limit, config.MemoryLimit)
	}
	g.setLimit(limit)
	return err
}

func (g *gpu) stop() error {
	err := errors.Join(g.driver.Do(func() (err error) {
		if g.module == nil {
			return nil
		}
		for len(g.idle) > 0 {
			err = errors.Join(err, (<-g.idle).close())
		}
		return errors.Join(err, g.pool.Empty(), g.module.Close())
	}), g.driver.Close())
	if lost.Load() != nil { // every call into the driver repeats the error that Run has reported
		return nil
	}
	return err
}

func (g *gpu) Info() device.Info          { return g.info }
func (g *gpu) Close() error               { return g.close() }
func (g *gpu) Holds(resident uint64) bool { return g.pool.Holds(resident) }
func (g *gpu) Forget(resident uint64)     { g.pool.Forget(resident) }
func (g *gpu) MemoryInUse() int           { return g.pool.InUse() }

func (g *gpu) Scratch(p *compile.Program) (int, error) {
	if err := g.card.Check(p); err != nil {
		return 0, err
	}
	return scratchBytes(p), g.checkDefects(p)
}

// seconds estimates how long work takes. Its flops are in units of float32's.
func (g *gpu) seconds(cost op.Cost) float64 {
	return max(cost.Flops/g.info.FlopRate, cost.Bytes/g.info.ByteRate, launchTime.Seconds())
}

// Run works on its caller's thread. Waking another, and being woken by it, takes
// longer than a small batch does.
func (g *gpu) Run(calls []*device.Call, report device.Reporter) {
	l := <-g.idle
	defer func() { g.idle <- l }()
	err := g.driver.Do(func() error {
		l.run(calls, report)
		return nil
	})
	for _, call := range calls {
		if err != nil {
			call.Err = g.lose(err)
		}
		restart(call)
	}
}

// await takes units of a semaphore that lanes share. If it has to wait, loops pause.
func (g *gpu) await(ctx context.Context, shared *semaphore.Weighted, units int64) error {
	if shared.TryAcquire(units) {
		return nil
	}
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	return shared.Acquire(ctx, units)
}

// lose records a sticky error, and returns the error that says so.
func (g *gpu) lose(cause error) error {
	err := fmt.Errorf("%w: %s: %s", device.ErrLost, g.info.Name, cause.Error())
	lost.CompareAndSwap(nil, &err)
	return err
}
