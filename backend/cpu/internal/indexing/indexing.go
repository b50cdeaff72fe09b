// Package indexing moves slices of tensors along an axis: Take, IndexAdd and Concat.
package indexing

import (
	"context"

	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

type index interface{ int32 | int64 }

// taskBytes of memory take about 50 µs to copy.
const taskBytes = 512 << 10

// inTasks runs body on ranges of [0, n), each of whose items moves so many bytes.
func inTasks(ctx context.Context, threads, n, itemBytes int, body func(from, to int)) error {
	each := max(1, taskBytes/itemBytes)
	return parallel.For(ctx, threads, (n+each-1)/each, func(_, task int) { body(task*each, min((task+1)*each, n)) })
}

// checkIndices returns an [op.IndexError] for the first index outside an axis.
func checkIndices[I index](indices []I, length int) error {
	for _, i := range indices {
		if uint64(i) >= uint64(length) {
			return &op.IndexError{Index: int64(i), Length: length}
		}
	}
	return nil
}

// axes is some adjacent axes of a view, merged where their strides allow.
type axes struct {
	loops []op.Loop // outermost first
	count int       // of elements
	// run and stride describe the innermost loop.
	run, stride int
}

func newAxes(shape tensor.Shape, strides []int) axes {
	loops := op.Loops(shape, op.NewView(tensor.Uint8, shape, strides, 0))
	last := loops[len(loops)-1]
	return axes{loops, shape.Count(), last.Size, last.Strides[0]}
}

// offset returns where element i lies, counting in row-major order.
func (a *axes) offset(i int) int {
	offset := 0
	for level := len(a.loops) - 1; level > 0; level-- {
		loop := &a.loops[level]
		offset, i = offset+i%loop.Size*loop.Strides[0], i/loop.Size
	}
	return offset + i*a.loops[0].Strides[0]
}
