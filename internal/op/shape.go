package op

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// Viewer is an operation whose result is a view of its operand. No back end sees one.
type Viewer interface {
	// View returns the result, given an operand that Results accepted. It reports
	// false if the operand must first be copied into row-major order.
	View(x View) (View, bool)
}

// costless is embedded in each [Viewer].
type costless struct{}

func (costless) Cost(_, _ []Spec) Cost  { return Cost{} }
func (costless) operandNames() []string { return unary }

func checkOneDense(operands []Spec) error {
	if err := checkCount(operands, 1, unary); err != nil {
		return err
	}
	return checkDense(operands, unary)
}

// Reshape gives X's elements, in row-major order, another shape. One length may
// be −1, which stands for whatever the others leave.
type Reshape struct {
	costless
	Shape []int
}

// Name implements [Op].
func (Reshape) Name() string { return "reshape" }

// Results implements [Op].
func (o Reshape) Results(operands []Spec) ([]Spec, error) {
	if err := checkOneDense(operands); err != nil {
		return nil, err
	}
	x, shape, free := operands[0], tensor.Shape(slices.Clone(o.Shape)), slices.Index(o.Shape, -1)
	if free >= 0 {
		shape[free] = 1
	}
	if slices.Contains(shape, -1) {
		return nil, errors.New("only one length of the shape may be −1")
	}
	if err := shape.Validate(); err != nil {
		return nil, err
	}
	if rest := shape.Count(); free >= 0 && rest > 0 {
		shape[free] = x.Shape.Count() / rest
	} else if free >= 0 {
		return nil, errors.New("a length of −1 is ambiguous beside one of 0")
	}
	if shape.Count() != x.Shape.Count() {
		return nil, fmt.Errorf("X is %v, and its %d elements do not fill the shape %v", x.Shape, x.Shape.Count(), tensor.Shape(o.Shape))
	}
	return denseResult(x.DType, shape)
}

// View implements [Viewer]. Each new axis must lie within a run of the old ones
// that has a single stride.
func (o Reshape) View(x View) (View, bool) {
	results, _ := o.Results([]Spec{x.Spec})
	shape := results[0].Shape
	if shape.Count() == 0 {
		return results[0].View(), true
	}
	runs, strides := Loops(x.Shape, x), make([]int, len(shape))
	for axis, n := range slices.Backward(shape) {
		if n > 1 && runs[len(runs)-1].Size == 1 {
			runs = runs[:len(runs)-1]
		}
		run := &runs[len(runs)-1]
		if run.Size%n != 0 {
			return View{}, false
		}
		strides[axis] = run.Strides[0]
		run.Size, run.Strides[0] = run.Size/n, run.Strides[0]*n
	}
	return NewView(x.DType, shape, strides, x.Offset), true
}

// Permute makes X's axis Axes[i] the result's axis i. Negative ones count from the end.
type Permute struct {
	costless
	Axes []int
}

// Name implements [Op].
func (Permute) Name() string { return "permute" }

// Results implements [Op].
func (o Permute) Results(operands []Spec) ([]Spec, error) {
	if err := checkOneDense(operands); err != nil {
		return nil, err
	}
	x := operands[0]
	if len(o.Axes) != len(x.Shape) {
		return nil, fmt.Errorf("X is %v, so %d axes must be named, not %d", x.Shape, len(x.Shape), len(o.Axes))
	}
	if _, err := AxesOf(x.Shape, o.Axes); err != nil {
		return nil, err
	}
	return denseResult(x.DType, o.permute(x.Shape))
}

func (o Permute) permute(list []int) []int {
	permuted := make([]int, len(list))
	for i, axis := range o.Axes {
		permuted[i] = list[(axis+len(list))%len(list)]
	}
	return permuted
}

// View implements [Viewer].
func (o Permute) View(x View) (View, bool) {
	return NewView(x.DType, o.permute(x.Shape), o.permute(x.Strides()), x.Offset), true
}

// Slice is Python's X[Start:Stop:Step] along an axis. A negative position counts
// from the end, and one that lies beyond an end stands for that end, so the least
// and greatest ints serve for positions that are left out.
type Slice struct {
	costless
	Axis, Start, Stop, Step int
}

// Name implements [Op].
func (Slice) Name() string { return "slice" }

// Results implements [Op].
func (o Slice) Results(operands []Spec) ([]Spec, error) {
	if err := checkOneDense(operands); err != nil {
		return nil, err
	}
	x := operands[0]
	axis, err := AxisOf(x.Shape, o.Axis)
	if o.Step == 0 {
		err = cmp.Or(err, errors.New("the step is 0"))
	}
	if err != nil {
		return nil, err
	}
	shape := slices.Clone(x.Shape)
	_, shape[axis] = o.positions(shape[axis])
	return denseResult(x.DType, shape)
}

// positions returns the first position along an axis of length n, and how many there are.
func (o Slice) positions(n int) (first, count int) {
	direction := cmp.Compare(o.Step, 0)
	before := min(direction, 0) // going backwards, the ends are n−1 and −1
	clamp := func(at int) int {
		if at < 0 {
			at += n
		}
		return min(max(at, before), n+before)
	}
	first = clamp(o.Start)
	if distance := clamp(o.Stop) - first; distance*direction > 0 {
		count = (distance-direction)/o.Step + 1
	}
	return first, count
}

// View implements [Viewer].
func (o Slice) View(x View) (View, bool) {
	axis, _ := AxisOf(x.Shape, o.Axis)
	shape, strides := slices.Clone(x.Shape), x.Strides()
	first, count := o.positions(shape[axis])
	offset := x.Offset + first*strides[axis]
	if shape[axis] = count; count > 1 {
		strides[axis] *= o.Step
	}
	return NewView(x.DType, shape, strides, offset), true
}
