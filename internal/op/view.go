package op

import (
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// View is a way to read a tensor's memory: a shape, an offset and strides. Its
// Layout is [Strided] only if the elements are packed in neither order.
type View struct {
	Spec
	Offset  int   // of the first element, in elements
	strides []int // if Strided
}

// View returns the view of the whole tensor.
func (s Spec) View() View { return View{Spec: s} }

// NewView returns a dense view, which keeps the slices. Strides count elements,
// and may be negative.
func NewView(dtype tensor.DType, shape tensor.Shape, strides []int, offset int) View {
	v := View{Spec: Spec{DType: dtype, Shape: shape}}
	if shape.Count() == 0 {
		return v
	}
	for v.Offset = offset; v.Layout <= ColumnMajor; v.Layout++ {
		if sameStrides(shape, strides, v.Strides()) {
			return v
		}
	}
	v.Layout, v.strides = Strided, strides
	return v
}

// sameStrides ignores axes of length 1, along which nothing steps.
func sameStrides(shape tensor.Shape, a, b []int) bool {
	for axis, n := range shape {
		if n != 1 && a[axis] != b[axis] {
			return false
		}
	}
	return true
}

// Strides returns a copy of a dense view's strides.
func (v View) Strides() []int {
	switch v.Layout {
	case Strided:
		return slices.Clone(v.strides)
	case ColumnMajor:
		return reversed(reversed(v.Shape).Strides())
	}
	return v.Shape.Strides()
}

// BroadcastStrides returns the strides that read a dense view as if it had been
// broadcast to the given rank: 0 along missing axes and those of length 1.
func (v View) BroadcastStrides(rank int) []int {
	strides := make([]int, rank)
	for axis, stride := range v.Strides() {
		if v.Shape[axis] != 1 {
			strides[rank-len(v.Shape)+axis] = stride
		}
	}
	return strides
}

// T returns the view with its axes reversed.
func (v View) T() View { return View{v.Spec.T(), v.Offset, reversed(v.strides)} }

// Insert returns a dense view with a new axis before the given one.
func (v View) Insert(axis int, d Dim) View {
	shape := slices.Insert(slices.Clone(v.Shape), axis, d.Size)
	return NewView(v.DType, shape, slices.Insert(v.Strides(), axis, d.Stride), v.Offset)
}

// Equal reports whether two views read the same elements in the same way.
func (v View) Equal(o View) bool {
	return v.Spec.Equal(o.Spec) && v.Offset == o.Offset && slices.Equal(v.strides, o.strides)
}

func reversed[S ~[]int](s S) S {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}

// Operand is a view of host memory. Data is all of the tensor that it is a view of.
type Operand struct {
	View
	Data []byte
}

// Operand returns the view of the whole value.
func (v Value) Operand() Operand { return Operand{v.View(), v.Data} }

// Packed returns an operand that is not [Strided] as a value.
func (o Operand) Packed() Value {
	return Value{o.Spec, o.Data[o.Offset*o.DType.Size():][:o.Bytes()]}
}
