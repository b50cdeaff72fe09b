package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// Program is a checked chain in the form that back ends run: steps in order,
// over numbered slots. Every step has a result with at least one byte and a
// reader, so a program whose results are empty has no steps.
type Program struct {
	Slots   []Slot
	Inputs  int // the first this many slots are the chain's inputs
	Steps   []Step
	Outputs []int // the slots the caller asked for, in the order asked
	// Arena is the bytes that hold the intermediates: every result that is not
	// an output. Those never alive together share space.
	Arena int
	Loop  *Loop // nil if the steps run once

	blocksFrom int // blockedBytes, except in tests
}

// Slot is an input or a step's result.
type Slot struct {
	op.Spec
	Offset int // of an intermediate in the arena, in bytes; a multiple of Alignment
}

// Arg is an operand: a view of a slot.
type Arg struct {
	Slot int
	op.View
}

// Step is one kernel's work. Its results share no memory with its operands.
// Each is aligned only to its elements, and a complex one to their parts.
type Step struct {
	Op      op.Op
	Args    []Arg
	Results []int // slots
	Source  int   // the chain's step that it came from, or the last of several

	once bool // it runs before the loop
}

// Operands returns the description of each of the step's arguments.
func (s Step) Operands() []op.Spec {
	specs := make([]op.Spec, len(s.Args))
	for i, arg := range s.Args {
		specs[i] = arg.Spec
	}
	return specs
}

// Views returns the view of each of the step's arguments.
func (s Step) Views() []op.View {
	views := make([]op.View, len(s.Args))
	for i, arg := range s.Args {
		views[i] = arg.View
	}
	return views
}

// Cost estimates one step's work.
func (p *Program) Cost(s Step) op.Cost {
	results := make([]op.Spec, len(s.Results))
	for i, slot := range s.Results {
		results[i] = p.Slots[slot].Spec
	}
	return s.Op.Cost(s.Operands(), results)
}

// Reads reports whether the step reads any element of a slot.
func (s Step) Reads(slot int) bool {
	return slices.ContainsFunc(s.Args, func(a Arg) bool { return a.Slot == slot && a.Bytes() > 0 })
}

func (p *Program) newSlot(s op.Spec) int {
	p.Slots = append(p.Slots, Slot{Spec: s})
	return len(p.Slots) - 1
}

// whole returns the argument that reads a slot as it is stored.
func (p *Program) whole(slot int) Arg { return Arg{slot, p.Slots[slot].View()} }

// producer returns the index of the step that writes a slot, or −1.
func (p *Program) producer(slot int) int {
	return slices.IndexFunc(p.Steps, func(s Step) bool { return slices.Contains(s.Results, slot) })
}

// isKept reports whether a slot is read after the last step, by the caller or the loop.
func (p *Program) isKept(slot int) bool {
	return slices.Contains(p.Outputs, slot) || p.Loop.reads(slot)
}

// readers counts the steps that read a slot, and one more if it is kept.
func (p *Program) readers(slot int) int {
	n := 0
	if p.isKept(slot) {
		n++
	}
	for _, s := range p.Steps {
		if s.Reads(slot) {
			n++
		}
	}
	return n
}

// feeder returns the index of the step that writes a slot for one reader alone,
// and as often as that runs, so that the two may be fused. It is −1 if there is none.
func (p *Program) feeder(reader, slot int) int {
	if slot < p.Inputs || p.readers(slot) != 1 {
		return -1
	}
	if from := p.producer(slot); from >= 0 && p.Steps[from].once == p.Steps[reader].once {
		return from
	}
	return -1
}
