package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Variable is an operand whose value changes from round to round of a loop: see [Chain.Repeat].
type Variable struct{ start *Operand }

// NewVariable returns a variable that holds start in the first round. start is a
// dense tensor or a [Stored] one, and is never changed. Two variables with one
// start are distinct, and so is start itself as an operand.
func NewVariable(start Operand) Variable { return Variable{&start} }

// DType returns the type of the elements.
func (v Variable) DType() tensor.DType { return v.spec().DType }

// Shape returns the shape.
func (v Variable) Shape() tensor.Shape { return slices.Clone(v.spec().Shape) }

func (v Variable) spec() op.Spec {
	_, spec, _ := v.input() // the chain reports the mistake when the variable is used
	return spec
}

func (v Variable) input() (input, op.Spec, error) {
	if v.start == nil {
		return input{}, op.Spec{}, errors.New("a Variable must come from NewVariable")
	}
	if s, ok := (*v.start).(Stored); ok && s.origin != nil && !s.transposed {
		return input{stored: s.origin, variable: v}, s.spec(), s.origin.err
	}
	spec, err := describe(*v.start)
	if err != nil {
		err = fmt.Errorf("a variable starts as a tensor, or a Stored that is not transposed: %w", err)
	}
	return input{tensor: *v.start, variable: v}, spec, err
}

// loop is what the caller has said of a chain's repetition.
type loop struct {
	rounds  *int
	until   *Ref
	carries []carry
}

type carry struct {
	variable Variable
	next     Ref
}

// Repeat makes the chain a loop that runs up to so many rounds in one call. [Chain.Carry]
// passes values from each round to the next, and [Chain.Until] can end it sooner. The
// results are the last round's, and [Stats] has the number of rounds. Steps that no
// variable reaches run once.
func (c *Chain) Repeat(rounds int) { c.loop.rounds = &rounds }

// Carry gives a variable a step's result in the next round. The two must have one
// type and shape. All variables change together, after the round's last step.
func (c *Chain) Carry(v Variable, next Ref) { c.loop.carries = append(c.loop.carries, carry{v, next}) }

// Until ends the loop after the round in which flag, a bool of one element, is true.
func (c *Chain) Until(flag Ref) { c.loop.until = &flag }

// repeat returns the chain's loop, or nil if it has none.
func (c *Chain) repeat() (*op.Repeat, error) {
	l := c.loop
	if l.rounds == nil && l.until == nil && l.carries == nil {
		return nil, nil
	}
	if l.rounds == nil {
		return nil, errors.New("Carry and Until need Repeat")
	}
	repeat := &op.Repeat{Rounds: *l.rounds}
	for i, carry := range l.carries {
		at := slices.IndexFunc(c.inputs, func(in input) bool { return in.variable == carry.variable })
		if at < 0 || carry.variable.start == nil {
			return nil, fmt.Errorf("carry %d: no step reads its variable", i+1)
		}
		if _, err := carry.next.in(c); err != nil {
			return nil, fmt.Errorf("carry %d: %w", i+1, err)
		}
		repeat.Carries = append(repeat.Carries, op.Carry{Input: at, Next: carry.next.ref})
	}
	if l.until != nil {
		if _, err := l.until.in(c); err != nil {
			return nil, fmt.Errorf("until: %w", err)
		}
		repeat.Until = &l.until.ref
	}
	return repeat, nil
}
