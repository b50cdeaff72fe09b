package backendtest

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// expected is a result as the reference has it.
type expected struct {
	op.Value
	// accepts reports whether an element is within its bound. It is nil if the
	// result is defined to the bit.
	accepts func(i int, got complex128) bool
	// badIndex is set in place of a result if the step must fail.
	badIndex *op.IndexError
}

// reference computes one operation on row-major or sparse operands.
func reference(o op.Op, operands []op.Value) []expected {
	switch o := o.(type) {
	case op.AddMM:
		return []expected{referenceAddMM(o, operands)}
	case op.Map:
		if slices.ContainsFunc(operands, op.Value.IsSparse) {
			return []expected{{Value: referenceSparseAdd(o, operands[0], operands[1])}}
		}
		return []expected{referenceMap(o, operands)}
	case op.Reduce:
		return []expected{referenceReduce(o, operands[0])}
	case op.IndexReduce:
		indices, values := referenceIndexReduce(o, operands)
		return []expected{{Value: indices}, {Value: values}}
	case op.Softmax:
		return []expected{referenceSoftmax(o, operands[0])}
	case op.Reshape:
		return []expected{{Value: referenceReshape(o, operands[0])}}
	case op.Permute:
		return []expected{{Value: referencePermute(o, operands[0])}}
	case op.Slice:
		return []expected{{Value: referenceSlice(o, operands[0])}}
	case op.Concat:
		return []expected{{Value: referenceConcat(o, operands)}}
	case op.Take:
		return []expected{referenceTake(o, operands)}
	case op.IndexAdd:
		return []expected{referenceIndexAdd(o, operands)}
	default:
		panic("backendtest: no reference for " + o.Name())
	}
}

// interval is the values that a real element may have, ends included. An
// element that must be NaN has NaN for both ends.
type interval struct{ low, high float64 }

// anything allows NaN too.
var anything = interval{-inf, inf}

func (r interval) holds(x float64) bool {
	return r == anything || r.low <= x && x <= r.high || math.IsNaN(x) && math.IsNaN(r.low)
}

// only is a result that must be x.
func only(x float64) (float64, interval) { return x, interval{x, x} }

// ulpsAround is so many steps of float32 or float64 to each side of y, once y is
// rounded. A result that overflows must be infinite, and no other may be.
func ulpsAround(compute tensor.DType, y float64, ulps int) interval {
	y, largest := round(compute, y), formatOf(compute).largest
	step := math.Nextafter
	if compute == tensor.Float32 {
		step = func(from, to float64) float64 { return float64(math.Nextafter32(float32(from), float32(to))) }
	}
	r := interval{y, y}
	for ; ulps > 0 && isFinite(y); ulps-- {
		r = interval{step(r.low, -largest), step(r.high, largest)}
	}
	return r
}

// bounded is a result whose elements, or their parts if they are complex, each have
// a value and a bound. The bound's ends are rounded to the result's type.
func bounded(result op.Spec, element func(i int) (float64, interval)) expected {
	want := zeros(result.DType, result.Shape...)
	numbers := parts(want)
	allowed := make([]interval, numbers.Shape.Count())
	for i := range allowed {
		x, r := element(i)
		set(numbers, i, complex(x, 0))
		allowed[i] = interval{round(want.DType, r.low), round(want.DType, r.high)}
	}
	return expected{Value: want, accepts: within(want.DType, allowed)}
}

// answer is one complex element, and the test of its bound.
type answer struct {
	value   complex128
	accepts func(got complex128) bool
}

func boundedComplex(result op.Spec, element func(i int) answer) expected {
	want, answers := zeros(result.DType, result.Shape...), make([]answer, result.Shape.Count())
	for i := range answers {
		answers[i] = element(i)
		set(want, i, answers[i].value)
	}
	return expected{Value: want, accepts: func(i int, got complex128) bool { return answers[i].accepts(got) }}
}

// within takes an interval for each element, or for each part of a complex one.
func within(dtype tensor.DType, allowed []interval) func(int, complex128) bool {
	if dtype.IsComplex() {
		return func(i int, got complex128) bool {
			return allowed[2*i].holds(real(got)) && allowed[2*i+1].holds(imag(got))
		}
	}
	return func(i int, got complex128) bool { return allowed[i].holds(real(got)) }
}

// same reports whether two numbers are identical, taking all NaNs for one.
func same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// compare returns the first difference between a result and the reference.
// With anyZero set, the sign of a zero is left open, as AddMM leaves it.
func (want expected) compare(got op.Value, anyZero bool) error {
	if got.DType != want.DType || got.Layout != want.Layout || !slices.Equal(got.Shape, want.Shape) {
		return fmt.Errorf("it is %v, want %v", got.Spec, want.Spec)
	}
	if got.Layout == op.CSR {
		return compareSparse(got, want.Value, anyZero)
	}
	if want.accepts == nil && bytes.Equal(got.Data, want.Data) {
		return nil
	}
	for i := range got.Shape.Count() {
		switch {
		case !want.matches(got, i, anyZero):
			return fmt.Errorf("element %d of %v is %s, want %s", i, got.Shape, elementString(got, i), elementString(want.Value, i))
		case isDirt(got, i) && !isDirt(want.Value, i):
			return fmt.Errorf("element %d of %v was not written, or was made from memory that is not the call's", i, got.Shape)
		}
	}
	return nil
}

func (want expected) matches(got op.Value, i int, anyZero bool) bool {
	if isWhole(got.DType) {
		return wholeAt(got, i) == wholeAt(want.Value, i)
	}
	g, w := at(got, i), at(want.Value, i)
	if want.accepts != nil {
		return want.accepts(i, g)
	}
	agree := func(a, b float64) bool { return anyZero && a == b || same(a, b) }
	return agree(real(g), real(w)) && agree(imag(g), imag(w))
}
