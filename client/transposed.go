package client

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Transposed returns x with its last two axes swapped, as an operand: the transpose
// of a dense or sparse matrix, or of each matrix in a batch. Nothing is copied or
// conjugated. For a batch, it adds a [Chain.Permute] step before the one that reads it.
func Transposed(x Operand) Operand { return transposed{x} }

type transposed struct{ x Operand }

func (t transposed) DType() tensor.DType {
	if isNil(t.x) {
		return 0
	}
	return t.x.DType()
}

func (t transposed) Shape() tensor.Shape {
	if isNil(t.x) {
		return nil
	}
	return swapLastTwo(t.x.Shape())
}

func swapLastTwo(list []int) []int {
	if n := len(list); n >= 2 {
		return append(list[:n-2:n-2], list[n-1], list[n-2])
	}
	return list
}

// permuteBatches returns the operands with a step in place of each transposed batch.
func (c *Chain) permuteBatches(operands []Operand) []Operand {
	for i, x := range operands {
		if t, ok := x.(transposed); ok && len(t.Shape()) > 2 {
			axes := make([]int, len(t.Shape()))
			for axis := range axes {
				axes[axis] = axis
			}
			operands = slices.Concat(operands[:i], []Operand{c.plain(op.Permute{Axes: swapLastTwo(axes)}, t.x)}, operands[i+1:])
		}
	}
	return operands
}
