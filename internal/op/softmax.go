package op

import (
	"cmp"
	"fmt"
)

// Softmax is exp(X − max) / Σ exp(X − max), over each slice along an axis. −Inf
// gives 0, and a slice of only −Inf, or with NaN or +Inf, gives NaN. Its sums
// follow [Reduce]'s rule on their order. In a program, X is row-major.
type Softmax struct {
	Axis int // a negative one counts from the end
}

// Name implements [Op].
func (Softmax) Name() string { return "softmax" }

func (Softmax) operandNames() []string { return unary }

// Results implements [Op].
func (o Softmax) Results(operands []Spec) ([]Spec, error) {
	if err := checkOneDense(operands); err != nil {
		return nil, err
	}
	_, err := AxisOf(operands[0].Shape, o.Axis)
	if err = cmp.Or(checkOneType(operands, unary, Floats), err); err != nil {
		return nil, err
	}
	return denseResult(operands[0].DType, operands[0].Shape)
}

// Cost implements [Op].
func (Softmax) Cost(operands, results []Spec) Cost { return Exp.Map().Cost(operands, results) }

// Split implements [Splitter].
func (o Softmax) Split(axis int, operands []Spec) []int {
	if own, _ := AxisOf(operands[0].Shape, o.Axis); axis >= own {
		return nil
	}
	return []int{axis}
}

func (o Softmax) String() string { return fmt.Sprint("axis=", o.Axis) }
