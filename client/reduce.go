package client

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// The kinds of [Chain.Reduce], beside [Max] and [Min].
const (
	Sum  Kind = "sum"  // integers and bools give int64, or uint64 if they are unsigned
	Mean Kind = "mean" // integers and bools give float64
)

// Reduce appends the [Sum], [Mean], [Max] or [Min] of each slice of x. NaN
// propagates. The options are [Axes] and [KeepDims].
func (c *Chain) Reduce(x Operand, kind Kind, options ...CallOption) Ref {
	return c.step(&reduction{x: x, kind: kind}, options)
}

// Softmax appends exp(x) over its sum, in each slice of a floating x along an axis;
// −1 is the last. Large scores do not overflow, and −Inf gives 0.
func (c *Chain) Softmax(x Operand, axis int) Ref { return c.plain(op.Softmax{Axis: axis}, x) }

type reduction struct {
	reducedAxes
	x    Operand
	kind Kind
}

func (o *reduction) build() (op.Op, []Operand, error) {
	var kinds []Kind
	for _, row := range op.Reducers[1:] {
		kinds = append(kinds, Kind(row.Name))
	}
	f, err := numberOf("kind", kinds, o.kind)
	return op.Reduce{Func: op.ReduceFunc(f), Axes: o.axes, KeepDims: o.keepDims}, []Operand{o.x}, err
}

// numberOf returns the protocol's number for a name, given all the names from 1.
func numberOf[T ~string](what string, allowed []T, name T) (int, error) {
	if i := slices.Index(allowed, name); i >= 0 {
		return i + 1, nil
	}
	return 0, fmt.Errorf("the %s %q is not one of %v", what, name, allowed)
}

// reducedAxes holds the options that both kinds of reduction take.
type reducedAxes struct {
	axes     []int
	keepDims bool
}

func (r *reducedAxes) reduced() *reducedAxes { return r }

type reducer interface {
	operation
	reduced() *reducedAxes
}

// Axes names the axes that Reduce or IndexReduce reduces; negative ones count from
// the end. The default is all.
func Axes(axes ...int) CallOption {
	return parameter("Axes", func(o reducer) { o.reduced().axes = slices.Clone(axes) })
}

// KeepDims keeps the reduced axes, with length 1.
func KeepDims() CallOption {
	return parameter("KeepDims", func(o reducer) { o.reduced().keepDims = true })
}
