package stack

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
)

// Stack is one program that holds the rows of several parts.
type Stack struct {
	parts   []*Part
	rows    int
	own     []bool // marks the inputs that are gathered from the parts
	device  device.Device
	program *compile.Program
	scratch int
}

// New plans the stack of parts that have one key.
func New(d device.Device, parts []*Part) (_ *Stack, err error) {
	s, top := &Stack{parts: parts, own: make([]bool, len(parts[0].Roles)), device: d}, 0
	for _, p := range parts {
		s.rows, top = s.rows+p.Rows, max(top, p.Top)
		for slot := range s.own {
			s.own[slot] = s.own[slot] || !p.agrees(parts[0], slot)
		}
	}
	if s.program, err = parts[0].Program(s.rows, top, func(input int) bool { return s.own[input] }); err != nil {
		return nil, err
	}
	s.scratch, err = d.Scratch(s.program)
	return s, err
}

// Bytes returns the memory that Run needs.
func (s *Stack) Bytes() int {
	total := s.scratch
	for slot, v := range s.program.Slots {
		if slot < len(s.own) && s.own[slot] || slices.Contains(s.program.Outputs, slot) {
			total += compile.Align(v.Bytes())
		}
	}
	return total
}

// Run computes the stack and gives each part's call its own rows. It stops early
// only if every part's context ends.
func (s *Stack) Run(memory []byte, owner device.Owner, report device.Reporter) error {
	ctx, stop := s.context()
	defer stop()
	carve := func(slot int) (data []byte) {
		n := s.program.Slots[slot].Bytes()
		data, memory = memory[:n], memory[compile.Align(n):]
		return data
	}
	call := &device.Call{Context: ctx, Program: s.program, Owner: owner, Inputs: slices.Clone(s.parts[0].call.Inputs)}
	for slot := range call.Inputs {
		if !s.own[slot] {
			continue
		}
		rest := carve(slot)
		call.Inputs[slot] = device.Input{Data: rest, Owner: owner}
		for _, p := range s.parts {
			rest = p.eachRun(slot, p.call.Inputs[slot].Data, rest, len(call.Inputs[slot].Data)/s.rows, func(own, stacked []byte) { copy(stacked, own) })
		}
	}
	for _, slot := range s.program.Outputs {
		call.Outputs = append(call.Outputs, carve(slot))
	}
	call.Scratch = memory

	if s.device.Run([]*device.Call{call}, report); call.Err != nil {
		return call.Err
	}
	for _, p := range s.parts {
		p.call.Compute = call.Compute
		for i, slot := range s.program.Outputs {
			rowBytes := s.program.Slots[slot].Bytes() / s.rows
			call.Outputs[i] = p.eachRun(slot, p.call.Outputs[i], call.Outputs[i], rowBytes, func(own, stacked []byte) { copy(own, stacked) })
		}
	}
	return nil
}

func (s *Stack) context() (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var ended atomic.Int64
	stops := make([]func() bool, len(s.parts))
	for i, p := range s.parts {
		stops[i] = context.AfterFunc(p.call.Context, func() {
			if ended.Add(1) == int64(len(stops)) {
				cancel()
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}
