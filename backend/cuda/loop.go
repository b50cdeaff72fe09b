//go:build cuda

package cuda

import (
	"errors"

	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
)

// faultRounds is how often a loop that takes indices stops to look for a bad one.
const faultRounds = 64

// steps returns the first step that a run of the call does, and the first that repeats.
func (j *job) steps() (first, repeated int) {
	switch loop := j.Program.Loop; {
	case loop == nil:
		return 0, len(j.Program.Steps)
	case j.Rounds > 0:
		return loop.Start, loop.Start
	default:
		return 0, loop.Start
	}
}

// state returns where on the host a paused loop keeps what lasts from round to round.
func (j *job) state() []byte { return j.Scratch[:j.Program.Loop.State] }

// repeat adds the rounds of a job's loop. Without a stopping flag or indices, the
// host does not wait for one round before it adds the next.
func (s *submission) repeat(j *job) error {
	var flag [1]byte
	var until, fault transfer
	if slot := j.Program.Loop.Until; slot >= 0 {
		until.add(j.slots[slot], flag[:], false)
	}
	fault.add(j.faultAt, j.fault, false)
	fetch := func(t transfer) error {
		if t.payload == 0 {
			return nil
		}
		s.downloaded += t.payload
		s.backlog, s.checkpointCount = 0, 0
		return s.download(j.Context, t)
	}
	if asked := j.Preempt; asked != nil { // the server can resume the call
		j.Preempt = func() bool { return s.gpu.waiting.Load() > 0 || asked() }
		defer func() { j.Preempt = asked }()
	}
	_, start := j.steps()
	s.pacing = j.Context
	err := j.Repeat(func() (stop bool, err error) {
		for step := start; step < len(j.Program.Steps) && err == nil; step++ {
			err = s.encoder.Run([]kernels.Task{j.task(step)})
		}
		if err == nil && j.Rounds%faultRounds == faultRounds-1 {
			err = fetch(fault)
		}
		if err == nil {
			err = fetch(until)
		}
		return flag[0] != 0 || j.badIndex() != nil, err
	})
	if err != nil || start == len(j.Program.Steps) {
		return err
	}
	return s.endStep("loop", j.Program.Steps[start], s.jobs)
}

// restart makes a loop begin again after an error that may have spoilt its state.
func restart(call *device.Call) {
	if call.Paused = call.Paused && call.Err == nil; errors.Is(call.Err, device.ErrLost) {
		call.Rounds = 0
	}
}

// scratchBytes is the host memory that a program needs: room for a paused loop's state.
func scratchBytes(p *compile.Program) int {
	if p.Loop == nil {
		return 0
	}
	return p.Loop.State
}
