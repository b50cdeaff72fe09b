package backendtest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// trial is one call of a problem, with the memory around it.
type trial struct {
	problem *problem
	call    device.Call
	outputs []guarded
	scratch guarded
	resumed int // the rounds that its loop had run before the latest batch
}

func (s *suite) failf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

// check runs one operation and compares its results with the reference.
func (s *suite) check(o op.Op, operands ...op.Value) { s.solve(s.single(o, operands...)) }

// solve runs a problem alone and returns its results if they are right.
func (s *suite) solve(p *problem) []op.Value {
	t := s.start(p)
	if t == nil {
		return nil
	}
	before := len(s.failures)
	if s.finish(s.send(t), t); len(s.failures) > before {
		return nil
	}
	return t.results()
}

// startAll is start for each problem, without the calls that cannot run.
func (s *suite) startAll(problems ...*problem) (batch []*trial) {
	for _, p := range problems {
		if t := s.start(p); t != nil {
			batch = append(batch, t)
		}
	}
	return batch
}

// solveTogether runs problems as one batch.
func (s *suite) solveTogether(problems ...*problem) {
	if batch := s.startAll(problems...); len(batch) > 0 {
		s.finish(s.send(batch...), batch...)
	}
}

// start makes a call, or returns nil if the device does not take the program.
func (s *suite) start(p *problem) *trial {
	program, err := p.compile()
	if err != nil {
		s.failf("compiling: %w%v", err, p)
		return nil
	}
	scratch, err := s.device.Scratch(program)
	if err != nil {
		isBFloat16 := func(slot compile.Slot) bool { return slot.DType == tensor.BFloat16 }
		if s.device.Info().Kind == device.CUDA && p.multiplies() && slices.ContainsFunc(program.Slots, isBFloat16) {
			s.declined = err
		} else {
			s.failf("the device declined a program that it must run: %w%v", err, p)
		}
		return nil
	}
	s.started++
	t := &trial{problem: p, scratch: newGuarded(scratch)}
	t.call = device.Call{Context: context.Background(), Program: program, Scratch: t.scratch.data}
	for _, o := range p.operands {
		t.call.Inputs = append(t.call.Inputs, device.Input{Data: o.memory.data, Resident: o.resident})
	}
	for _, slot := range program.Outputs {
		output := newGuarded(program.Slots[slot].Bytes())
		t.outputs, t.call.Outputs = append(t.outputs, output), append(t.call.Outputs, output.data)
	}
	return t
}

// send runs a batch. Unlike the suite's other methods, it is safe for concurrent use.
func (s *suite) send(batch ...*trial) *recorder {
	calls := make([]*device.Call, len(batch))
	for i, t := range batch {
		calls[i], t.resumed = &t.call, t.call.Rounds
	}
	report := &recorder{kernels: map[kernel]int{}}
	s.device.Run(calls, report)
	return report
}

// finish checks everything about a batch that has run.
func (s *suite) finish(report *recorder, batch ...*trial) {
	for i, t := range batch {
		if err := t.checkCall(); err != nil {
			s.failf("call %d of %d: %w%v", i+1, len(batch), err, t.problem)
		} else if err := t.checkResults(); err != nil {
			s.failf("call %d of %d: %w", i+1, len(batch), err)
		}
	}
	if err := report.check(batch); err != nil {
		s.failf("in a batch of %d that starts with this call, %w%v", len(batch), err, batch[0].problem)
	}
}

// checkCall checks that the call kept to its own memory and did not fail,
// unless by being cancelled or on the bad index that it has.
func (t *trial) checkCall() error {
	switch err, failing := t.call.Err, t.problem.failing; {
	case err != nil && errors.Is(err, t.call.Context.Err()):
	case failing != nil:
		want := *failing.want().badIndex
		want.Step = failing.ref.Index
		if got, ok := errors.AsType[*op.IndexError](err); !ok || *got != want {
			return fmt.Errorf("its error is %s, want %+v", fmt.Sprintf("%#v", err), want)
		}
	case err != nil:
		return fmt.Errorf("it failed: %w", err)
	}
	for i, o := range t.problem.operands {
		if err := o.check(); err != nil {
			return fmt.Errorf("input %d: %w", i+1, err)
		}
	}
	for i, output := range t.outputs {
		if err := output.check(); err != nil {
			return fmt.Errorf("result %d: %w", i+1, err)
		}
	}
	if err := t.scratch.check(); err != nil {
		return fmt.Errorf("scratch: %w", err)
	}
	return nil
}

func (t *trial) checkResults() error {
	if t.call.Err != nil || t.call.Paused {
		return nil
	}
	if rounds := t.problem.rounds; rounds != nil && t.call.Rounds != rounds() {
		return fmt.Errorf("it ran %d rounds, want %d%v", t.call.Rounds, rounds(), t.problem)
	}
	for i, got := range t.results() {
		result := t.problem.results[i]
		if err := result.want().compare(got, t.problem.multiplies()); err != nil {
			return fmt.Errorf("%w%s", err, t.problem.history(result.ref))
		}
	}
	return nil
}

func (t *trial) results() []op.Value {
	values := make([]op.Value, len(t.outputs))
	for i, slot := range t.call.Program.Outputs {
		values[i] = op.Value{Spec: t.call.Program.Slots[slot].Spec, Data: t.outputs[i].data}
	}
	return values
}
