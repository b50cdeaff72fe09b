package backendtest

import (
	"math"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Scores within softmaxReach of their slice's greatest get softmaxEpsilons·eps, relative.
const (
	softmaxReach    = 20
	softmaxEpsilons = 96
)

func referenceSoftmax(o op.Softmax, x op.Value) expected {
	_, starts, offsets := slicing(x.Shape, []int{o.Axis}, false)
	xs, eps := reals(x), formatOf(computeType(x.DType)).eps
	ys, allowed := make([]float64, len(xs)), make([]interval, len(xs))
	for _, start := range starts {
		top, sum, rest := -inf, 0.0, 0.0
		for _, offset := range offsets {
			top = max(top, xs[start+offset])
		}
		for _, offset := range offsets {
			distance, lost := twoSum(xs[start+offset], -top)
			y := math.Exp(distance)
			if y > 0 {
				y += y * lost
			}
			ys[start+offset] = y
			sum, lost = twoSum(sum, y)
			rest += lost
		}
		for _, offset := range offsets {
			i := start + offset
			ys[i] /= sum + rest
			switch {
			case xs[i] == -inf || math.IsNaN(ys[i]):
				allowed[i] = interval{ys[i], ys[i]}
			case top-xs[i] <= softmaxReach:
				allowed[i] = interval{ys[i] * (1 - softmaxEpsilons*eps), ys[i] * (1 + softmaxEpsilons*eps)}
			default: // no further off than a score at the end of the reach may be
				slack := softmaxEpsilons * eps * math.Exp(-softmaxReach) / sum
				allowed[i] = interval{max(ys[i]-slack, 0), ys[i] + slack}
			}
		}
	}
	return bounded(x.Spec, func(i int) (float64, interval) { return ys[i], allowed[i] })
}

var softmaxFamilies = []family{
	{"Lengths", floatTypes, softmaxLengths},
	{"Axes", floatTypes, softmaxAxes},
	{"Special", floatTypes, softmaxSpecial},
	{"SameBits", floatTypes, softmaxSameBits},
	{large, float32Only, softmaxLarge},
}

func softmaxAlong(axis int) op.Op { return op.Softmax{Axis: axis} }

func (s *suite) scores(shape ...int) op.Value { return s.uniform(-10, 10, shape...) }

func softmaxLengths(s *suite) {
	for _, n := range awkwardLengths {
		s.check(softmaxAlong(-1), s.scores(pick(s, 1, 3), n))
		s.check(softmaxAlong(0), s.scores(pick(s, tensor.Shape{3, n}, tensor.Shape{n, 3})...))
	}
}

func softmaxAxes(s *suite) {
	for _, shape := range []tensor.Shape{{7}, {1, 9}, {3, 20, 17}, {4, 3, 2, 5}, {2, 0, 3}} {
		for axis := range shape {
			s.check(softmaxAlong(axis-pick(s, 0, len(shape))), s.anyLayout(s.scores(shape...)))
		}
	}
}

func softmaxSpecial(s *suite) {
	largest := formatOf(s.dtype).largest
	for _, n := range []int{1, 3, 41} {
		for _, x := range []op.Value{
			s.special(20, n), s.noise(9, n), s.uniform(-1010, -1000, 3, n), s.uniform(1000, 1010, 3, n), s.uniform(-120, 0, 3, n),
			s.among(s.vector(largest, -largest, -inf), 9, n),
			s.sprinkle(s.scores(20, n), n, s.vector(nan, inf, -inf)),
			// A kernel that updates its maximum as it goes meets −Inf − −Inf here.
			s.sprinkle(s.filled(-inf, 9, n), n, s.vector(-2, 3)),
		} {
			s.check(softmaxAlong(1), x)
			s.check(softmaxAlong(0), transpose(x))
		}
	}
}

func softmaxSameBits(s *suite) {
	for _, shape := range []tensor.Shape{{40, 13}, {9, 300}, {2, 4500}, {3, 130, 9}} {
		s.checkSameBits(softmaxAlong, s.scores(shape...))
	}
}

// softmaxLarge has sums that a running total gets wrong, and enough to share between threads.
func softmaxLarge(s *suite) {
	x := s.filled(-0.3, 140_000)
	set(x, 0, 0)
	s.check(softmaxAlong(0), x)
	s.check(softmaxAlong(0), reshape(x, 70_000, 2))
	x = s.scores(140_000)
	s.check(softmaxAlong(1), reshape(x, 3500, 40))
	s.check(softmaxAlong(1), reshape(x, 2, 70, 1000))
}
