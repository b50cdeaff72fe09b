package server

import (
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/scheduler"
	"github.com/linalgd/linalgd/server/internal/stack"
)

// compute runs the call, and runs it again on the CPU if a GPU lets it down.
func (c *call) compute() error {
	c.part = stack.Of(&c.work)
	for {
		if err := c.submit(); err != nil {
			return err
		}
		w := c.server.workers[c.outcome.Device]
		if bad, ok := errors.AsType[*op.IndexError](c.work.Err); ok {
			return invalid(c.chain.StepError(bad.Step, bad))
		}
		reason := wire.DeviceFault
		if errors.Is(c.work.Err, device.ErrOutOfMemory) {
			reason = wire.DeviceMemory
		} else if !errors.Is(c.work.Err, device.ErrLost) {
			return c.work.Err
		}
		// Never another GPU: the call may be what broke this one.
		for i, other := range c.server.workers {
			c.eligible[i] = c.eligible[i] && other != w && other.info.Kind == device.CPU
		}
		if !slices.Contains(c.eligible, true) {
			return wire.Errorf(reason, "%s: %v", w.info.Name, c.work.Err)
		}
		w.metrics.fallbacks.Inc()
		c.work.Err, c.work.Compute, c.work.Rounds = nil, 0, 0 // a loop starts again
	}
}

// submit has the scheduler run the call, again each time that a loop pauses.
func (c *call) submit() (err error) {
	for {
		queued, computed := time.Now(), c.work.Compute
		c.enter(phaseQueue, queued)
		c.work.Compute, c.work.Paused = 0, false
		c.outcome, err = c.server.scheduler.Submit(c.ctx, c.task())
		if c.work.Compute += computed; err != nil {
			return err
		}
		c.enter(phaseCompute, queued.Add(c.outcome.Waited))
		c.server.workers[c.outcome.Device].metrics.queueWait.Observe(c.outcome.Waited.Seconds())
		if !c.work.Paused || c.work.Err != nil {
			return nil
		}
	}
}

// A loop that others wait for pauses once it has run for as long as it was expected
// to, within these bounds. Resuming may cost a GPU a copy of the loop's state.
const (
	minTimeSlice = time.Millisecond
	maxTimeSlice = 100 * time.Millisecond
)

func (c *call) pauseWhen(contended func() bool, estimates []time.Duration) {
	slice := maxTimeSlice
	for _, estimate := range estimates {
		if estimate != scheduler.Never {
			slice = min(slice, max(estimate, minTimeSlice))
		}
	}
	start := time.Now()
	c.work.Preempt = func() bool { return contended() && time.Since(start) >= slice }
}

// roundsLeft returns the most rounds that the call may still run, or 0 if it has no loop.
func (c *call) roundsLeft() int {
	if c.program.Loop == nil {
		return 0
	}
	return c.program.Loop.Rounds - c.work.Rounds
}

// stoppedEarly reports whether the last run did less than was estimated.
func (c *call) stoppedEarly() bool { return c.work.Err != nil || c.roundsLeft() > 0 }

var classSeed = maphash.MakeSeed()

// cost returns the call's work, and a number that calls with like steps share.
func (c *call) cost() (cost op.Cost, class uint64) {
	for i, step := range c.program.Steps {
		dtype, own := step.Args[0].DType, c.program.Cost(step)
		if loop := c.program.Loop; loop != nil && i >= loop.Start {
			own.Flops, own.Bytes = own.Flops*float64(c.roundsLeft()), own.Bytes*float64(c.roundsLeft())
		}
		// A device's rate is for float32, and halves with each doubling of the width.
		cost.Flops += own.Flops * max(float64(dtype.Size())/4, 1)
		cost.Bytes += own.Bytes
		class = 31*class + maphash.String(classSeed, step.Op.Name()) + uint64(dtype)<<8
	}
	return cost, class
}

func (c *call) task() scheduler.Task[*call] {
	cost, class := c.cost()
	task := scheduler.Task[*call]{Payload: c, Class: class, Estimates: make([]time.Duration, len(c.eligible))}
	task.Tenant, task.Weight = c.flow()
	for i, w := range c.server.workers {
		if task.Estimates[i] = scheduler.Never; c.eligible[i] {
			task.Estimates[i] = c.estimate(w, cost)
		}
	}
	if estimates := task.Estimates; c.program.Loop != nil {
		task.Starting = func(contended func() bool) { c.pauseWhen(contended, estimates) }
	}
	if c.part != nil {
		task.Key, task.Share = c.part.Key, c.part.Share()
		// A stack reads the resident operands once, and does every caller's arithmetic.
		task.Own = make([]time.Duration, len(c.eligible))
		for i, w := range c.server.workers {
			task.Own[i] = c.estimate(w, op.Cost{Flops: cost.Flops}) - w.info.Overhead
		}
	}
	return task
}

// maxEstimate keeps sums of estimates from overflowing.
const maxEstimate = 24 * time.Hour

// estimate returns how long the call would take alone on a worker.
func (c *call) estimate(w *worker, cost op.Cost) time.Duration {
	estimate := w.computeTime(cost) + duration(float64(c.roundsLeft())*w.info.Overhead.Seconds())
	if keeper, ok := w.device.(device.Keeper); ok {
		estimate += duration(c.bytesToMove(keeper) / w.info.LinkRate)
	}
	return estimate
}

// computeTime returns how long work would take with its operands in place.
func (w *worker) computeTime(cost op.Cost) time.Duration {
	return w.info.Overhead + duration(max(cost.Flops/w.info.FlopRate, cost.Bytes/w.info.ByteRate))
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, maxEstimate.Seconds()) * float64(time.Second))
}

func (c *call) bytesToMove(keeper device.Keeper) (bytes float64) {
	for _, out := range c.work.Outputs {
		bytes += float64(len(out))
	}
	for i := range c.inputs {
		switch in := &c.inputs[i]; {
		case in.entry == nil:
			bytes += float64(in.value.Bytes())
		case !keeper.Holds(in.entry.ID):
			// The copy serves later calls too. Spreading it over the uses so far
			// moves a tensor to the GPU once it has proved popular.
			bytes += float64(in.value.Bytes()) / float64(in.entry.Uses.Load())
		}
	}
	return bytes
}
