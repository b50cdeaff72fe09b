package op

import (
	"math"

	"github.com/linalgd/linalgd/tensor"
)

// Func is an elementwise function. Its number is the protocol's.
type Func uint8

// The functions. Those whose plain names are a [Condition]'s start with Is.
const (
	Add Func = iota + 1
	Subtract
	Exp
	Cast
	Multiply
	Maximum
	Minimum
	Divide
	Negative
	Abs
	Sqrt
	Log
	Tanh
	Sigmoid
	Erf
	Pow
	IsEqual
	IsNotEqual
	IsLess
	IsLessEqual
	IsGreater
	IsGreaterEqual
	LogicalAnd
	LogicalOr
	LogicalNot
	Select
)

// Function is what the project knows of a [Func], apart from its kernels.
type Function struct {
	Name     string
	Operands []string // their names
	Types    Types    // that the operands may share
	// Result gives the result's type from the operands'. If nil, it is the same.
	Result func(tensor.DType) tensor.DType
	// Flops is the cost for each byte of an operand, beyond moving that byte.
	Flops float64
	Doc   string
	// Example is operands and then their result, which hold in every accepted type
	// to within its rounding.
	Example []float64
}

var unary, binary = []string{"X"}, []string{"A", "B"}

// Functions is the table of elementwise functions, indexed by [Func]. Row 0 is empty.
var Functions = []Function{
	Add:      {"add", binary, Numeric, nil, 0, "A + B", []float64{7, 3, 10}},
	Subtract: {"subtract", binary, Numeric, nil, 0, "A − B", []float64{7, 3, 4}},
	Exp:      {"exp", unary, Inexact, nil, 10, "alpha·exp(X)", []float64{1, math.E}},
	Cast:     {"cast", unary, AnyType, nil, 0, "X in another type", []float64{1, 1}},
	Multiply: {"multiply", binary, Numeric, nil, 0, "A · B", []float64{7, 3, 21}},
	Maximum:  {"maximum", binary, Real, nil, 0, "the greater of A and B", []float64{0, 1, 1}},
	Minimum:  {"minimum", binary, Real, nil, 0, "the lesser of A and B", []float64{1, 0, 0}},
	Divide:   {"divide", binary, Inexact, nil, 2, "A / B", []float64{21, 3, 7}},
	Negative: {"negative", unary, Numeric, nil, 0, "−X", []float64{0, 0}},
	Abs:      {"abs", unary, Numeric, realPart, 0, "the magnitude of X", []float64{7, 7}},
	Sqrt:     {"sqrt", unary, Floats, nil, 2, "the square root of X", []float64{49, 7}},
	Log:      {"log", unary, Floats, nil, 15, "the natural logarithm of X", []float64{2, math.Ln2}},
	Tanh:     {"tanh", unary, Floats, nil, 15, "the hyperbolic tangent of X", []float64{1, 0.7615941559557649}},
	Sigmoid:  {"sigmoid", unary, Floats, nil, 15, "1 / (1 + exp(−X))", []float64{1, 0.7310585786300049}},
	Erf:      {"erf", unary, Floats, nil, 20, "the error function of X", []float64{1, 0.8427007929497149}},
	Pow:      {"pow", binary, Floats, nil, 50, "A to the power B", []float64{7, 2, 49}},

	IsEqual:        {"equal", binary, AnyType, boolean, 0, "whether A = B", []float64{1, 1, 1}},
	IsNotEqual:     {"not_equal", binary, AnyType, boolean, 0, "whether A ≠ B", []float64{1, 0, 1}},
	IsLess:         {"less", binary, Real, boolean, 0, "whether A < B", []float64{0, 1, 1}},
	IsLessEqual:    {"less_equal", binary, Real, boolean, 0, "whether A ≤ B", []float64{1, 1, 1}},
	IsGreater:      {"greater", binary, Real, boolean, 0, "whether A > B", []float64{1, 0, 1}},
	IsGreaterEqual: {"greater_equal", binary, Real, boolean, 0, "whether A ≥ B", []float64{1, 1, 1}},
	LogicalAnd:     {"logical_and", binary, Bools, nil, 0, "whether A and B hold", []float64{1, 1, 1}},
	LogicalOr:      {"logical_or", binary, Bools, nil, 0, "whether A or B holds", []float64{0, 1, 1}},
	LogicalNot:     {"logical_not", unary, Bools, nil, 0, "whether X does not hold", []float64{0, 1}},
	Select:         {"where", []string{"COND", "A", "B"}, AnyType, nil, 0, "A where COND holds, and B elsewhere", []float64{0, 0, 1, 1}},
}

func boolean(tensor.DType) tensor.DType { return tensor.Bool }

func realPart(dtype tensor.DType) tensor.DType {
	if dtype.IsComplex() {
		return dtype - tensor.Complex64 + tensor.Float32
	}
	return dtype
}

// Conditions returns how many of f's first operands are bool, whatever type the others share.
func (f Func) Conditions() int {
	if f == Select {
		return 1
	}
	return 0
}

// Known reports whether the table has a row for f.
func (f Func) Known() bool { return f > 0 && int(f) < len(Functions) }

func (f Func) String() string {
	if !f.Known() {
		return "map"
	}
	return Functions[f].Name
}

// TakesSparse reports whether f has a form for sparse operands, [SparseAdd].
func (f Func) TakesSparse() bool { return f == Add || f == Subtract }

// Map returns the operation that applies f with default parameters.
func (f Func) Map() Map {
	if f == Exp {
		return Map{Func: f, Alpha: 1}
	}
	return Map{Func: f}
}
