// Package op says what each operation means apart from any device: its
// parameters, the operands it accepts, the shape of its results and its cost.
//
// Elementwise functions are the rows of [Functions], and reductions those of
// [Reducers]. A caller writes a [Chain] of operations, and package compile turns
// that into a program of the fused forms: [Expr], [MapReduce] and [Search].
package op

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// Op is one operation with its parameters.
type Op interface {
	// Name is the operation's label in metrics and errors.
	Name() string
	// Results checks the operands and describes the results. Dense results are
	// always row-major.
	Results(operands []Spec) ([]Spec, error)
	// Cost estimates the work for operands that Results accepted.
	Cost(operands, results []Spec) Cost
}

// Splitter is an operation whose result can be computed in parts.
type Splitter interface {
	// Split returns, for an axis of the result, the axis of each operand that runs
	// along with it, or [Whole] for an operand that every part needs all of. It
	// returns nil if the parts would depend on one another.
	Split(axis int, operands []Spec) []int
}

// Whole stands for no axis.
const Whole = -1

// OperandName returns what errors call an operand of a caller's step.
func OperandName(o Op, i int) string {
	if named, ok := o.(interface{ operandNames() []string }); ok && i < len(named.operandNames()) {
		return named.operandNames()[i]
	}
	return fmt.Sprint("operand ", i+1)
}

// OwnType returns the usual type of an operand, by its name, if it does not share
// the type of its step's other operands. Otherwise it returns 0.
func OwnType(name string) tensor.DType {
	switch name {
	case "COND", "MASK":
		return tensor.Bool
	case "INDICES":
		return tensor.Int64
	}
	return 0
}

// Cost is an estimate of work, from which each device predicts a duration.
type Cost struct {
	Flops float64 // multiplications and additions, or what takes as long
	Bytes float64 // read from and written to memory
}

// traffic is the cost of reading every operand and writing every result once.
func traffic(operands, results []Spec) Cost {
	var cost Cost
	for _, specs := range [...][]Spec{operands, results} {
		for _, s := range specs {
			cost.Bytes += float64(s.Bytes())
		}
	}
	return cost
}

// checkCount checks that the first required names have operands, and that no
// operand lacks a name.
func checkCount(operands []Spec, required int, names []string) error {
	if len(operands) < required {
		return fmt.Errorf("%s is missing", names[len(operands)])
	}
	if len(operands) > len(names) {
		return fmt.Errorf("there are %d operands, and it takes at most %d", len(operands), len(names))
	}
	return nil
}

// checkOneType checks that operands share a type, and that it is an accepted one.
func checkOneType(operands []Spec, names []string, accepted Types) error {
	first := operands[0].DType
	if i := slices.IndexFunc(operands, func(s Spec) bool { return s.DType != first }); i >= 0 {
		return fmt.Errorf("%s is %v but %s is %v: operands must share one type", names[0], first, names[i], operands[i].DType)
	}
	if !accepted.Has(first) {
		return fmt.Errorf("%s is %v, and %s is needed", names[0], first, typeNames[accepted].phrase)
	}
	return nil
}

func checkDense(operands []Spec, names []string) error {
	if i := slices.IndexFunc(operands, Spec.IsSparse); i >= 0 {
		return fmt.Errorf("%s is sparse, and a dense tensor is needed", names[i])
	}
	return nil
}

// denseResult describes a single row-major result.
func denseResult(dtype tensor.DType, shape tensor.Shape) ([]Spec, error) {
	if err := shape.Validate(); err != nil {
		return nil, fmt.Errorf("the result's %w", err)
	}
	return []Spec{{DType: dtype, Shape: shape}}, nil
}
