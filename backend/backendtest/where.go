package backendtest

import (
	"math"
	"math/big"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// facts is all that the sixteen conditions ask about an element x. The
// comparisons are −1, 0 or 1, or NaN where the two sides are unordered.
type facts struct {
	x, abs, distance float64 // x with v, abs(x) with v, abs(x−v) with eps
	isInf, isNaN     bool
}

func (f facts) satisfy(c op.Condition) bool {
	return [...]bool{
		op.Near: f.distance <= 0, op.NotNear: f.distance > 0,
		op.Less: f.x < 0, op.Greater: f.x > 0, op.LessEqual: f.x <= 0, op.GreaterEqual: f.x >= 0,
		op.Equal: f.x == 0, op.NotEqual: f.x != 0,
		op.AbsLess: f.abs < 0, op.AbsGreater: f.abs > 0, op.AbsLessEqual: f.abs <= 0, op.AbsGreaterEqual: f.abs >= 0,
		op.Inf: f.isInf, op.NaN: f.isNaN, op.Finite: !f.isInf && !f.isNaN, op.NotFinite: f.isInf || f.isNaN,
	}[c]
}

// condition returns the test of each of x's elements.
func condition(w op.Where, x op.Value) func(i int) bool {
	v := exactly(w.Value)
	if !isWhole(x.DType) {
		rounded := nan
		if v != nil {
			rounded = round(x.DType, nearest(v))
		}
		return func(i int) bool { return floatFacts(real(at(x, i)), rounded, w.Eps).satisfy(w.Condition) }
	}
	answers := map[uint64]bool{} // exact arithmetic is slow
	return func(i int) bool {
		n := wholeAt(x, i)
		if _, ok := answers[n]; !ok {
			answers[n] = wholeFacts(exactly(numberAt(x, i)), v, w.Eps).satisfy(w.Condition)
		}
		return answers[n]
	}
}

func floatFacts(x, v, eps float64) facts {
	return facts{order(x, v), order(math.Abs(x), v), order(math.Abs(x-v), eps), math.IsInf(x, 0), math.IsNaN(x)}
}

func wholeFacts(x, v *big.Float, eps float64) facts {
	if v == nil {
		return facts{x: nan, abs: nan, distance: nan}
	}
	const everyBit = 2200 // from float64's largest value to its smallest
	distance := new(big.Float).SetPrec(everyBit).Sub(x, v)
	return facts{
		x:        float64(x.Cmp(v)),
		abs:      float64(new(big.Float).Abs(x).Cmp(v)),
		distance: float64(distance.Abs(distance).Cmp(big.NewFloat(eps))),
	}
}

// exactly returns a condition's value, or nil for NaN.
func exactly(value any) *big.Float {
	switch v := value.(type) {
	case int64:
		return new(big.Float).SetInt64(v)
	case uint64:
		return new(big.Float).SetUint64(v)
	case float64:
		if math.IsNaN(v) {
			return nil
		}
		return big.NewFloat(v)
	default:
		return new(big.Float)
	}
}

// numberAt returns a real element in the form of a condition's value.
func numberAt(v op.Value, i int) any {
	switch {
	case isSigned(v.DType):
		return int64(wholeAt(v, i))
	case isWhole(v.DType):
		return wholeAt(v, i)
	default:
		return real(at(v, i))
	}
}

func (s *suite) anySearch(values ...any) op.IndexReduce {
	where := op.Where{Condition: op.Near + op.Condition(s.rand.IntN(16)), Value: pick(s, values...), Eps: pick(s, 0, op.DefaultEps, 1)}
	return op.IndexReduce{Kind: pick(s, op.First, op.Last), Where: where}
}

func indexReduceConditions(s *suite) {
	// Slices of one element show the test's answer for each element.
	edges, near := s.edges(), s.vector(-3, -2, 0.1, 2, 2.000005, 2.5, 3, 100)
	x := zeros(s.dtype, edges.Shape[0]+near.Shape[0], 1)
	copy(x.Data[copy(x.Data, edges.Data):], near.Data)
	values := []any{nil, 0.1, 2.5, int64(2), int64(-2), 1e30, inf, -inf, nan}
	for c := op.Near; c <= op.NotFinite; c++ {
		p := s.problem()
		each, rows := p.input(x), p.input(s.sprinkle(s.among(near, 3, 70), 9, edges))
		for _, value := range append(values, numberAt(edges, s.rand.IntN(edges.Shape[0])), numberAt(edges, s.rand.IntN(edges.Shape[0]))) {
			where := op.Where{Condition: c, Value: value, Eps: pick(s, 0, op.DefaultEps, 0.5)}
			p.end(op.IndexReduce{Kind: pick(s, op.First, op.Last), Axes: []int{1}, Where: where}, each)
			p.end(op.IndexReduce{Kind: pick(s, op.First, op.Last), Axes: []int{1}, Where: where, Values: true}, rows)
		}
		s.solve(p)
	}
	for i := range edges.Shape[0] {
		s.check(op.IndexReduce{Kind: op.Last, Where: op.Where{Condition: op.Equal, Value: numberAt(edges, i)}}, edges)
	}
	for _, kind := range []op.Kind{op.First, op.Last} {
		search := op.IndexReduce{Kind: kind, Axes: []int{1}, Values: true, Where: op.Where{Condition: op.Finite}}
		for _, shape := range []tensor.Shape{{3, 0}, {0, 3}, {2, 0, 3}} {
			s.check(search, s.ordinary(shape...))
		}
	}
}
