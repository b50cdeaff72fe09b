package elementwise

import (
	"math"
	"math/bits"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// casts is the kernels from one type to others. [table.addStaged] makes the rest of
// those from a 16-bit float, and those from a real type to a complex one.
type casts = map[tensor.DType]func(*operands)

var portableCasts = byType[casts]{
	tensor.Bool:     fromInteger[uint8](),
	tensor.Int8:     fromInteger[int8](),
	tensor.Int16:    fromInteger[int16](),
	tensor.Int32:    fromInteger[int32](),
	tensor.Int64:    fromInteger[int64](),
	tensor.Uint8:    fromInteger[uint8](),
	tensor.Uint16:   fromInteger[uint16](),
	tensor.Uint32:   fromInteger[uint32](),
	tensor.Uint64:   fromInteger[uint64](),
	tensor.Float16:  {tensor.Float32: func(o *operands) { unary[float32, tensor.F16](o).set(tensor.F16.Float32) }},
	tensor.BFloat16: {tensor.Float32: func(o *operands) { unary[float32, tensor.BF16](o).set(tensor.BF16.Float32) }},
	tensor.Float32:  fromFloat[float32](tensor.Complex64),
	tensor.Float64:  fromFloat[float64](tensor.Complex128),
	tensor.Complex64: {
		tensor.Bool: notZero[complex64], tensor.Complex128: convert[float64, float32],
	},
	tensor.Complex128: {
		tensor.Bool: notZero[complex128], tensor.Complex64: convert[float32, float64],
	},
}

func fromInteger[T integer]() casts {
	return casts{
		tensor.Bool: notZero[T], tensor.Float32: convert[float32, T], tensor.Float64: convert[float64, T],
		tensor.Int8: convert[uint8, T], tensor.Int16: convert[uint16, T], tensor.Int32: convert[uint32, T], tensor.Int64: convert[uint64, T],
		tensor.Uint8: convert[uint8, T], tensor.Uint16: convert[uint16, T], tensor.Uint32: convert[uint32, T], tensor.Uint64: convert[uint64, T],
		tensor.Float16: func(o *operands) {
			unary[tensor.F16, T](o).set(func(x T) tensor.F16 { return tensor.NewF16(sticky(x)) })
		},
		tensor.BFloat16: func(o *operands) {
			unary[tensor.BF16, T](o).set(func(x T) tensor.BF16 { return tensor.NewBF16(sticky(x)) })
		},
	}
}

// fromFloat takes the complex type whose parts are T.
func fromFloat[T float](pair tensor.DType) casts {
	return casts{
		tensor.Bool: notZero[T], tensor.Float32: convert[float32, T], tensor.Float64: convert[float64, T],
		tensor.Int8:   saturate[T, int8](math.MinInt8, math.MaxInt8),
		tensor.Int16:  saturate[T, int16](math.MinInt16, math.MaxInt16),
		tensor.Int32:  saturate[T, int32](math.MinInt32, math.MaxInt32),
		tensor.Int64:  saturate[T, int64](math.MinInt64, math.MaxInt64),
		tensor.Uint8:  saturate[T, uint8](0, math.MaxUint8),
		tensor.Uint16: saturate[T, uint16](0, math.MaxUint16),
		tensor.Uint32: saturate[T, uint32](0, math.MaxUint32),
		tensor.Uint64: saturate[T, uint64](0, math.MaxUint64),
		tensor.Float16: func(o *operands) {
			unary[tensor.F16, T](o).set(func(x T) tensor.F16 { return tensor.NewF16(float64(x)) })
		},
		tensor.BFloat16: func(o *operands) {
			unary[tensor.BF16, T](o).set(func(x T) tensor.BF16 { return tensor.NewBF16(float64(x)) })
		},
		pair: func(o *operands) { unary[[2]T, T](o).set(func(x T) [2]T { return [2]T{x} }) },
	}
}

func copyBytes(o *operands) {
	if o.stream {
		raw.Stream(o.dst, o.src[0])
	} else {
		copy(o.dst, o.src[0])
	}
}

func convert[R, T realNumber](o *operands) { unary[R, T](o).set(func(x T) R { return R(x) }) }
func notZero[T number](o *operands)        { unary[bool, T](o).set(func(x T) bool { return x != 0 }) }

// saturate truncates, and gives 0 for NaN. If T cannot hold the greatest integer, it
// rounds up to the power of two that is the first number out of range.
func saturate[T float, R integer](least, greatest R) func(*operands) {
	return func(o *operands) {
		low, high := T(least), T(greatest)
		unary[R, T](o).set(func(x T) R {
			switch {
			case x >= high:
				return greatest
			case x > low:
				return R(x)
			case x <= low:
				return least
			}
			return 0
		})
	}
}

// sticky returns a float64 that rounds to a shorter type as x does. The bits that do
// not fit are replaced by one that says whether any was set.
func sticky[T integer](x T) float64 {
	magnitude, sign := uint64(x), 1.0
	if x < 0 {
		magnitude, sign = -magnitude, -1
	}
	if lost := uint64(1)<<max(0, bits.Len64(magnitude)-53) - 1; magnitude&lost != 0 {
		magnitude = magnitude&^lost | (lost + 1)
	}
	return sign * float64(magnitude)
}
