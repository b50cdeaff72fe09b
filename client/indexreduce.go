package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Kind is which element IndexReduce chooses, or how Reduce combines them.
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
// The options are [Axes], [KeepDims], [Top], [Among], [SkipNaN], [Int32Indices],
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

type indexReduction struct {
	op.IndexReduce
	reducedAxes
	x, mask Operand
	err     error // the first mistake among the kind and the options
}

func indexReduce(x Operand, kind Kind) *indexReduction {
	o := &indexReduction{x: x}
	o.Where.Eps = op.DefaultEps
	n, err := numberOf("kind", reduceKinds, kind)
	o.Kind, o.err = op.Kind(n), err
	return o
}

func (o *indexReduction) fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *indexReduction) build() (op.Op, []Operand, error) {
	if w := o.Where; w.Condition == 0 && (w.Value != nil || w.Eps != op.DefaultEps) {
		o.fail(errors.New("a value or a tolerance needs a condition"))
	}
	o.Axes, o.KeepDims = o.axes, o.keepDims
	if o.Among {
		return o.IndexReduce, []Operand{o.x, o.mask}, o.err
	}
	return o.IndexReduce, []Operand{o.x}, o.err
}

// Top gives IndexReduce's result a last axis of k indices, best first.
func Top(k int) CallOption {
	return parameter("Top", func(o *indexReduction) {
		if o.Top = k; k < 1 {
			o.fail(fmt.Errorf("top is %d, and must be at least 1", k))
		}
	})
}

// Among lets IndexReduce choose only where a bool mask, which broadcasts to x, is
// true. Places that nothing fills get the index −1.
func Among(mask Operand) CallOption {
	return parameter("Among", func(o *indexReduction) { o.Among, o.mask = true, mask })
}

// SkipNaN stops NaN from being chosen by Max, Min, AbsMax and AbsMin.
func SkipNaN() CallOption {
	return parameter("SkipNaN", func(o *indexReduction) { o.SkipNaN = true })
}

// Int32Indices makes IndexReduce's indices int32, not int64.
func Int32Indices() CallOption {
	return parameter("Int32Indices", func(o *indexReduction) { o.Int32 = true })
}

// WithValues sets *values to the elements that [Client.IndexReduce] chose. In a
// chain, use [Ref.Values].
func WithValues(values **tensor.Dense) CallOption {
	return CallOption{"WithValues", forMethod, func(s *settings) error {
		if _, ok := s.step.(*indexReduction); !ok {
			return misplaced("WithValues")
		}
		s.values = values
		return nil
	}}
}

// Where gives First and Last their condition.
func Where(condition Condition) CallOption {
	return parameter("Where", func(o *indexReduction) {
		n, err := numberOf("condition", conditions, condition)
		o.Where.Condition = op.Condition(n)
		o.fail(err)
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
	return parameter("Against", func(o *indexReduction) { o.Where.Value = value })
}

// Eps is the tolerance of Near and NotNear. The default is 1e-5.
func Eps(eps float64) CallOption {
	return parameter("Eps", func(o *indexReduction) { o.Where.Eps = eps })
}
