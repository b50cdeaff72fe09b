//go:build cuda

package cuda

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
)

// lane runs one batch at a time on its own stream, which is idle between flights.
type lane struct {
	gpu *gpu
	*driver.Stream
	staging [2]stage
	clocks  []driver.Event // around the steps of a flight

	// For Pace.
	pacing  context.Context // of the call whose steps are being added
	backlog float64         // estimated seconds of work since the last mark
	marks   [2]driver.Event
	marked  int // times in this flight
}

func newLane(g *gpu) (*lane, error) {
	stream, err := driver.NewStream(g.module, g.blas)
	if err != nil {
		return nil, err
	}
	l := &lane{gpu: g, Stream: stream}
	for i := range 2 {
		var errs [3]error
		l.staging[i].memory, errs[0] = driver.NewPinned(stageBytes)
		l.staging[i].copied, errs[1] = l.NewEvent(driver.Spinning)
		l.marks[i], errs[2] = l.NewEvent(driver.Sleeping)
		if err := errors.Join(errs[:]...); err != nil {
			return nil, errors.Join(err, l.close())
		}
	}
	return l, nil
}

func (l *lane) close() (err error) {
	for _, s := range l.staging {
		if s.memory != nil {
			err = errors.Join(err, s.memory.Free())
		}
	}
	return errors.Join(err, l.Close())
}

// flightBytes bounds the device memory of calls that run as one flight. Above
// it, a call's own copies take far longer than what sharing would save.
const flightBytes = 8 << 20

func (l *lane) run(calls []*device.Call, report device.Reporter) {
	jobs := make([]*job, 0, len(calls))
	for _, call := range calls {
		call.Compute = 0
		call.Err = l.guard(func() error {
			j, err := l.gpu.plan(call)
			if err == nil {
				jobs = append(jobs, j)
			}
			return err
		})
	}
	for jobs = gatherProducts(jobs); len(jobs) > 0; {
		n, size := 1, jobs[0].bytes()
		for ; n < len(jobs) && size+jobs[n].bytes() <= flightBytes; n++ {
			size += jobs[n].bytes()
		}
		l.complete(jobs[:n], report)
		jobs = jobs[n:]
	}
}

// complete runs jobs together. If that fails, for whatever reason, each runs
// alone and gets its own answer: operations are pure.
func (l *lane) complete(jobs []*job, report device.Reporter) {
	err := l.guard(func() error { return l.fly(jobs, report) })
	if len(jobs) == 1 {
		jobs[0].Err = err
	} else if err != nil {
		for i := range jobs {
			l.complete(jobs[i:i+1], report)
		}
	}
}

// guard calls f unless the device is lost, turns a panic into an error, and
// finds out whether an error was fatal.
func (l *lane) guard(f func() error) (err error) {
	if lost := l.gpu.lost.Load(); lost != nil {
		return *lost
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		// The errors that spoil a context are those that an idle stream repeats.
		if err != nil && l.Finish() != nil && l.Finish() != nil {
			err = l.gpu.lose(err)
		}
	}()
	return f()
}

// markTime is the work between looks at a call's context. Waking from a wait
// this long costs about a hundredth of it.
const markTime = 5 * time.Millisecond

// Pace implements kernels.Queue. It keeps the host at most two marks ahead of
// the GPU, which then never idles, and has little left to do once a call is cancelled.
func (l *lane) Pace(cost op.Cost) error {
	l.backlog += max(cost.Flops/l.gpu.info.FlopRate, cost.Bytes/l.gpu.info.ByteRate)
	if l.backlog >= markTime.Seconds() {
		l.Record(l.marks[l.marked%2])
		l.backlog, l.marked = 0, l.marked+1
		if l.marked > 1 {
			if err := l.Await(l.marks[l.marked%2]); err != nil {
				return err
			}
		}
	}
	if err := l.Err(); err != nil {
		return err
	}
	return l.pacing.Err()
}

// rest sleeps through long work, where the waits that follow would spin.
func (l *lane) rest() error {
	if l.marked == 0 {
		return nil
	}
	return l.Await(l.marks[(l.marked-1)%2])
}
