package elementwise

import (
	"math"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float      interface{ float32 | float64 }
	realNumber interface{ integer | float }
	number     interface {
		realNumber | complex64 | complex128
	}
)

// group is some of one type's kernels in plain Go. A function joins the group of
// the types that it takes. The 16-bit floats borrow float32's kernels.
type group = map[op.Func]func(*operands)

var portableKernels = byType[[]group]{
	tensor.Bool:       {ofNumbers[uint8](), ofReals[uint8](), ofBools()},
	tensor.Int8:       integers[int8](),
	tensor.Int16:      integers[int16](),
	tensor.Int32:      integers[int32](),
	tensor.Int64:      integers[int64](),
	tensor.Uint8:      integers[uint8](),
	tensor.Uint16:     integers[uint16](),
	tensor.Uint32:     integers[uint32](),
	tensor.Uint64:     integers[uint64](),
	tensor.Float16:    {{op.Select: choose[uint16]}},
	tensor.BFloat16:   {{op.Select: choose[uint16]}},
	tensor.Float32:    {ofNumbers[float32](), ofReals[float32](), ofFloats[float32]()},
	tensor.Float64:    {ofNumbers[float64](), ofReals[float64](), ofFloats[float64]()},
	tensor.Complex64:  {ofNumbers[complex64](), ofComplexes[float32]()},
	tensor.Complex128: {ofNumbers[complex128](), ofComplexes[float64]()},
}

func integers[T integer]() []group { return []group{ofNumbers[T](), ofReals[T](), ofIntegers[T]()} }

// unaryRun and binaryRun are a kernel's result and operands. Their methods are small
// enough that the compiler inlines them, and with them the function that they take.
type (
	unaryRun[R, T any] struct {
		z []R
		x []T
	}
	binaryRun[R, T any] struct {
		z    []R
		x, y []T
	}
)

func unary[R, T any](o *operands) unaryRun[R, T] {
	return unaryRun[R, T]{raw.As[R](o.dst), raw.As[T](o.src[0])}
}

func binary[R, T any](o *operands) binaryRun[R, T] {
	return binaryRun[R, T]{raw.As[R](o.dst), raw.As[T](o.src[0]), raw.As[T](o.src[1])}
}

func (r unaryRun[R, T]) set(f func(T) R) {
	z := r.z
	for i, x := range r.x[:len(z)] {
		z[i] = f(x)
	}
}

func (r binaryRun[R, T]) set(f func(a, b T) R) {
	z, y := r.z, r.y[:len(r.z)]
	for i, x := range r.x[:len(z)] {
		z[i] = f(x, y[i])
	}
}

func choose[T any](o *operands) {
	z, sides := raw.As[T](o.dst), [2][]T{raw.As[T](o.src[2]), raw.As[T](o.src[1])}
	for i, condition := range o.src[0][:len(z)] {
		z[i] = sides[condition&1][i]
	}
}

func ofNumbers[T number]() group {
	return group{
		op.Add:        func(o *operands) { binary[T, T](o).set(func(a, b T) T { return a + b }) },
		op.Subtract:   func(o *operands) { binary[T, T](o).set(func(a, b T) T { return a - b }) },
		op.Negative:   func(o *operands) { unary[T, T](o).set(func(x T) T { return -x }) },
		op.IsEqual:    func(o *operands) { binary[bool, T](o).set(func(a, b T) bool { return a == b }) },
		op.IsNotEqual: func(o *operands) { binary[bool, T](o).set(func(a, b T) bool { return a != b }) },
		op.Select:     choose[T],
	}
}

func ofReals[T realNumber]() group {
	return group{
		op.Multiply:       func(o *operands) { binary[T, T](o).set(func(a, b T) T { return a * b }) },
		op.Maximum:        func(o *operands) { binary[T, T](o).set(func(a, b T) T { return max(a, b) }) },
		op.Minimum:        func(o *operands) { binary[T, T](o).set(func(a, b T) T { return min(a, b) }) },
		op.IsLess:         func(o *operands) { binary[bool, T](o).set(func(a, b T) bool { return a < b }) },
		op.IsLessEqual:    func(o *operands) { binary[bool, T](o).set(func(a, b T) bool { return a <= b }) },
		op.IsGreater:      func(o *operands) { binary[bool, T](o).set(func(a, b T) bool { return a > b }) },
		op.IsGreaterEqual: func(o *operands) { binary[bool, T](o).set(func(a, b T) bool { return a >= b }) },
	}
}

func ofBools() group {
	return group{
		op.LogicalAnd: func(o *operands) { binary[uint8, uint8](o).set(func(a, b uint8) uint8 { return a & b }) },
		op.LogicalOr:  func(o *operands) { binary[uint8, uint8](o).set(func(a, b uint8) uint8 { return a | b }) },
		op.LogicalNot: func(o *operands) { unary[uint8, uint8](o).set(func(x uint8) uint8 { return x ^ 1 }) },
	}
}

func ofIntegers[T integer]() group {
	return group{
		op.Abs: func(o *operands) {
			unary[T, T](o).set(func(x T) T {
				if x < 0 {
					return -x
				}
				return x
			})
		},
	}
}

func ofFloats[T float]() group {
	// inFloat64 rounds f's result again, which leaves an exact square root exact.
	inFloat64 := func(f func(float64) float64) func(*operands) {
		return func(o *operands) { unary[T, T](o).set(func(x T) T { return T(f(float64(x))) }) }
	}
	return group{
		op.Divide:  func(o *operands) { binary[T, T](o).set(func(a, b T) T { return a / b }) },
		op.Exp:     func(o *operands) { unary[T, T](o).set(func(x T) T { return T(o.alphaRe) * T(realExp(float64(x))) }) },
		op.Pow:     func(o *operands) { binary[T, T](o).set(func(a, b T) T { return T(pow(float64(a), float64(b))) }) },
		op.Abs:     inFloat64(math.Abs),
		op.Sqrt:    inFloat64(math.Sqrt),
		op.Log:     inFloat64(logarithm),
		op.Tanh:    inFloat64(math.Tanh),
		op.Sigmoid: inFloat64(sigmoid),
		op.Erf:     inFloat64(math.Erf),
	}
}

// ofComplexes takes the type of a part.
func ofComplexes[T float]() group {
	return group{
		op.Multiply: func(o *operands) { binary[[2]T, [2]T](o).set(complexProduct[T]) },
		op.Divide:   func(o *operands) { binary[[2]T, [2]T](o).set(complexQuotient[T]) },
		op.Abs: func(o *operands) {
			unary[T, [2]T](o).set(func(x [2]T) T { return T(hypot(float64(x[0]), float64(x[1]))) })
		},
		op.Exp: func(o *operands) { complexExps[T](o, nil) },
	}
}
