package op

import (
	"cmp"
	"fmt"
	"slices"
)

// MaxConcat is the most operands that one Concat joins.
const MaxConcat = 256

// Concat joins its operands along an axis. They have one type, and the same
// lengths along the other axes. In a program they are row-major, and may be empty.
type Concat struct {
	Axis int // a negative one counts from the end
}

// Name implements [Op].
func (Concat) Name() string { return "concat" }

// Results implements [Op].
func (o Concat) Results(operands []Spec) ([]Spec, error) {
	if len(operands) == 0 || len(operands) > MaxConcat {
		return nil, fmt.Errorf("there are %d operands, and it takes from 1 to %d", len(operands), MaxConcat)
	}
	names := make([]string, len(operands))
	for i := range names {
		names[i] = OperandName(o, i)
	}
	if err := cmp.Or(checkOneType(operands, names, AnyType), checkDense(operands, names)); err != nil {
		return nil, err
	}
	first := operands[0].Shape
	axis, err := AxisOf(first, o.Axis)
	if err != nil {
		return nil, fmt.Errorf("%s is %v, which has no axis %d", names[0], first, o.Axis)
	}
	shape := slices.Clone(first)
	for i, s := range operands[1:] {
		if len(s.Shape) != len(first) || !slices.Equal(s.Shape[:axis], first[:axis]) || !slices.Equal(s.Shape[axis+1:], first[axis+1:]) {
			return nil, fmt.Errorf("%s is %v but %s is %v: they may differ only along axis %d", names[0], first, names[i+1], s.Shape, axis)
		}
		shape[axis] += s.Shape[axis]
	}
	return denseResult(operands[0].DType, shape)
}

// Cost implements [Op].
func (Concat) Cost(operands, results []Spec) Cost { return traffic(operands, results) }

// Split implements [Splitter].
func (o Concat) Split(axis int, operands []Spec) []int {
	if own, _ := AxisOf(operands[0].Shape, o.Axis); own == axis {
		return nil
	}
	return slices.Repeat([]int{axis}, len(operands))
}

func (o Concat) String() string { return fmt.Sprint("axis=", o.Axis) }
