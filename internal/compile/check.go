package compile

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// maxBytes bounds all of a chain's tensors together, so that no sum over a
// program's slots overflows.
const maxBytes = min(1<<60, math.MaxInt)

// Check returns a chain's steps as they were written, or the first mistake. The
// program's slots and outputs are final, but no back end can run it yet.
func Check(c op.Chain) (*Program, error) {
	if err := op.CheckLength(len(c.Links)); err != nil {
		return nil, err
	}
	if len(c.Results) == 0 {
		return nil, errors.New("the chain asks for no result")
	}
	p := &Program{
		blocksFrom: blockedBytes,
		Inputs:     len(c.Inputs),
		Slots:      make([]Slot, 0, len(c.Inputs)+len(c.Links)+1),
		Steps:      make([]Step, 0, len(c.Links)),
	}
	for _, s := range c.Inputs {
		p.newSlot(s)
	}
	if c.Loop != nil {
		if err := p.startLoop(c.Loop); err != nil {
			return nil, err
		}
	}
	for i, link := range c.Links {
		if reduce, ok := link.Op.(op.IndexReduce); ok {
			reduce.Values = readsValues(c, i)
			link.Op = reduce
		}
		if err := p.addStep(link); err != nil {
			return nil, c.StepError(i, err)
		}
	}
	for i, ref := range c.Results {
		slot, err := p.resolveResult(ref)
		if err == nil && slices.Contains(p.Outputs, slot) {
			err = errors.New("it is asked for twice")
		}
		if err != nil {
			return nil, fmt.Errorf("result %d: %w", i+1, err)
		}
		p.Outputs = append(p.Outputs, slot)
	}
	if c.Loop != nil {
		if err := p.closeLoop(c.Loop); err != nil {
			return nil, err
		}
	}
	room := maxBytes
	for _, s := range p.Slots {
		if room -= s.Bytes(); room < 0 {
			return nil, fmt.Errorf("the chain's tensors take more than %d bytes in all", maxBytes)
		}
	}
	return p, nil
}

// readsValues reports whether anything refers to the values that a step chose.
func readsValues(c op.Chain, step int) bool {
	values := func(r op.Ref) bool { return r.Source == op.FromValues && r.Index == step }
	if l := c.Loop; l != nil && (l.Until != nil && values(*l.Until) || slices.ContainsFunc(l.Carries, func(c op.Carry) bool { return values(c.Next) })) {
		return true
	}
	return slices.ContainsFunc(c.Results, values) ||
		slices.ContainsFunc(c.Links, func(l op.Link) bool { return slices.ContainsFunc(l.Operands, values) })
}

func (p *Program) addStep(link op.Link) (err error) {
	step := Step{Op: link.Op, Args: make([]Arg, len(link.Operands)), Source: len(p.Steps)}
	for i, ref := range link.Operands {
		if step.Args[i], err = p.resolve(ref); err != nil {
			return err
		}
	}
	results, err := link.Op.Results(step.Operands())
	for _, s := range results {
		step.Results = append(step.Results, p.newSlot(s))
	}
	p.Steps = append(p.Steps, step)
	return err
}

// resolveResult returns the slot of a step's own result.
func (p *Program) resolveResult(ref op.Ref) (int, error) {
	switch {
	case ref.Source == op.FromInput || ref.Transpose:
		return 0, errors.New("only a step's own result can be asked for, not an input or a transpose")
	case ref.Index >= len(p.Steps):
		return 0, fmt.Errorf("there is no step %d", ref.Index+1)
	}
	arg, err := p.resolve(ref)
	return arg.Slot, err
}

// resolve finds a reference among the inputs and the steps added so far.
func (p *Program) resolve(ref op.Ref) (Arg, error) {
	var slot int
	switch {
	case ref.Source == op.FromInput:
		if ref.Index < 0 || ref.Index >= p.Inputs {
			return Arg{}, fmt.Errorf("there is no input %d", ref.Index+1)
		}
		slot = p.current(ref.Index)
	case ref.Index < 0 || ref.Index >= len(p.Steps):
		return Arg{}, fmt.Errorf("it refers to step %d, which does not come before it", ref.Index+1)
	case ref.Source == op.FromStep:
		slot = p.Steps[ref.Index].Results[0]
	case len(p.Steps[ref.Index].Results) < 2:
		return Arg{}, fmt.Errorf("step %d is %s, and only index_reduce chooses values", ref.Index+1, p.Steps[ref.Index].Op.Name())
	default:
		slot = p.Steps[ref.Index].Results[1]
	}
	arg := p.whole(slot)
	if ref.Transpose {
		arg.View = arg.T()
	}
	return arg, nil
}
