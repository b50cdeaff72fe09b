package backendtest

import (
	"cmp"
	"math"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// formula is the reference for one elementwise function. The first four fields
// give exact results, each for its kind of type, and ignore b if the function
// has one operand. A result then wraps or rounds to the operands' type: float64
// is so much wider than the other types that rounding twice equals rounding once.
type formula struct {
	signed   func(a, b int64) int64
	unsigned func(a, b uint64) uint64 // bools too
	real     func(a, b float64) float64
	complex  func(a, b complex128) complex128
	// other serves the remaining types. Its operands are row-major and of one shape.
	other func(m op.Map, operands []op.Value) expected
}

// formulas needs an entry for each row of op.Functions. The cases come from the row.
var formulas = map[op.Func]formula{
	op.Add:      {add[int64], add[uint64], add[float64], add[complex128], nil},
	op.Subtract: {subtract[int64], subtract[uint64], subtract[float64], subtract[complex128], nil},
	op.Multiply: {multiply[int64], multiply[uint64], multiply[float64], nil, complexProduct},
	op.Divide:   {real: func(a, b float64) float64 { return a / b }, other: complexQuotient},
	op.Negative: {negative[int64], negative[uint64], negative[float64], negative[complex128], nil},
	op.Abs: {
		signed:   func(a, _ int64) int64 { return max(a, -a) },
		unsigned: func(a, _ uint64) uint64 { return a },
		real:     func(a, _ float64) float64 { return math.Abs(a) },
		other:    complexAbs,
	},
	op.Maximum: {signed: greater[int64], unsigned: greater[uint64], real: greater[float64]},
	op.Minimum: {signed: lesser[int64], unsigned: lesser[uint64], real: lesser[float64]},
	op.Sqrt:    {real: func(a, _ float64) float64 { return math.Sqrt(a) }},

	op.Exp:     {other: referenceExp},
	op.Log:     {other: approximation(2, math.Log, preciseLog)},
	op.Tanh:    {other: approximation(4, math.Tanh, preciseTanh)},
	op.Sigmoid: {other: approximation(4, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, preciseSigmoid)},
	op.Erf:     {other: approximation(4, math.Erf, preciseErf)},
	op.Pow:     {other: referencePow},

	op.IsEqual:        {other: comparison(func(order float64) bool { return order == 0 })},
	op.IsNotEqual:     {other: comparison(func(order float64) bool { return order != 0 })},
	op.IsLess:         {other: comparison(func(order float64) bool { return order < 0 })},
	op.IsLessEqual:    {other: comparison(func(order float64) bool { return order <= 0 })},
	op.IsGreater:      {other: comparison(func(order float64) bool { return order > 0 })},
	op.IsGreaterEqual: {other: comparison(func(order float64) bool { return order >= 0 })},
	op.LogicalAnd:     {unsigned: func(a, b uint64) uint64 { return a & b }},
	op.LogicalOr:      {unsigned: func(a, b uint64) uint64 { return a | b }},
	op.LogicalNot:     {unsigned: func(a, _ uint64) uint64 { return 1 - a }},

	op.Select: {other: referenceSelect},
	op.Cast:   {other: referenceCast},
}

type (
	ordered interface{ int64 | uint64 | float64 }
	number  interface{ ordered | complex128 }
)

func add[T number](a, b T) T      { return a + b }
func subtract[T number](a, b T) T { return a - b }
func multiply[T number](a, b T) T { return a * b }
func negative[T number](a, _ T) T { return -a }
func greater[T ordered](a, b T) T { return max(a, b) }
func lesser[T ordered](a, b T) T  { return min(a, b) }

// comparison tests the order of two elements: −1, 0 or 1, or NaN if they have none.
func comparison(holds func(order float64) bool) func(op.Map, []op.Value) expected {
	return func(_ op.Map, x []op.Value) expected {
		want := zeros(tensor.Bool, x[0].Shape...)
		for i := range want.Data {
			if holds(orderAt(x[0], x[1], i)) {
				want.Data[i] = 1
			}
		}
		return expected{Value: want}
	}
}

func orderAt(a, b op.Value, i int) float64 {
	switch {
	case isWhole(a.DType):
		return float64(compareWhole(a.DType, wholeAt(a, i), wholeAt(b, i)))
	case imag(at(a, i)) != imag(at(b, i)):
		return nan
	}
	return order(real(at(a, i)), real(at(b, i)))
}

func compareWhole(dtype tensor.DType, a, b uint64) int {
	if isSigned(dtype) {
		return cmp.Compare(int64(a), int64(b))
	}
	return cmp.Compare(a, b)
}

func order(a, b float64) float64 {
	if math.IsNaN(a) || math.IsNaN(b) {
		return nan
	}
	return float64(cmp.Compare(a, b))
}

func referenceSelect(_ op.Map, x []op.Value) expected {
	want := zeros(x[1].DType, x[1].Shape...)
	for i, holds := range x[0].Data {
		copy(elementBytes(want, i), elementBytes(x[2-holds], i))
	}
	return expected{Value: want}
}

// referenceMap broadcasts the operands and applies the function's formula.
func referenceMap(m op.Map, operands []op.Value) expected {
	shape, stretched := commonShape(operands...), make([]op.Value, len(operands))
	for i, v := range operands {
		stretched[i] = stretch(v, shape)
	}
	return formulas[m.Func].apply(m, stretched)
}

func (f formula) apply(m op.Map, operands []op.Value) expected {
	a, b := operands[0], operands[len(operands)-1]
	want := zeros(a.DType, a.Shape...)
	var store func(i int)
	switch dtype := a.DType; {
	case isSigned(dtype) && f.signed != nil:
		store = func(i int) { setWhole(want, i, uint64(f.signed(int64(wholeAt(a, i)), int64(wholeAt(b, i))))) }
	case isWhole(dtype) && !isSigned(dtype) && f.unsigned != nil:
		store = func(i int) { setWhole(want, i, f.unsigned(wholeAt(a, i), wholeAt(b, i))) }
	case dtype.IsFloat() && f.real != nil:
		store = func(i int) { set(want, i, complex(f.real(real(at(a, i)), real(at(b, i))), 0)) }
	case dtype.IsComplex() && f.complex != nil:
		store = func(i int) { set(want, i, f.complex(at(a, i), at(b, i))) }
	default:
		return f.other(m, operands)
	}
	for i := range want.Shape.Count() {
		store(i)
	}
	return expected{Value: want}
}
