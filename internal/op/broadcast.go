package op

import (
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

// Loop is one level of an elementwise loop nest.
type Loop struct {
	Size    int
	Strides [2]int // of each operand, in elements; 0 where it is broadcast
}

// Loops returns the fewest nested loops, outermost first and at least one, that
// visit a row-major result of the given shape in order while reading one or two
// dense operands that broadcast to it.
func Loops(shape tensor.Shape, operands ...Spec) []Loop {
	loops := make([]Loop, len(shape), len(shape)+1)
	for i, s := range operands {
		for axis, stride := range s.BroadcastStrides(len(shape)) {
			loops[axis].Strides[i] = stride
		}
	}
	merged := loops[:0]
	for axis, loop := range loops {
		loop.Size = shape[axis]
		whole := [2]int{loop.Size * loop.Strides[0], loop.Size * loop.Strides[1]}
		switch last := len(merged) - 1; {
		case loop.Size == 1:
		case last >= 0 && merged[last].Strides == whole:
			merged[last] = Loop{merged[last].Size * loop.Size, loop.Strides}
		default:
			merged = append(merged, loop)
		}
	}
	if len(merged) == 0 {
		merged = append(merged, Loop{Size: 1, Strides: [2]int{1, 1}})
	}
	return merged
}
