package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Chain is a list of at most 256 steps that run in one call, so that results in
// between never leave the device. The zero value is empty; do not copy one that
// has steps.
//
// Each method checks its step at once. The first mistake is kept and returned
// by [Chain.Err] and [Client.Run]. A finished chain may be run many times and
// concurrently; each run reads its operands' elements afresh.
type Chain struct {
	inputs  []input
	links   []op.Link
	results [][]op.Spec // of each link
	loop    loop

	err error // of the last link, which is where building stopped
}

// input is a tensor that the caller holds, or a stored one.
type input struct {
	tensor   tensor.Tensor
	stored   *origin
	variable Variable // that it starts, if any
}

// operation is one use of an operation, which its options fill in.
type operation interface {
	// build returns the operation even beside an error, for its name.
	build() (op.Op, []Operand, error)
}

// Len returns the number of steps.
func (c *Chain) Len() int { return len(c.links) }

// Err returns the first mistake made in building the chain, an [ErrInvalid].
func (c *Chain) Err() error {
	if c.err == nil {
		return nil
	}
	return invalid(op.Chain{Links: c.links}.StepError(len(c.links)-1, c.err))
}

// plain appends a step that takes no options.
func (c *Chain) plain(o op.Op, operands ...Operand) Ref { return c.step(&fixed{o, operands, nil}, nil) }

type fixed struct {
	op       op.Op
	operands []Operand
	err      error
}

func (o *fixed) build() (op.Op, []Operand, error) { return o.op, o.operands, o.err }

func (c *Chain) step(o operation, options []CallOption) Ref {
	ref, _ := c.append(o, 0, options)
	return ref
}

// append adds a step whose options may also be those of the extra scope.
func (c *Chain) append(o operation, extra scope, options []CallOption) (Ref, *settings) {
	s, err := gather(o, forStep|extra, options)
	built, operands, mistake := o.build()
	if operands = c.permuteBatches(operands); c.err != nil {
		return Ref{}, nil
	}
	link := op.Link{Op: built, Operands: make([]op.Ref, len(operands))}
	var results []op.Spec
	if err = cmp.Or(op.CheckLength(len(c.links)+1), err, mistake); err == nil {
		results, err = c.check(link, operands)
	}
	c.links, c.results, c.err = append(c.links, link), append(c.results, results), err
	return Ref{chain: c, ref: op.Ref{Source: op.FromStep, Index: len(c.links) - 1}}, s
}

// check fills in a link's operands, and describes its results.
func (c *Chain) check(link op.Link, operands []Operand) (results []op.Spec, err error) {
	if operands, err = typeScalars(link.Op, operands); err != nil {
		return nil, err
	}
	specs := make([]op.Spec, len(operands))
	for i, operand := range operands {
		if link.Operands[i], specs[i], err = c.resolve(operand); err != nil {
			return nil, err
		}
	}
	results, err = link.Op.Results(specs)
	if _, chooses := link.Op.(op.IndexReduce); chooses && err == nil {
		results = append(results, op.Spec{DType: specs[0].DType, Shape: results[0].Shape})
	}
	return results, err
}

func (c *Chain) resolve(operand Operand) (op.Ref, op.Spec, error) {
	switch o := operand.(type) {
	case Ref:
		if o.into != nil {
			return op.Ref{}, op.Spec{}, errors.New("Into applies to the results given to Run, not to an operand")
		}
		spec, err := o.in(c)
		return o.ref, spec, err
	case Stored:
		if o.origin == nil {
			return op.Ref{}, op.Spec{}, errors.New("a Stored must come from Resident or Preloaded")
		}
		return op.Ref{Index: c.input(input{stored: o.origin}), Transpose: o.transposed}, o.spec(), o.origin.err
	case Variable:
		in, spec, err := o.input()
		if err != nil {
			return op.Ref{}, spec, err
		}
		return op.Ref{Index: c.input(in)}, spec, nil
	case transposed:
		ref, spec, err := c.resolve(o.x)
		ref.Transpose = !ref.Transpose
		return ref, spec.T(), err
	}
	spec, err := describe(operand)
	if err != nil {
		return op.Ref{}, spec, err
	}
	if i := slices.IndexFunc(c.inputs, func(in input) bool { return in.variable.start == nil && transposes(in.tensor, operand) }); i >= 0 {
		return op.Ref{Index: i, Transpose: true}, spec, nil
	}
	return op.Ref{Index: c.input(input{tensor: operand})}, spec, nil
}

// transposes reports whether b is a.T(), for a row- or column-major a.
func transposes(a, b tensor.Tensor) bool {
	x, xDense := a.(*tensor.Dense)
	y, yDense := b.(*tensor.Dense)
	if !xDense || !yDense || x == y || !x.Overlaps(y) {
		return false
	}
	if !x.IsPacked() {
		x, y = y, x
	}
	y = y.T()
	return x.IsPacked() && y.IsPacked() && x.DType() == y.DType() && slices.Equal(x.Shape(), y.Shape()) && &x.Bytes()[0] == &y.Bytes()[0]
}

// input numbers an input, so that one used twice travels once.
func (c *Chain) input(in input) int {
	if i := slices.Index(c.inputs, in); i >= 0 {
		return i
	}
	c.inputs = append(c.inputs, in)
	return len(c.inputs) - 1
}

// Ref is the result of a step: an operand for later steps of the same chain, or
// something for [Client.Run] to return.
type Ref struct {
	chain *Chain
	ref   op.Ref
	into  *destination
}

type destination struct{ *tensor.Dense }

var errNilDestination = errors.New("the destination is nil")

// in describes the result, which must belong to c.
func (r Ref) in(c *Chain) (op.Spec, error) {
	if r.chain == nil || r.chain != c {
		return op.Spec{}, errors.New("a Ref belongs to another chain")
	}
	results, i := c.results[r.ref.Index], 0
	if r.ref.Source == op.FromValues {
		i = 1
	}
	if i >= len(results) {
		return op.Spec{}, fmt.Errorf("step %d is %s, and only index_reduce chooses values", r.ref.Index+1, c.links[r.ref.Index].Op.Name())
	}
	return transposeIf(r.ref.Transpose, results[i]), nil
}

func (r Ref) spec() op.Spec {
	spec, _ := r.in(r.chain) // the chain reports the mistake when the Ref is used
	return spec
}

// DType returns the result's type, or 0 if the chain has a mistake.
func (r Ref) DType() tensor.DType { return r.spec().DType }

// Shape returns the result's shape.
func (r Ref) Shape() tensor.Shape { return slices.Clone(r.spec().Shape) }

// IsSparse reports whether the result is a sparse matrix.
func (r Ref) IsSparse() bool { return r.spec().IsSparse() }

// T returns the result with its axes reversed, as an operand.
func (r Ref) T() Ref {
	r.ref.Transpose = !r.ref.Transpose
	return r
}

// Values returns the elements that an IndexReduce step chose.
func (r Ref) Values() Ref {
	r.ref.Source, r.into = op.FromValues, nil
	return r
}

// Into has [Client.Run] write the result into dst, by the rules of [Into].
func (r Ref) Into(dst *tensor.Dense) Ref {
	r.into = &destination{dst}
	return r
}
