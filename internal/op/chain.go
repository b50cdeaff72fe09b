package op

import "fmt"

// MaxSteps is the most steps a chain may have.
const MaxSteps = 256

// Source is where a [Ref] points.
type Source uint8

// The sources.
const (
	FromInput  Source = iota // an input of the chain
	FromStep                 // a step's result; for IndexReduce, the indices
	FromValues               // the elements that an IndexReduce step chose
)

// Ref names a tensor inside a chain.
type Ref struct {
	Source    Source
	Index     int  // of the input or the step, from 0
	Transpose bool // read with the axes reversed
}

// Link is one step of a chain as the caller wrote it.
type Link struct {
	Op       Op
	Operands []Ref
}

// Chain is a list of steps whose operands are inputs or earlier results. A
// single operation is a chain of one step.
type Chain struct {
	Inputs  []Spec // each has passed Validate
	Links   []Link
	Results []Ref
	Loop    *Repeat // nil if the steps run once
}

// Repeat runs a chain's steps many times. Its results are the last round's.
type Repeat struct {
	Rounds  int // at most
	Carries []Carry
	Until   *Ref // a bool of one element; the round in which it is true is the last
}

// Carry gives an input a step's result in the next round. All change together.
type Carry struct {
	Input int
	Next  Ref
}

// CheckLength refuses a chain of too few or too many steps.
func CheckLength(steps int) error {
	if steps == 0 || steps > MaxSteps {
		return fmt.Errorf("the chain has %d steps, and from 1 to %d are allowed", steps, MaxSteps)
	}
	return nil
}

// StepError names a step's operation and, if there are several steps, its number from 1.
func (c Chain) StepError(step int, err error) error {
	if len(c.Links) == 1 {
		return fmt.Errorf("%s: %w", c.Links[step].Op.Name(), err)
	}
	return fmt.Errorf("step %d, %s: %w", step+1, c.Links[step].Op.Name(), err)
}

// InputError names the first step and operand that use an input.
func (c Chain) InputError(input int, err error) error {
	for step, link := range c.Links {
		for i, ref := range link.Operands {
			if ref.Source == FromInput && ref.Index == input {
				return c.StepError(step, fmt.Errorf("%s: %w", OperandName(link.Op, i), err))
			}
		}
	}
	return err
}
