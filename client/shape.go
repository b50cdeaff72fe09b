package client

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// Reshape appends x's elements, in row-major order, under another shape. One length
// may be −1, for whatever the others leave. Like Permute and Slice, it copies only
// where a later step or the caller needs a copy.
func (c *Chain) Reshape(x Operand, shape ...int) Ref {
	return c.plain(op.Reshape{Shape: slices.Clone(shape)}, x)
}

// Permute appends x with its axes in the given order. Negative ones count from the end.
func (c *Chain) Permute(x Operand, axes ...int) Ref {
	return c.plain(op.Permute{Axes: slices.Clone(axes)}, x)
}

// Slice appends what Python writes x[start:stop:step], along an axis. A negative
// position counts from the end, and one beyond an end stands for that end, so
// math.MaxInt and math.MinInt serve for a position that Python would leave out.
func (c *Chain) Slice(x Operand, axis, start, stop, step int) Ref {
	return c.plain(op.Slice{Axis: axis, Start: start, Stop: stop, Step: step}, x)
}

// Concat appends up to 256 parts, joined along an axis.
func (c *Chain) Concat(axis int, parts ...Operand) Ref {
	return c.plain(op.Concat{Axis: axis}, parts...)
}

// Take appends the slices of x along an axis at the int32 or int64 indices, whose
// shape takes that axis's place. An index that is negative or too large fails the
// call with [ErrInvalid], unless the option [Fill] is given.
func (c *Chain) Take(x, indices Operand, axis int, options ...CallOption) Ref {
	return c.step(&take{op.Take{Axis: axis}, []Operand{x, indices}}, options)
}

type take struct {
	op.Take
	operands []Operand
}

func (o *take) build() (op.Op, []Operand, error) { return o.Take, o.operands, nil }

// Fill gives Take one element, such as a [Scalar], for the indices that are out of range.
func Fill(value Operand) CallOption {
	return parameter("Fill", func(o *take) { o.Fill, o.operands = true, append(o.operands[:2], value) })
}

// IndexAdd appends a copy of x to which each slice of values is added, at its index
// along an axis. values broadcasts to the shape that [Chain.Take] would give, and
// repeated indices accumulate. An index out of range fails the call with [ErrInvalid].
func (c *Chain) IndexAdd(x, indices, values Operand, axis int) Ref {
	return c.plain(op.IndexAdd{Axis: axis}, x, indices, values)
}
