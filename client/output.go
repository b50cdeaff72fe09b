package client

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// output is one result on its way to the caller.
type output struct {
	spec op.Spec       // as expected; for a sparse result, Entries is a bound
	into *tensor.Dense // the caller's destination, if any
	// direct is set if the reply may land in the destination itself. Otherwise it is
	// written after the whole reply has arrived, so a retry sees intact operands.
	direct bool
	value  op.Value
}

// aim checks and sets the destination.
func (o *output) aim(dst *tensor.Dense) error {
	if dst == nil {
		return errNilDestination
	}
	shape := dst.Shape()
	if o.spec.Layout == op.CSR || dst.DType() != o.spec.DType || !slices.Equal(shape, o.spec.Shape) {
		return fmt.Errorf("the result is %v but the destination is %v", o.spec, dst)
	}
	if !dst.IsPacked() && sharesElements(shape, dst.Strides()) {
		return fmt.Errorf("the destination is %v with strides %v, so its elements may share memory", shape, dst.Strides())
	}
	o.into = dst
	return nil
}

// sharesElements reports whether an axis steps by less than the finer axes span.
func sharesElements(shape tensor.Shape, strides []int) bool {
	dims := make([]op.Dim, len(shape))
	for axis, n := range shape {
		dims[axis] = op.Dim{Size: n, Stride: max(strides[axis], -strides[axis])}
	}
	slices.SortFunc(dims, func(a, b op.Dim) int { return a.Stride - b.Stride })
	span := 1
	for _, d := range dims {
		if d.Size > 1 && d.Stride < span {
			return true
		}
		span += (d.Size - 1) * d.Stride
	}
	return false
}

// collides reports whether two results would overwrite each other. Views with gaps
// may interleave, as a matrix's columns do, so only a sure clash counts.
func (o *output) collides(other output) bool {
	gapless := func(d *tensor.Dense) bool { return d.IsPacked() || d.T().IsPacked() }
	return other.into != nil && o.into.Overlaps(other.into) && (o.into == other.into || gapless(o.into) && gapless(other.into))
}

// accept takes the server's description of the result, and either its inline
// bytes or the job of filling it from sink.
func (o *output) accept(message *wire.Tensor, sink *wire.Sink) error {
	got, err := wire.DecodeSpec(message)
	if err != nil {
		return err
	}
	want := o.spec
	want.Entries = min(want.Entries, got.Entries)
	if !got.Equal(want) {
		return fmt.Errorf("it is %v, not %v", got, want)
	}
	o.value.Spec = got
	switch inline := message.GetSource() != nil; {
	case inline && o.direct:
		data, err := wire.InlineData(message, got)
		o.value.Data = o.into.Bytes()
		copy(o.value.Data, data)
		return err
	case inline:
		o.value.Data, err = wire.InlineData(message, got)
		return err
	case o.direct:
		o.value.Data = o.into.Bytes()
	default:
		o.value.Data = raw.Make(got.Bytes())
	}
	sink.Add(o.value.Data)
	return nil
}

// deliver hands over a result that has arrived whole.
func (o *output) deliver() (Result, error) {
	v := o.value
	if v.Layout == op.CSR {
		offsets, columns, elements := v.Sparse()
		values, err := tensor.FromBytes(v.DType, elements, v.Entries)
		return Result{Sparse: &tensor.CSR{Rows: v.Shape[0], Cols: v.Shape[1], RowOffsets: offsets, ColIndices: columns, Values: values}}, err
	}
	if o.direct {
		return Result{Dense: o.into}, nil
	}
	d, err := v.Dense()
	if err != nil || o.into == nil {
		return Result{Dense: d}, err
	}
	return Result{Dense: o.into}, tensor.Copy(o.into, d)
}
