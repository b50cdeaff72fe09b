package stack

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Stack is one product that holds the rows of several parts.
type Stack struct {
	parts   []*Part
	device  device.Device
	program *op.Program
	scratch int
}

// New plans the product of parts that have one key.
func New(d device.Device, parts []*Part) (*Stack, error) {
	first, rows := parts[0], 0
	for _, p := range parts {
		rows += p.rows()
	}
	chain := op.Chain{Results: []op.Ref{{Source: op.FromStep}}}
	var operands []op.Ref
	for i, arg := range first.args {
		if first.gathered(i) {
			arg.Spec = op.Spec{DType: arg.DType, Shape: tensor.Shape{rows, arg.Shape[1]}}
		}
		chain.Inputs, operands = append(chain.Inputs, arg.Spec), append(operands, op.Ref{Index: i})
	}
	chain.Links = []op.Link{{Op: first.call.Program.Steps[0].Op, Operands: operands}}
	if fused, ok := chain.Links[0].Op.(op.Fused); ok { // Compile fuses the two again
		chain.Links = []op.Link{{Op: fused.Product, Operands: operands}, {Op: fused.Reduce, Operands: chain.Results}}
		chain.Results = []op.Ref{{Source: op.FromStep, Index: 1}}
		if fused.Reduce.Values {
			chain.Results = append(chain.Results, op.Ref{Source: op.FromValues, Index: 1})
		}
	}
	program, err := op.Compile(chain)
	if err != nil {
		return nil, err
	}
	scratch, err := d.Scratch(program)
	return &Stack{parts: parts, device: d, program: program, scratch: scratch}, err
}

// gathered reports whether an operand has rows from each part, as opposed to
// being the same for all.
func (p *Part) gathered(operand int) bool { return operand == 0 || operand == 2 && p.Key.c == 0 }

// Bytes returns the memory that Run needs.
func (s *Stack) Bytes() int {
	total := s.scratch
	for slot, v := range s.program.Slots {
		if s.parts[0].gathered(slot) && slot < s.program.Inputs || slices.Contains(s.program.Outputs, slot) {
			total += op.Align(v.Bytes())
		}
	}
	return total
}

// Run computes the product and gives each part's call its own rows. It stops
// early only if every part's context ends.
func (s *Stack) Run(memory []byte, owner device.Owner, report device.Reporter) error {
	ctx, stop := s.context()
	defer stop()
	carve := func(slot int) op.Value {
		v := op.Value{Spec: s.program.Slots[slot].Spec}
		v.Data, memory = memory[:v.Bytes()], memory[op.Align(v.Bytes()):]
		return v
	}
	call := &device.Call{Context: ctx, Program: s.program, Owner: owner}
	for i, arg := range s.parts[0].args {
		if !s.parts[0].gathered(i) {
			call.Inputs = append(call.Inputs, s.parts[0].call.Inputs[arg.Slot])
			continue
		}
		all := carve(i)
		if err := s.gather(i, all); err != nil {
			return err
		}
		call.Inputs = append(call.Inputs, device.Input{Data: all.Data, Owner: owner})
	}
	for _, slot := range s.program.Outputs {
		call.Outputs = append(call.Outputs, carve(slot).Data)
	}
	call.Scratch = memory

	if s.device.Run([]*device.Call{call}, report); call.Err != nil {
		return call.Err
	}
	for _, p := range s.parts {
		p.call.Compute = call.Compute
	}
	return s.scatter(call.Outputs)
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

// gather fills all with each part's rows of an operand, repeating a C of one row.
func (s *Stack) gather(operand int, all op.Value) error {
	rest := all.Data
	for _, p := range s.parts {
		arg := p.args[operand]
		for range p.rows() / arg.Shape[0] {
			from := op.Value{Spec: arg.Spec, Data: p.call.Inputs[arg.Slot].Data}
			to := op.Value{Spec: op.Spec{DType: arg.DType, Shape: arg.Shape}, Data: rest[:arg.Bytes()]}
			if err := move(to, from); err != nil {
				return err
			}
			rest = rest[arg.Bytes():]
		}
	}
	return nil
}

// scatter hands out the rows of each result to the parts that asked for it.
func (s *Stack) scatter(results [][]byte) error {
	for i, rest := range results {
		all := s.program.Slots[s.program.Outputs[i]].Spec
		for _, p := range s.parts {
			from := op.Value{Spec: op.Spec{DType: all.DType, Shape: tensor.Shape{p.rows(), all.Shape[1:].Count()}}}
			from.Data, rest = rest[:from.Bytes()], rest[from.Bytes():]
			output := slices.Index(p.call.Program.Outputs, p.call.Program.Steps[0].Results[i])
			if output < 0 {
				continue
			}
			to := op.Value{Spec: from.Spec, Data: p.call.Outputs[output]}
			if p.transposed {
				to.Layout = op.ColumnMajor
			}
			if err := move(to, from); err != nil {
				return err
			}
		}
	}
	return nil
}

// move copies between two matrices of one shape.
func move(to, from op.Value) error {
	if to.Layout == from.Layout {
		copy(to.Data, from.Data)
		return nil
	}
	dst, dstErr := to.Dense()
	src, srcErr := from.Dense()
	return errors.Join(dstErr, srcErr, tensor.Copy(dst, src))
}
