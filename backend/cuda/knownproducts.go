//go:build cuda

package cuda

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// knownProducts check each way of calling cuBLAS, and that it rounds as promised.
func knownProducts(dtype tensor.DType) []knownAnswer {
	if !op.Inexact.Has(dtype) {
		return nil
	}
	dense := func(rows int, values ...complex128) op.Value { return denseOf(dtype, rows, values...) }
	const n = 128 // enough for tensor cores
	square := func(v complex128) op.Value { return filled(dtype, n, n, v) }
	a, b := dense(2, 1, 7, 3, 9, 5, -6), dense(3, 1, 0, 0, 1, 2, 3)
	all := []knownAnswer{
		{op: op.AddMM{Alpha: 1}, operands: []op.Value{a, b}, answer: dense(2, 7, 16, -3, -13)},
		{op: op.AddMM{Alpha: 2, Beta: -1}, operands: []op.Value{a, b, dense(1, 4, 8)}, answer: dense(2, 10, 24, -10, -34)},
	}
	inBatch := func(v op.Value) op.Value { // of two matrices
		v.Shape = tensor.Shape{2, v.Shape[0] / 2, v.Shape[1]}
		return v
	}
	all = append(all, exactly(dense(2, 15, 16, 9, 48), op.AddMM{Alpha: 1}, inBatch(dense(2, 1, 7, 3, 9)), inBatch(dense(4, 1, 2, 2, 2, 0, 1, 1, 5))))
	switch dtype {
	case tensor.Float32: // TF32 would lose the half
		all = append(all, knownAnswer{op: op.AddMM{Alpha: 1}, operands: []op.Value{square(1024.5), square(1)}, answer: square(n * 1024.5)})
	case tensor.Complex64, tensor.Complex128:
		all = append(all, exactly(dense(1, -3+15i), op.AddMM{Alpha: 1, Beta: 2}, dense(1, 1+2i, 3i), dense(2, 3+4i, 1), dense(1, 1+1i)))
		// Gauss's method would add the two parts, and lose the smaller.
		all = append(all, exactly(square(n*(1+0x1p-60i)), op.AddMM{Alpha: 1}, square(1+0x1p-60i), square(1)))
	case tensor.Float16, tensor.BFloat16: // each sum is 128 · 65², which neither type holds until C is taken from it
		all = append(all, knownAnswer{op: op.AddMM{Alpha: 1.0 / n, Beta: 1}, operands: []op.Value{square(65), square(65), square(-4096)}, answer: square(129)})
	}
	return all
}
