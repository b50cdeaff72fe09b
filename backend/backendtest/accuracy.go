package backendtest

import (
	"math"
	"math/big"
	"math/cmplx"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// approximation is a function that is within so many ULP. plain has bits to spare
// for the narrower types. It also gives the special values, which are exact: those
// at 0, Inf and NaN, and those outside the domain or where the function crosses 0.
func approximation(ulps int, plain func(float64) float64, exact func(float64) *big.Float) func(op.Map, []op.Value) expected {
	return func(_ op.Map, operands []op.Value) expected {
		xs, compute := reals(operands[0]), computeType(operands[0].DType)
		return bounded(operands[0].Spec, func(i int) (float64, interval) {
			x, y := xs[i], plain(xs[i])
			if x == 0 || !isFinite(x) || math.IsNaN(y) || x == 1 && y == 0 {
				return only(y)
			}
			if compute == tensor.Float64 {
				y = nearest(exact(x))
			}
			return y, ulpsAround(compute, y, ulps)
		})
	}
}

func referencePow(_ op.Map, operands []op.Value) expected {
	xs, ys, compute := reals(operands[0]), reals(operands[1]), computeType(operands[0].DType)
	return bounded(operands[0].Spec, func(i int) (float64, interval) {
		x, y := xs[i], ys[i]
		if x == 0 || x == 1 || y == 0 || !isFinite(x) || !isFinite(y) || x < 0 && y != math.Trunc(y) {
			return only(math.Pow(x, y)) // its special cases are C99's, and its other results too rough
		}
		z := math.Exp(min(max(y*math.Log(math.Abs(x)), -300), 300))
		if compute == tensor.Float64 {
			z = nearest(preciseExp(times(precise(y), preciseLog(math.Abs(x)))))
		}
		if x < 0 && math.Mod(y, 2) != 0 {
			z = -z
		}
		return z, ulpsAround(compute, z, 4)
	})
}

// complexProduct rounds each of the four real products before it adds them.
func complexProduct(m op.Map, x []op.Value) expected {
	product := func(a, b float64) float64 { return round(x[0].DType, float64(a*b)) }
	return formula{complex: func(a, b complex128) complex128 {
		return complex(product(real(a), real(b))-product(imag(a), imag(b)), product(real(a), imag(b))+product(imag(a), real(b)))
	}}.apply(m, x)
}

func isFiniteComplex(z complex128) bool { return isFinite(real(z)) && isFinite(imag(z)) }

// complexQuotient is within 6·eps of the quotient's magnitude for all finite operands.
// Where there is no finite quotient, any result will do that does not look like one.
func complexQuotient(_ op.Map, x []op.Value) expected {
	dtype, f := x[0].DType, formatOf(x[0].DType)
	return boundedComplex(x[0].Spec, func(i int) answer {
		n, d := at(x[0], i), at(x[1], i)
		if !isFiniteComplex(n) || !isFiniteComplex(d) || d == 0 {
			vanishes := isFiniteComplex(n) && cmplx.IsInf(d)
			return answer{complex(nan, nan), func(got complex128) bool { return !isFiniteComplex(got) || vanishes && got == 0 }}
		}
		a, b, c, e := precise(real(n)), precise(imag(n)), precise(real(d)), precise(imag(d))
		norm := plus(times(c, c), times(e, e))
		re, im := over(plus(times(a, c), times(b, e)), norm), over(minus(times(b, c), times(a, e)), norm)
		// The magnitude may overflow, so the parts are scaled first.
		scale := precise(6 * f.eps)
		bound := math.Hypot(nearest(times(re, scale)), nearest(times(im, scale))) + 2*f.tiniest
		near := func(got, want float64) bool {
			return !isFinite(bound) && !math.IsNaN(got) || interval{round(dtype, want-bound), round(dtype, want+bound)}.holds(got)
		}
		want := complex(nearest(re), nearest(im))
		return answer{want, func(got complex128) bool { return near(real(got), real(want)) && near(imag(got), imag(want)) }}
	})
}

func complexAbs(_ op.Map, x []op.Value) expected {
	dtype := computeType(x[0].DType)
	return bounded(op.Spec{DType: dtype, Shape: x[0].Shape}, func(i int) (float64, interval) {
		z := at(x[0], i)
		if !isFiniteComplex(z) || z == 0 {
			return only(cmplx.Abs(z))
		}
		re, im := precise(real(z)), precise(imag(z))
		y := nearest(precise(0).Sqrt(plus(times(re, re), times(im, im))))
		return y, ulpsAround(dtype, y, 2)
	})
}

// accuracyFamilies are the hard cases of functions that the common ones do not reach.
var accuracyFamilies = []family{
	{"Pow", floatTypes, accuracyPow},
	{"Complex", complexTypes, accuracyComplex},
	{"Cast", allTypes, castPairs},
}

func accuracyPow(s *suite) {
	pow, n := op.Pow.Map(), samples(s.dtype)
	s.check(pow, s.uniform(0, 10, n), s.uniform(-30, 30, n))
	s.check(pow, s.uniform(-3, 3, n), s.small(40, n))
	// The exponent magnifies any error in the logarithm, out to overflow and underflow.
	overflow, _, vanish := expLimits(s.dtype)
	eps := formatOf(s.dtype).eps
	for _, x := range []op.Value{s.uniform(0.5, 2, n), s.uniform(1-100*eps, 1+100*eps, n), s.noise(n)} {
		y := s.uniform(vanish-1, overflow+1, n)
		for i, base := range reals(x) {
			set(y, i, complex(real(at(y, i))/math.Log(math.Abs(base)), 0))
		}
		s.check(pow, x, y)
	}
	// A kernel may have shortcuts for these, and must tell odd from even at any size.
	bases := s.vector(0, negativeZero, 0.3, -0.3, 1, -1, 7, -7, -1-eps, inf, -inf, nan)
	for _, y := range []float64{0.5, -0.5, 1, -1, 2, -2, 3, -3, 1/eps + 1, 2/eps - 1, 2 / eps, 0x1p31, 0x1p63} {
		s.check(pow, bases, s.filled(y))
	}
}

// accuracyComplex has operands whose squares overflow or underflow.
func accuracyComplex(s *suite) {
	f := formatOf(s.dtype)
	scales := []float64{1, 1.5 * math.Sqrt(f.largest), f.largest, f.tiniest / f.eps, 1000 * f.tiniest}
	draw := func(scale float64) op.Value {
		return s.drawn(tensor.Shape{30}, func() float64 { return scale * (2*s.rand.Float64() - 1) })
	}
	for _, scale := range scales {
		s.check(op.Abs.Map(), draw(scale))
		for _, other := range scales {
			s.check(op.Divide.Map(), draw(scale), draw(other))
		}
	}
}
