package op

import (
	"fmt"
	"math/bits"

	"github.com/linalgd/linalgd/tensor"
)

// AxisSet is some of a tensor's axes.
type AxisSet uint32

// AxesOf checks a caller's axes. Negative ones count from the end, and none means all.
func AxesOf(shape tensor.Shape, given []int) (set AxisSet, err error) {
	if len(given) == 0 {
		return 1<<len(shape) - 1, nil
	}
	for _, n := range given {
		axis, err := AxisOf(shape, n)
		if err != nil {
			return 0, err
		}
		if set.Has(axis) {
			return 0, fmt.Errorf("axis %d is named twice", axis)
		}
		set |= 1 << axis
	}
	return set, nil
}

// AxisOf checks a caller's axis, and counts it from the start.
func AxisOf(shape tensor.Shape, given int) (int, error) {
	rank := len(shape)
	if given < -rank || given >= rank {
		return 0, fmt.Errorf("X is %v, which has no axis %d", shape, given)
	}
	return (given + rank) % rank, nil
}

// Has reports whether the set includes an axis.
func (s AxisSet) Has(axis int) bool { return s>>axis&1 != 0 }

func (s AxisSet) first() int { return bits.TrailingZeros32(uint32(s)) }

// reduce returns the shape that is left without these axes, and the elements in a slice along them.
func (s AxisSet) reduce(shape tensor.Shape, keepDims bool) (kept tensor.Shape, length int) {
	kept, length = make(tensor.Shape, 0, len(shape)+1), 1
	for axis, n := range shape {
		if s.Has(axis) {
			length, n = length*n, 1
		}
		if keepDims || !s.Has(axis) {
			kept = append(kept, n)
		}
	}
	return kept, length
}

// Dim is a run of axes that can be walked with one stride.
type Dim struct {
	Size, Stride int // in elements
}

// Reduction is where a view's slices lie. Both lists are in row-major order, hold
// no axis of length 1, and may be empty.
type Reduction struct {
	Kept    []Dim // walking these gives each slice's start, in result order
	Reduced []Dim // walking these gives a slice's elements, in index order
	Slices  int   // the product of Kept's sizes
	Length  int   // the product of Reduced's sizes
}

// Reduction returns the slices of x along these axes.
func (s AxisSet) Reduction(x View) Reduction {
	r := Reduction{Slices: 1, Length: 1}
	for axis, stride := range x.Strides() {
		dims, count, n := &r.Kept, &r.Slices, x.Shape[axis]
		if s.Has(axis) {
			dims, count = &r.Reduced, &r.Length
		}
		*count *= n
		switch last := len(*dims) - 1; {
		case n == 1:
		case last >= 0 && (*dims)[last].Stride == n*stride:
			(*dims)[last] = Dim{(*dims)[last].Size * n, stride}
		default:
			*dims = append(*dims, Dim{n, stride})
		}
	}
	return r
}
