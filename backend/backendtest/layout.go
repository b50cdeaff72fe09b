package backendtest

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// positions lists the offsets that a walk in row-major order visits.
func positions(shape, strides []int) []int {
	offsets := []int{0}
	for axis, n := range shape {
		longer := make([]int, 0, len(offsets)*n)
		for _, offset := range offsets {
			for i := range n {
				longer = append(longer, offset+i*strides[axis])
			}
		}
		offsets = longer
	}
	return offsets
}

// gather returns the row-major tensor that reads v's storage with the given offset and strides.
func gather(v op.Value, shape tensor.Shape, offset int, strides []int) op.Value {
	// With a leading axis of length 1, a scalar has a last axis too.
	sides, strides, last := append([]int{1}, shape...), append([]int{0}, strides...), len(shape)
	packed := zeros(v.DType, shape...)
	moveRows[v.DType.Size()](packed.Data, v.Data, positions(sides[:last], strides), offset, sides[last], strides[last])
	return packed
}

// lookUp returns the tensor of v's stored elements at the given positions.
func lookUp(v op.Value, shape tensor.Shape, at []int) op.Value {
	packed := zeros(v.DType, shape...)
	moveRows[v.DType.Size()](packed.Data, v.Data, at, 0, 1, 0)
	return packed
}

// moveRows is indexed by the size of an element.
var moveRows = [...]func(to, from []byte, starts []int, offset, length, stride int){
	1: move[uint8], 2: move[uint16], 4: move[uint32], 8: move[[2]uint32], 16: move[[2]uint64],
}

func move[T any](to, from []byte, starts []int, offset, length, stride int) {
	dst, src := raw.As[T](to), raw.As[T](from)
	for row, start := range starts {
		for i := range length {
			dst[row*length+i] = src[offset+start+i*stride]
		}
	}
}

func reversed(s []int) []int {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}

// transpose reverses the axes of a row-major or sparse value, moving its elements.
func transpose(v op.Value) op.Value {
	if v.IsSparse() {
		return transposeSparse(v)
	}
	return gather(v, reversed(v.Shape), 0, reversed(v.Shape.Strides()))
}

// inLayout stores the tensor that a dense value holds in the given order.
func inLayout(v op.Value, layout op.Layout) op.Value {
	switch {
	case v.Layout == layout || v.IsSparse():
		return v
	case layout == op.RowMajor:
		return transpose(reshape(v, reversed(v.Shape)...))
	}
	v.Data, v.Layout = transpose(v).Data, layout
	return v
}

// reshape reads v's storage as a row-major tensor of another shape.
func reshape(v op.Value, shape ...int) op.Value {
	return op.Value{Spec: op.Spec{DType: v.DType, Shape: shape}, Data: v.Data}
}

// commonShape returns the shape to which values broadcast.
func commonShape(values ...op.Value) (shape tensor.Shape) {
	for _, v := range values {
		shape = append(slices.Repeat(tensor.Shape{1}, max(len(v.Shape)-len(shape), 0)), shape...)
		for axis, n := range v.Shape {
			if n != 1 {
				shape[len(shape)-len(v.Shape)+axis] = n
			}
		}
	}
	return shape
}

// stretch broadcasts a row-major value to a shape.
func stretch(v op.Value, shape tensor.Shape) op.Value {
	if slices.Equal(v.Shape, shape) {
		return v
	}
	return gather(v, shape, 0, broadcastStrides(v.Shape, len(shape)))
}

// broadcastStrides reads a row-major tensor as one of a higher rank.
func broadcastStrides(shape tensor.Shape, rank int) []int {
	strides := make([]int, rank)
	for axis, n := range shape {
		if n != 1 {
			strides[rank-len(shape)+axis] = shape[axis+1:].Count()
		}
	}
	return strides
}
