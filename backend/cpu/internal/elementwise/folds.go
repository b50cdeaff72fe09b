package elementwise

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// portableFolds has the [kernel.fold] of each function that a reduction uses, for
// the types that it accumulates in.
var portableFolds = byType[group]{
	tensor.Bool:       realFolds[uint8](),
	tensor.Int8:       realFolds[int8](),
	tensor.Int16:      realFolds[int16](),
	tensor.Int32:      realFolds[int32](),
	tensor.Int64:      realFolds[int64](),
	tensor.Uint8:      realFolds[uint8](),
	tensor.Uint16:     realFolds[uint16](),
	tensor.Uint32:     realFolds[uint32](),
	tensor.Uint64:     realFolds[uint64](),
	tensor.Float32:    realFolds[float32](),
	tensor.Float64:    realFolds[float64](),
	tensor.Complex64:  {op.Add: eachRow(sumOf[complex64])},
	tensor.Complex128: {op.Add: eachRow(sumOf[complex128])},
}

func realFolds[T realNumber]() group {
	return group{op.Add: eachRow(sumOf[T]), op.Maximum: eachRow(slices.Max[[]T]), op.Minimum: eachRow(slices.Min[[]T])}
}

func eachRow[T any](fold func(row []T) T) func(*operands) {
	return func(o *operands) {
		z := raw.As[T](o.dst)
		for i := range z {
			z[i] = fold(raw.As[T](o.src[0][i*o.rowBytes:][:o.rowBytes]))
		}
	}
}

// sumOf adds pairwise, down to runs that four running sums share.
func sumOf[T number](x []T) T {
	if half := len(x) / 2; half > 64 {
		return sumOf(x[:half]) + sumOf(x[half:])
	}
	var a, b, c, d T
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
	}
	for _, v := range x {
		a += v
	}
	return (a + b) + (c + d)
}
