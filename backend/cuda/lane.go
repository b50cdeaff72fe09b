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

// lane runs one batch at a time on its own stream, which is idle between submissions.
type lane struct {
	gpu *gpu
	*driver.Stream
	staging    [2]stage
	timestamps []driver.Event // around the steps of a submission

	// For Pace.
	pacing          context.Context // of the call whose steps are being added
	backlog         float64         // estimated seconds of work since the last checkpoint
	checkpoints     [2]driver.Event
	checkpointCount int // times in this submission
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
		l.staging[i].copied, errs[1] = l.NewEvent(driver.Waiting)
		l.checkpoints[i], errs[2] = l.NewEvent(driver.Waiting)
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

// submissionBytes bounds the device memory of calls that run as one submission. Above
// it, a call's own copies take far longer than what sharing would save.
const submissionBytes = 8 << 20

func (l *lane) run(calls []*device.Call, report device.Reporter) {
	jobs := make([]*job, 0, len(calls))
	for _, call := range calls {
		call.Compute, call.Paused = 0, false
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
		// A loop runs alone, since it may pause and could not simply run again.
		for ; n < len(jobs) && size+jobs[n].bytes() <= submissionBytes && jobs[0].Program.Loop == nil && jobs[n].Program.Loop == nil; n++ {
			size += jobs[n].bytes()
		}
		l.runTogether(jobs[:n], report)
		jobs = jobs[n:]
	}
}

// runTogether runs jobs together. If that fails, for whatever reason, each runs
// alone and gets its own answer: operations are pure.
func (l *lane) runTogether(jobs []*job, report device.Reporter) {
	err := l.guard(func() error { return l.submit(jobs, report) })
	for i, j := range jobs {
		switch {
		case err == nil:
			j.Err = j.badIndex()
		case len(jobs) == 1:
			j.Err = err
		default:
			l.runTogether(jobs[i:i+1], report)
		}
	}
}

// guard calls f unless the device is lost, turns a panic into an error, and
// finds out whether an error was fatal.
func (l *lane) guard(f func() error) (err error) {
	if cause := lost.Load(); cause != nil {
		return *cause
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

// checkpointTime is the work between looks at a call's context. Waking from a wait
// this long costs about a hundredth of it.
const checkpointTime = 5 * time.Millisecond

// Pace implements kernels.Queue. It keeps the host at most two checkpoints ahead of
// the GPU, which then never idles, and has little left to do once a call is cancelled.
func (l *lane) Pace(cost op.Cost) error {
	l.backlog += l.gpu.seconds(cost)
	if l.backlog >= checkpointTime.Seconds() {
		l.Record(l.checkpoints[l.checkpointCount%2])
		l.backlog, l.checkpointCount = 0, l.checkpointCount+1
		if l.checkpointCount > 1 {
			if err := l.Await(l.checkpoints[l.checkpointCount%2]); err != nil {
				return err
			}
		}
	}
	if err := l.Err(); err != nil {
		return err
	}
	return l.pacing.Err()
}

const (
	// urgentTime bounds the work that goes ahead of other lanes'. It is the scheduler's "short".
	urgentTime = time.Millisecond
	// spinTime bounds the polling for short work, beside which waking a thread is slow.
	spinTime = 2 * time.Millisecond
)

// prepare sets the idle stream's priority and way of waiting from the jobs' estimated length.
func (l *lane) prepare(jobs []*job) {
	seconds, rounds := 0.0, 1
	for _, j := range jobs {
		if seconds += j.needs.seconds; j.Program.Loop != nil {
			rounds = j.Program.Loop.Rounds
		}
	}
	l.SetUrgent(seconds*float64(rounds) < urgentTime.Seconds())
	if l.backlog, l.checkpointCount, l.Spin = 0, 0, spinTime; seconds > spinTime.Seconds() {
		l.Spin = 0
	}
}
