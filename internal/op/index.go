package op

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// IndexError is an index of a [Take] or an [IndexAdd] that lies outside its axis.
type IndexError struct {
	Step   int // in the chain
	Index  int64
	Length int // of the axis
}

func (e *IndexError) Error() string {
	return fmt.Sprintf("INDICES holds %d, which is outside X's axis of length %d", e.Index, e.Length)
}

// indexed checks X, INDICES and any third operand. It returns X's shape with that
// of INDICES in place of an axis.
func indexed(operands []Spec, names []string, axis int, accepted Types) (tensor.Shape, error) {
	if err := checkCount(operands, len(names), names); err != nil {
		return nil, err
	}
	x, indices := operands[0], operands[1]
	axis, err := AxisOf(x.Shape, axis)
	if indices.DType != tensor.Int32 && indices.DType != tensor.Int64 {
		err = fmt.Errorf("INDICES is %v, and int32 or int64 is needed", indices.DType)
	}
	typed := checkOneType(slices.Concat(operands[:1], operands[2:]), slices.Concat(names[:1], names[2:]), accepted)
	if err = cmp.Or(checkDense(operands, names), typed, err); err != nil {
		return nil, err
	}
	shape := slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])
	if err := shape.Validate(); err != nil {
		return nil, fmt.Errorf("the indexed %w", err)
	}
	return shape, nil
}

// Take gives the slice of X along an axis at each of INDICES, whose shape takes
// that axis's place. An index that is negative or too large is an [IndexError],
// unless Fill is set: a third operand, of one element, then fills its slice.
//
// In a program, X is any view and INDICES is row-major.
type Take struct {
	Axis int // a negative one counts from the end
	Fill bool
}

// Name implements [Op].
func (Take) Name() string { return "take" }

func (o Take) operandNames() []string {
	if o.Fill {
		return []string{"X", "INDICES", "FILL"}
	}
	return []string{"X", "INDICES"}
}

// Results implements [Op].
func (o Take) Results(operands []Spec) ([]Spec, error) {
	shape, err := indexed(operands, o.operandNames(), o.Axis, AnyType)
	if err != nil {
		return nil, err
	}
	if o.Fill && operands[2].Shape.Count() != 1 {
		return nil, fmt.Errorf("FILL is %v, and one element is needed", operands[2].Shape)
	}
	return denseResult(operands[0].DType, shape)
}

// Cost implements [Op]. It reads only as much of X as it writes.
func (Take) Cost(operands, results []Spec) Cost {
	return traffic([]Spec{results[0], operands[1]}, results)
}

// Split implements [Splitter].
func (o Take) Split(axis int, operands []Spec) []int {
	axes, indexRank := slices.Repeat([]int{Whole}, len(operands)), len(operands[1].Shape)
	switch own, _ := AxisOf(operands[0].Shape, o.Axis); {
	case axis < own:
		axes[0] = axis
	case axis < own+indexRank:
		axes[1] = axis - own
	default:
		axes[0] = axis - indexRank + 1
	}
	return axes
}

func (o Take) String() string { return fmt.Sprint("axis=", o.Axis) }

// IndexAdd is a copy of X to which each slice of VALUES is added, at its index
// along an axis. VALUES broadcasts to the shape that [Take] would give, and repeated
// indices accumulate, in an order that the shapes and indices fix. The 16-bit types
// accumulate in float32 and round once. A bad index is an [IndexError].
//
// In a program, X and INDICES are row-major, and VALUES is any view.
type IndexAdd struct {
	Axis int // a negative one counts from the end
}

// Name implements [Op].
func (IndexAdd) Name() string { return "index_add" }

func (IndexAdd) operandNames() []string { return []string{"X", "INDICES", "VALUES"} }

// Results implements [Op].
func (o IndexAdd) Results(operands []Spec) ([]Spec, error) {
	shape, err := indexed(operands, o.operandNames(), o.Axis, Numeric)
	if err != nil {
		return nil, err
	}
	if !broadcastsTo(operands[2].Shape, shape) {
		return nil, fmt.Errorf("VALUES is %v, which does not broadcast to the indexed slices, %v", operands[2].Shape, shape)
	}
	return denseResult(operands[0].DType, operands[0].Shape)
}

// ValuesShape returns the shape that VALUES broadcasts to.
func (o IndexAdd) ValuesShape(operands []Spec) tensor.Shape {
	shape, _ := indexed(operands, o.operandNames(), o.Axis, Numeric)
	return shape
}

// Cost implements [Op].
func (o IndexAdd) Cost(operands, results []Spec) Cost {
	cost := traffic(operands, results)
	cost.Bytes += float64(o.ValuesShape(operands).Count()) * float64(operands[0].DType.Size())
	return cost
}

func (o IndexAdd) String() string { return fmt.Sprint("axis=", o.Axis) }
