package op

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// broadcast returns the shape that NumPy gives an elementwise result.
func broadcast(a, b tensor.Shape) (tensor.Shape, bool) {
	if slices.Equal(a, b) {
		return a, true
	}
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	tail := shape[len(a)-len(b):]
	for axis, n := range b {
		if tail[axis] == 1 {
			tail[axis] = n
		} else if n != 1 && n != tail[axis] {
			return nil, false
		}
	}
	return shape, true
}

func broadcastsTo(from, to tensor.Shape) bool {
	shape, ok := broadcast(from, to)
	return ok && slices.Equal(shape, to)
}

// broadcastAll returns the shape that a caller's operands broadcast to, or names two that do not.
func broadcastAll(operands []Spec, names []string) (tensor.Shape, error) {
	for i, s := range operands {
		for j, earlier := range operands[:i] {
			if _, ok := broadcast(earlier.Shape, s.Shape); !ok {
				return nil, fmt.Errorf("%s is %v but %s is %v: the shapes do not broadcast", names[j], earlier.Shape, names[i], s.Shape)
			}
		}
	}
	return CommonShape(operands), nil
}

// CommonShape returns the shape that checked operands broadcast to.
func CommonShape(operands []Spec) tensor.Shape {
	shape := operands[0].Shape
	for _, s := range operands[1:] {
		shape, _ = broadcast(shape, s.Shape)
	}
	return shape
}

// splitBroadcast is [Splitter.Split] for operands that broadcast to the given rank.
func splitBroadcast(axis, rank int, operands []Spec) []int {
	axes := make([]int, len(operands))
	for i, s := range operands {
		if axes[i] = axis - rank + len(s.Shape); axes[i] < 0 || s.Shape[axes[i]] == 1 {
			axes[i] = Whole
		}
	}
	return axes
}

// Loop is one level of an elementwise loop nest.
type Loop struct {
	Size    int
	Strides []int // of each view, in elements; 0 where it is broadcast
}

// Loops returns the fewest nested loops, outermost first and at least one, that
// visit a row-major result of the given shape in order while reading dense views
// that broadcast to it.
func Loops(shape tensor.Shape, views ...View) []Loop {
	n, rank := len(views), len(shape)
	strides := make([]int, n*max(rank, 1))
	for i, v := range views {
		for axis, stride := range v.BroadcastStrides(rank) {
			strides[axis*n+i] = stride
		}
	}
	loops := make([]Loop, 0, rank+1)
	for axis, size := range shape {
		inner := strides[axis*n:][:n:n]
		continues := func(outer, inner int) bool { return outer == size*inner }
		switch last := len(loops) - 1; {
		case size == 1:
		case last >= 0 && slices.EqualFunc(loops[last].Strides, inner, continues):
			loops[last] = Loop{loops[last].Size * size, inner}
		default:
			loops = append(loops, Loop{size, inner})
		}
	}
	if len(loops) == 0 {
		loops = append(loops, Loop{1, slices.Repeat([]int{1}, n)})
	}
	return loops
}
