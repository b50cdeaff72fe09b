package tensor

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/raw"
)

// T returns a view with the axes in reverse order: a matrix's transpose. That
// of nil is nil, for the call that receives it to report.
func (d *Dense) T() *Dense {
	if d == nil {
		return nil
	}
	t := &Dense{dtype: d.dtype, shape: d.Shape(), strides: d.Strides(), data: d.data}
	slices.Reverse(t.shape)
	slices.Reverse(t.strides)
	return t
}

// Slice returns a view of the positions from, from+1, …, to−1 along an axis.
func (d *Dense) Slice(axis, from, to int) (*Dense, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	if axis < 0 || axis >= len(d.shape) {
		return nil, fmt.Errorf("shape %v has no axis %d", d.shape, axis)
	}
	if from < 0 || from > to || to > d.shape[axis] {
		return nil, fmt.Errorf("%d:%d is outside axis %d of shape %v", from, to, axis, d.shape)
	}
	view := &Dense{dtype: d.dtype, shape: d.Shape(), strides: d.strides}
	view.shape[axis] = to - from
	if span := view.span(); span > 0 {
		lowest := d.origin() + from*d.strides[axis] - view.origin()
		view.data = d.data[lowest*d.dtype.Size():][:span*d.dtype.Size()]
	}
	return view, nil
}

// Reshape returns the same elements, in row-major order, under another shape.
// The result is a view if d is packed, and a copy otherwise.
func (d *Dense) Reshape(shape ...int) (*Dense, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	if err := Shape(shape).Validate(); err != nil {
		return nil, err
	}
	if Shape(shape).Count() != d.shape.Count() {
		return nil, fmt.Errorf("cannot reshape %v to %v: the element counts differ", d.shape, Shape(shape))
	}
	return packed(d.dtype, d.Bytes(), shape), nil
}

// Overlaps reports whether the memory that d spans, gaps included, meets the
// memory that other spans.
func (d *Dense) Overlaps(other *Dense) bool { return raw.Overlap(d.data, other.data) }
