package op

import (
	"errors"
	"fmt"
	"math"

	"github.com/linalgd/linalgd/tensor"
)

// Kind is which element an [IndexReduce] chooses.
type Kind uint8

// The kinds. The first four are the extreme kinds.
const (
	Max Kind = iota + 1
	Min
	AbsMax
	AbsMin
	First
	Last
)

// Extreme reports whether k ranks elements, as opposed to testing them.
func (k Kind) Extreme() bool { return Max <= k && k <= AbsMin }

// IndexReduce finds the index of a chosen element in each slice of X along
// Axes. The index is the row-major position inside the slice. Its results are
// the indices and, if Values is set, the chosen elements.
//
// Ties go to the lowest index, and −0 equals +0. The absolute value of the most
// negative integer is the largest. NaN wins every extreme kind, the first one
// first, unless SkipNaN is set. Where nothing is chosen the index is −1 and the
// value is NaN, or 0 for types without NaN.
//
// In a program, X is row- or column-major, and the mask is any view.
type IndexReduce struct {
	Kind     Kind
	Axes     []int // negative ones count from the end; none means all
	KeepDims bool
	Top      int // if above 0, a last axis of this many indices, best first
	SkipNaN  bool
	Int32    bool // indices are int32 and not int64
	Values   bool
	Among    bool  // a second operand, a bool mask that broadcasts to X, says what may be chosen
	Where    Where // for First and Last
}

// Name implements [Op].
func (IndexReduce) Name() string { return "index_reduce" }

func (o IndexReduce) operandNames() []string {
	if o.Among {
		return []string{"X", "MASK"}
	}
	return unary
}

func (o IndexReduce) checkOperands(operands []Spec) error {
	names := o.operandNames()
	if err := checkCount(operands, len(names), names); err != nil {
		return err
	}
	if err := checkDense(operands, names); err != nil || !o.Among {
		return err
	}
	if x, mask := operands[0].Shape, operands[1].Shape; !broadcastsTo(mask, x) {
		return fmt.Errorf("MASK is %v, which does not broadcast to X, %v", mask, x)
	}
	return checkOneType(operands[1:], names[1:], Bools)
}

// Results implements [Op].
func (o IndexReduce) Results(operands []Spec) ([]Spec, error) {
	if err := o.checkOperands(operands); err != nil {
		return nil, err
	}
	x := operands[0]
	if x.DType.IsComplex() {
		return nil, fmt.Errorf("X is %v, and complex numbers have no order", x.DType)
	}
	if err := o.checkParameters(); err != nil {
		return nil, err
	}
	reduced, err := AxesOf(x.Shape, o.Axes)
	if err != nil {
		return nil, err
	}
	shape, length := reduced.reduce(x.Shape, o.KeepDims)
	switch {
	case length == 0 && o.Kind.Extreme():
		return nil, fmt.Errorf("X is %v: an empty slice has no extreme", x.Shape)
	case o.Top > length:
		return nil, fmt.Errorf("top %d is asked of slices of %d elements", o.Top, length)
	case o.Int32 && length-1 > math.MaxInt32:
		return nil, fmt.Errorf("indices into slices of %d elements do not fit int32", length)
	case o.Top > 0:
		shape = append(shape, o.Top)
	}
	results, err := denseResult(o.IndexType(), shape)
	if err == nil && o.Values {
		results = append(results, Spec{DType: x.DType, Shape: shape})
	}
	return results, err
}

// IndexType returns the type of the indices.
func (o IndexReduce) IndexType() tensor.DType {
	if o.Int32 {
		return tensor.Int32
	}
	return tensor.Int64
}

func (o IndexReduce) checkParameters() error {
	switch {
	case o.Kind < Max || o.Kind > Last:
		return errors.New("the kind is missing or unknown")
	case o.Top < 0:
		return fmt.Errorf("top is %d, and must be at least 1", o.Top)
	case o.Top > 0 && o.KeepDims:
		return errors.New("top K cannot be combined with keeping axes")
	case o.Kind.Extreme() && o.Where.Condition != 0:
		return errors.New("a condition applies to first and last only")
	case o.Kind.Extreme():
		return nil
	case o.Top > 0:
		return errors.New("top K applies to max, min, absmax and absmin only")
	case o.SkipNaN:
		return errors.New("skipping NaN applies to max, min, absmax and absmin only")
	}
	return o.Where.validate()
}

// selectFlops is what placing one of the top K costs, in the flops of a product
// that would take as long.
const selectFlops = 5000

// Cost implements [Op].
func (o IndexReduce) Cost(operands, results []Spec) Cost {
	cost := traffic(operands, results)
	if o.Top > 0 {
		cost.Flops = selectFlops * float64(results[0].Shape.Count())
	}
	return cost
}

// Reduction returns the slices of an operand that Results accepted.
func (o IndexReduce) Reduction(x Spec) Reduction {
	reduced, _ := AxesOf(x.Shape, o.Axes)
	return reduced.Reduction(x.View())
}

// Split implements [Splitter].
func (o IndexReduce) Split(axis int, operands []Spec) []int {
	shape := operands[0].Shape
	reduced, _ := AxesOf(shape, o.Axes)
	for own := range shape {
		if axis == 0 && !reduced.Has(own) {
			return splitBroadcast(own, len(shape), operands)
		}
		if o.KeepDims || !reduced.Has(own) {
			axis--
		}
	}
	return nil
}

var kindNames = [...]string{Max: "max", Min: "min", AbsMax: "absmax", AbsMin: "absmin", First: "first", Last: "last"}

func (o IndexReduce) String() string {
	return fmt.Sprint(kindNames[o.Kind], " axes=", o.Axes) + when(o.Top > 0, fmt.Sprint(" top=", o.Top)) + when(o.SkipNaN, " skip-nan") + when(o.Among, " among")
}
