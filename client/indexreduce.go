package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Kind is which element IndexReduce chooses.
type Kind string

// The kinds. First and Last need [Where].
const (
	Max    Kind = "max"
	Min    Kind = "min"
	AbsMax Kind = "absmax"
	AbsMin Kind = "absmin"
	First  Kind = "first"
	Last   Kind = "last"
)

// Condition tests an element x against the v of [Against].
type Condition string

// The conditions.
const (
	Near            Condition = "near"     // abs(x−v) ≤ eps
	NotNear         Condition = "not-near" // abs(x−v) > eps
	Less            Condition = "lt"
	Greater         Condition = "gt"
	LessEqual       Condition = "le"
	GreaterEqual    Condition = "ge"
	AbsLess         Condition = "abs-lt"
	AbsGreater      Condition = "abs-gt"
	Inf             Condition = "inf"
	NaN             Condition = "nan"
	Equal           Condition = "eq"
	NotEqual        Condition = "ne"
	AbsGreaterEqual Condition = "abs-ge"
	AbsLessEqual    Condition = "abs-le"
	Finite          Condition = "finite"
	NotFinite       Condition = "not-finite"
)

// These are in the order of the protocol's numbers, which start at 1.
var (
	reduceKinds = []Kind{Max, Min, AbsMax, AbsMin, First, Last}
	conditions  = []Condition{
		Near, NotNear, Less, Greater, LessEqual, GreaterEqual, AbsLess, AbsGreater,
		Inf, NaN, Equal, NotEqual, AbsGreaterEqual, AbsLessEqual, Finite, NotFinite,
	}
)

// IndexReduce returns the index of a chosen element in each slice of x: argmax
// and its relatives, for every type but the complex ones.
//
// An index is the row-major position inside its slice. Ties go to the lowest
// index, NaN wins unless it is skipped, and −1 means that nothing was chosen.
// The options are [Axes], [KeepDims], [Top], [SkipNaN], [Int32Indices],
// [WithValues], [Where], [Against] and [Eps].
func (c *Client) IndexReduce(ctx context.Context, x Operand, kind Kind, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, indexReduce(x, kind), options)
}

// IndexReduce appends a step that computes what [Client.IndexReduce] does;
// [Ref.Values] names the elements it chose. A reduction along one axis of a
// product that nothing else reads runs tile by tile, so the product may be far
// larger than the server's memory.
func (c *Chain) IndexReduce(x Operand, kind Kind, options ...CallOption) Ref {
	return c.step(indexReduce(x, kind), options)
}

type reduction struct {
	op.IndexReduce
	x   Operand
	err error // the first mistake among the kind and the options
}

func indexReduce(x Operand, kind Kind) *reduction {
	o := &reduction{x: x}
	o.Where.Eps = op.DefaultEps
	o.Kind = op.Kind(number(o, "kind", reduceKinds, kind))
	return o
}

// number returns the protocol's number for a name, or notes the mistake.
func number[T ~string](o *reduction, what string, allowed []T, name T) int {
	i := slices.Index(allowed, name)
	if i < 0 {
		o.fail(fmt.Errorf("the %s %q is not one of %v", what, name, allowed))
	}
	return i + 1
}

func (o *reduction) fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *reduction) build() (op.Op, []Operand, error) {
	if w := o.Where; w.Condition == 0 && (w.Value != nil || w.Eps != op.DefaultEps) {
		o.fail(errors.New("a value or a tolerance needs a condition"))
	}
	return o.IndexReduce, []Operand{o.x}, o.err
}

// Axes names the axes that IndexReduce reduces; negative ones count from the
// end. The default is all.
func Axes(axes ...int) CallOption {
	return parameter("Axes", func(o *reduction) { o.Axes = slices.Clone(axes) })
}

// KeepDims keeps IndexReduce's reduced axes, with length 1.
func KeepDims() CallOption {
	return parameter("KeepDims", func(o *reduction) { o.KeepDims = true })
}

// Top gives IndexReduce's result a last axis of k indices, best first.
func Top(k int) CallOption {
	return parameter("Top", func(o *reduction) {
		if o.Top = k; k < 1 {
			o.fail(fmt.Errorf("top is %d, and must be at least 1", k))
		}
	})
}

// SkipNaN stops NaN from being chosen by Max, Min, AbsMax and AbsMin.
func SkipNaN() CallOption {
	return parameter("SkipNaN", func(o *reduction) { o.SkipNaN = true })
}

// Int32Indices makes IndexReduce's indices int32, not int64.
func Int32Indices() CallOption {
	return parameter("Int32Indices", func(o *reduction) { o.Int32 = true })
}

// WithValues sets *values to the elements that [Client.IndexReduce] chose. In a
// chain, use [Ref.Values].
func WithValues(values **tensor.Dense) CallOption {
	return CallOption{"WithValues", forMethod, func(s *settings) error {
		if _, ok := s.step.(*reduction); !ok {
			return misplaced("WithValues")
		}
		s.values = values
		return nil
	}}
}

// Where gives First and Last their condition.
func Where(condition Condition) CallOption {
	return parameter("Where", func(o *reduction) {
		o.Where.Condition = op.Condition(number(o, "condition", conditions, condition))
	})
}

// Against gives the condition its v; the default is 0. For floating data v is
// first rounded to the data's type. Integers are compared exactly.
func Against[T int | int64 | uint64 | float32 | float64](v T) CallOption {
	var value any = v
	switch v := value.(type) {
	case int:
		value = int64(v)
	case float32:
		value = float64(v)
	}
	return parameter("Against", func(o *reduction) { o.Where.Value = value })
}

// Eps is the tolerance of Near and NotNear. The default is 1e-5.
func Eps(eps float64) CallOption {
	return parameter("Eps", func(o *reduction) { o.Where.Eps = eps })
}
