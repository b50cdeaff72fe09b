package compile

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Loop is the part of a program that repeats. A carried input is copied to a slot
// of its own before the first round, and each round ends with steps that copy the
// next values to those slots.
type Loop struct {
	Start  int // the steps before this one run once
	Rounds int // the most that the rest run
	Until  int // the slot of a bool that ends the loop after a round, or −1
	// State is the bytes at the start of the arena that last from round to round.
	State int

	carries []carry
}

// carry is three slots: an input, its value in this round, and that in the next.
type carry struct{ input, current, next int }

// startLoop gives each carried input the slot that steps will read in its place.
func (p *Program) startLoop(loop *op.Repeat) error {
	if loop.Rounds < 1 {
		return fmt.Errorf("the loop has %d rounds, and needs at least 1", loop.Rounds)
	}
	p.Loop = &Loop{Rounds: loop.Rounds, Until: -1}
	for i, c := range loop.Carries {
		switch {
		case c.Input < 0 || c.Input >= p.Inputs:
			return fmt.Errorf("carry %d: there is no input %d", i+1, c.Input+1)
		case p.current(c.Input) != c.Input:
			return fmt.Errorf("carry %d: its input is carried twice", i+1)
		case p.Slots[c.Input].IsSparse():
			return fmt.Errorf("carry %d: its input is sparse, and a dense tensor is needed", i+1)
		}
		in := p.Slots[c.Input]
		p.Loop.carries = append(p.Loop.carries, carry{input: c.Input, current: p.newSlot(op.Spec{DType: in.DType, Shape: in.Shape})})
	}
	return nil
}

// current returns the slot that stands for an input.
func (p *Program) current(input int) int {
	if p.Loop != nil {
		if i := slices.IndexFunc(p.Loop.carries, func(c carry) bool { return c.input == input }); i >= 0 {
			return p.Loop.carries[i].current
		}
	}
	return input
}

// closeLoop checks the results that the loop carries and tests.
func (p *Program) closeLoop(loop *op.Repeat) (err error) {
	for i := range p.Loop.carries {
		c := &p.Loop.carries[i]
		if c.next, err = p.resolveResult(loop.Carries[i].Next); err != nil {
			return fmt.Errorf("carry %d: %w", i+1, err)
		}
		if from, to := p.Slots[c.next].Spec, p.Slots[c.current].Spec; !from.Equal(to) {
			return fmt.Errorf("carry %d: the input is %v but step %d gives %v", i+1, to, loop.Carries[i].Next.Index+1, from)
		}
	}
	if loop.Until == nil {
		return nil
	}
	if p.Loop.Until, err = p.resolveResult(*loop.Until); err != nil {
		return fmt.Errorf("until: %w", err)
	}
	if flag := p.Slots[p.Loop.Until]; flag.DType != tensor.Bool || flag.Shape.Count() != 1 {
		return fmt.Errorf("until: step %d gives %v, and a bool of one element is needed", loop.Until.Index+1, flag.Spec)
	}
	return nil
}

// reads reports whether the loop itself reads a slot after each round.
func (l *Loop) reads(slot int) bool {
	return l != nil && (slot == l.Until || slices.ContainsFunc(l.carries, func(c carry) bool { return c.next == slot }))
}
