//go:build cuda

package cuda

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// castAnswers converts a type to and from one of each width.
func castAnswers(dtype tensor.DType) (all []knownAnswer) {
	for _, other := range []tensor.DType{tensor.Float32, tensor.Int64, tensor.Complex128} {
		for _, types := range [][2]tensor.DType{{dtype, other}, {other, dtype}} {
			if from, to := types[0], types[1]; to.IsComplex() || !from.IsComplex() {
				all = append(all, exactly(denseOf(to, 1, 1, 0, 1), op.Map{Func: op.Cast, To: to}, denseOf(from, 1, 1, 0, 1)))
			}
		}
	}
	if dtype.IsFloat() {
		x := denseOf(dtype, 1, -2.5, 300, -300, complex(math.NaN(), 0))
		all = append(all, exactly(denseOf(tensor.Int8, 1, -2, 127, -128, 0), op.Map{Func: op.Cast, To: tensor.Int8}, x))
	}
	return all
}

func softmaxAnswers(dtype tensor.DType) []knownAnswer {
	if !dtype.IsFloat() {
		return nil
	}
	const wide = 2048 // more than one warp takes
	x, p := denseOf(dtype, 2, 100, 99, 0, complex(math.Inf(-1), 0)), complex(1/(1+1/math.E), 0)
	return []knownAnswer{
		nearly(denseOf(dtype, 2, p, 1-p, 1, 0), op.Softmax{Axis: 1}, x),
		exactly(filled(dtype, 1, wide, 1.0/wide), op.Softmax{Axis: 1}, filled(dtype, 1, wide, 7)),
	}
}

// indexAnswers check Take, IndexAdd, and the sparse product whose kernel IndexAdd shares.
func indexAnswers(dtype tensor.DType) []knownAnswer {
	if !hasOwnKernels(dtype) {
		return nil
	}
	vector := func(dtype tensor.DType, values ...complex128) op.Value {
		v := denseOf(dtype, 1, values...)
		v.Shape = v.Shape[1:]
		return v
	}
	x := denseOf(dtype, 3, 1, 2, 3, 4, 5, 6)
	all := []knownAnswer{
		exactly(denseOf(dtype, 2, 5, 6, 9, 9), op.Take{Fill: true}, x, vector(tensor.Int32, 2, -1), vector(dtype, 9)),
		exactly(denseOf(dtype, 3, 21, 22, 3, 4, 45, 46), op.IndexAdd{}, x, vector(tensor.Int64, 2, 0, 2), denseOf(dtype, 3, 10, 20, 30)),
	}
	if op.Inexact.Has(dtype) {
		s := sparseOf(dtype, []int64{0, 1, 3}, []int64{1, 0, 2}, 2, 4, -1)
		return append(all, exactly(denseOf(dtype, 2, 6, 8, -1, 2), op.AddMM{Alpha: 1}, s, x))
	}
	many := slices.Concat(slices.Repeat([]complex128{1}, 600), []complex128{0}) // more than one warp sorts
	return append(all,
		exactly(denseOf(dtype, 3, 2, 3, 603, 604, 5, 6), op.IndexAdd{}, x, vector(tensor.Int32, many...), vector(dtype, 1)),
		knownAnswer{op: op.Take{}, operands: []op.Value{x, vector(tensor.Int64, 0, 7, -1)}, fault: &op.IndexError{Index: 7, Length: 3}},
	)
}
