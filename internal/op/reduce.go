package op

import (
	"cmp"
	"fmt"
	"math"

	"github.com/linalgd/linalgd/tensor"
)

// ReduceFunc is a way to combine the elements of a slice. Its number is the protocol's.
type ReduceFunc uint8

// The reductions.
const (
	Sum ReduceFunc = iota + 1
	Mean
	MaxValue
	MinValue
)

// Reducer is what the project knows of a [ReduceFunc], apart from its kernels.
type Reducer struct {
	Name  string
	Types Types
	// Accumulator and Result give those types from the operand's.
	Accumulator, Result func(tensor.DType) tensor.DType
	// Empty is the result for a slice with no elements. If nil, that is an error.
	Empty *float64
	// Example is a slice and then its result, for every accepted type.
	Example []float64
}

// Reducers is the table of reductions, indexed by [ReduceFunc]. Row 0 is empty.
var Reducers = []Reducer{
	Sum:      {"sum", AnyType, sumAccumulator, sumResult, new(0.0), []float64{1, 0, 1, 1, 3}},
	Mean:     {"mean", AnyType, meanAccumulator, meanResult, new(math.NaN()), []float64{1, 0, 1, 1, 0.75}},
	MaxValue: {"max", Real, unchanged, unchanged, nil, []float64{0, 0, 1, 0, 1}},
	MinValue: {"min", Real, unchanged, unchanged, nil, []float64{1, 1, 0, 1, 0}},
}

// sumResult widens integers and bools to 64 bits.
func sumResult(dtype tensor.DType) tensor.DType {
	switch {
	case Inexact.Has(dtype):
		return dtype
	case dtype.IsUnsigned():
		return tensor.Uint64
	}
	return tensor.Int64
}

// sumAccumulator also widens the 16-bit floating types. A device may use a wider one.
func sumAccumulator(dtype tensor.DType) tensor.DType {
	if dtype.IsFloat() {
		return max(dtype, tensor.Float32)
	}
	return sumResult(dtype)
}

// meanResult is float64 for integers and bools.
func meanResult(dtype tensor.DType) tensor.DType {
	if Inexact.Has(dtype) {
		return dtype
	}
	return tensor.Float64
}

func meanAccumulator(dtype tensor.DType) tensor.DType { return sumAccumulator(meanResult(dtype)) }

func unchanged(dtype tensor.DType) tensor.DType { return dtype }

// Known reports whether the table has a row for f.
func (f ReduceFunc) Known() bool { return f > 0 && int(f) < len(Reducers) }

func (f ReduceFunc) String() string { return Reducers[f].Name }

// Reduce combines the elements of each slice of X along Axes. NaN propagates,
// and +0 is greater than −0.
//
// A floating sum is within 64·eps·Σ|x| at any length. The order of its additions
// depends only on X's shape from the first reduced axis on, so that the bits do
// not change with threads, strides, fusion or stacking.
type Reduce struct {
	Func     ReduceFunc
	Axes     []int // negative ones count from the end; none means all
	KeepDims bool
}

// Name implements [Op].
func (Reduce) Name() string { return "reduce" }

func (Reduce) operandNames() []string { return unary }

// Results implements [Op].
func (o Reduce) Results(operands []Spec) ([]Spec, error) {
	if !o.Func.Known() {
		return nil, fmt.Errorf("reduction %d is unknown", o.Func)
	}
	if err := checkCount(operands, 1, unary); err != nil {
		return nil, err
	}
	x, row := operands[0], Reducers[o.Func]
	reduced, err := AxesOf(x.Shape, o.Axes)
	if err = cmp.Or(checkOneType(operands, unary, row.Types), checkDense(operands, unary), err); err != nil {
		return nil, err
	}
	shape, length := reduced.reduce(x.Shape, o.KeepDims)
	if length == 0 && row.Empty == nil {
		return nil, fmt.Errorf("X is %v: an empty slice has no %v", x.Shape, o.Func)
	}
	return denseResult(row.Result(x.DType), shape)
}

// Cost implements [Op].
func (Reduce) Cost(operands, results []Spec) Cost { return traffic(operands, results) }

func (o Reduce) String() string { return fmt.Sprint(o.Func, " axes=", o.Axes) }

// MapReduce is a [Reduce] of an [Expr]'s result, which is never stored. Its
// operands are the Expr's, and X has their [CommonShape]. If the Expr has no
// code, its one operand is X. Every Reduce of a program has this form.
type MapReduce struct {
	Expr   Expr
	Reduce Reduce
}

// Name implements [Op].
func (o MapReduce) Name() string {
	if len(o.Expr.Code) == 0 {
		return "reduce"
	}
	return "map+reduce"
}

// Results implements [Op].
func (o MapReduce) Results(operands []Spec) ([]Spec, error) {
	return o.Reduce.Results([]Spec{{DType: o.Expr.ResultType(operands), Shape: CommonShape(operands)}})
}

// Cost implements [Op].
func (o MapReduce) Cost(operands, results []Spec) Cost { return o.Expr.Cost(operands, results) }

// Split implements [Splitter]. Only the axes before the first reduced one can be
// split, since the others decide the order of a sum.
func (o MapReduce) Split(axis int, operands []Spec) []int {
	shape := CommonShape(operands)
	if reduced, _ := AxesOf(shape, o.Reduce.Axes); axis >= reduced.first() {
		return nil
	}
	return splitBroadcast(axis, len(shape), operands)
}

func (o MapReduce) String() string {
	if len(o.Expr.Code) == 0 {
		return o.Reduce.String()
	}
	return fmt.Sprint(o.Expr, "; ", o.Reduce)
}
