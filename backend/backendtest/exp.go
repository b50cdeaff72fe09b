package backendtest

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func referenceExp(m op.Map, operands []op.Value) expected {
	x := operands[0]
	switch {
	case m.Alpha == 0:
		return expected{Value: zeros(x.DType, x.Shape...)}
	case x.DType.IsComplex():
		return boundedComplex(x.Spec, func(i int) answer { return complexExp(x.DType, m.Alpha, at(x, i)) })
	}
	return bounded(x.Spec, func(i int) (float64, interval) { return realExp(x.DType, real(m.Alpha), real(at(x, i))) })
}

// realExp allows exp(x) its bound in the compute type and then multiplies by
// alpha. It also allows the bound around alpha·exp(x) rounded once.
func realExp(dtype tensor.DType, alpha, x float64) (float64, interval) {
	var plain, scaled float64
	compute, ulps := computeType(dtype), 1
	switch {
	case !isFinite(x):
		return only(alpha * max(x, 0))
	case compute == tensor.Float32:
		// This is past float32's range and far from float64's edges, with 28 bits to spare.
		plain, ulps = math.Exp(min(max(x, -300), 300)), 2
		scaled = alpha * plain
	default:
		y := preciseExp(precise(x))
		plain, scaled = nearest(y), nearest(times(y, precise(alpha)))
	}
	before, after := ulpsAround(compute, plain, ulps), ulpsAround(compute, scaled, ulps)
	ends := []float64{round(compute, alpha*max(before.low, 0)), round(compute, alpha*before.high), after.low, after.high}
	if alpha > 0 {
		return scaled, interval{max(slices.Min(ends), 0), slices.Max(ends)}
	}
	return scaled, interval{slices.Min(ends), slices.Max(ends)}
}

func complexExp(dtype tensor.DType, alpha, z complex128) answer {
	if !isFinite(real(z)) || !isFinite(imag(z)) {
		return annexG(real(alpha), real(z), imag(z))
	}
	sin, cos := preciseSinCos(imag(z))
	a, b, y := precise(real(alpha)), precise(imag(alpha)), preciseExp(precise(real(z)))
	re, im := times(a, cos), times(a, sin)
	if imag(alpha) != 0 {
		re, im = minus(re, times(b, sin)), plus(im, times(b, cos))
	}
	want, f := complex(nearest(times(y, re)), nearest(times(y, im))), formatOf(dtype)
	overflows := func(part float64) bool { return !isFinite(round(dtype, part)) }
	partMatches := func(got, want float64) bool {
		if overflows(want) {
			return got == math.Copysign(inf, want)
		}
		return math.Abs(got-want) <= 6*f.eps*math.Abs(want)+2*f.tiniest
	}
	return answer{want, func(got complex128) bool {
		switch {
		case imag(z) == 0 && imag(alpha) == 0 && !same(imag(got), imag(want)):
			return false
		case overflows(real(want)) || overflows(imag(want)):
			return partMatches(real(got), real(want)) && partMatches(imag(got), imag(want))
		}
		// |want| itself may overflow, so it is scaled first.
		return cmplx.Abs(got-want) <= math.Hypot(6*f.eps*real(want), 6*f.eps*imag(want))+2*f.tiniest
	}}
}

// annexG is alpha·exp(x + iy) for a real alpha, where x or y is not finite.
func annexG(alpha, x, y float64) answer {
	// Where x is not finite, exp(x) is max(x, 0).
	re, im, anySign := nan, nan, false
	switch {
	case y == 0:
		re, im = max(x, 0), y
	case math.IsInf(x, 0) && isFinite(y):
		sin, cos := preciseSinCos(y)
		re, im = math.Copysign(max(x, 0), nearest(cos)), math.Copysign(max(x, 0), nearest(sin))
	case x == -inf:
		re, im, anySign = 0, 0, true
	case x == inf:
		re, anySign = inf, true
	}
	re, im = alpha*re, alpha*im
	matches := func(got, want float64) bool { return same(got, want) || anySign && same(-got, want) }
	return answer{complex(re, im), func(got complex128) bool { return matches(real(got), re) && matches(imag(got), im) }}
}

// expFamilies add to the cases that every function has.
var expFamilies = []family{
	{"Alpha", inexactTypes, expAlpha},
	{"Range", wideFloats, expRange},
	{"ComplexRange", complexTypes, expComplexRange},
	{"AnnexG", complexTypes, expAnnexG},
}

var plainExp = op.Exp.Map()

func expAlpha(s *suite) {
	for _, n := range []int{1, 37, 300} {
		s.check(op.Map{Func: op.Exp}, s.special(n))
	}
	alphas := []complex128{-1, 2, 0.375, -2.5}
	if s.dtype.IsComplex() {
		alphas = append(alphas, 1i, 1+1i, -0.5+2.25i)
	}
	for _, alpha := range alphas {
		s.check(op.Map{Func: op.Exp, Alpha: alpha}, s.anyLayout(s.uniform(-8, 8, 7, 19)))
		if imag(alpha) == 0 {
			s.check(op.Map{Func: op.Exp, Alpha: alpha}, s.sprinkle(s.uniform(-8, 8, 37), 2, s.vector(nan, inf, -inf, 0)))
		}
	}
}

// expLimits returns the arguments at which results overflow, turn subnormal and vanish.
func expLimits(dtype tensor.DType) (overflow, subnormal, vanish float64) {
	f := formatOf(dtype)
	return math.Log2(f.largest) * math.Ln2, math.Log2(f.tiniest/f.eps) * math.Ln2, (math.Log2(f.tiniest) - 1) * math.Ln2
}

func expRange(s *suite) {
	overflow, subnormal, vanish := expLimits(s.dtype)
	s.check(plainExp, s.vector(709.7, 709.44, 88.7, -745.1, -103.9, 1e4, -1e4, 3e9, -3e9, 1e30, -1e30))
	s.check(plainExp, s.uniform(vanish-2, overflow+2, 3000))
	s.check(plainExp, s.uniform(-1, 1, 1000))
	s.check(plainExp, s.uniform(vanish-1, subnormal+1, 500))
	s.check(plainExp, s.uniform(overflow-1, overflow+0.1, 300))
	// One special lane must not disturb its neighbours.
	s.check(plainExp, s.sprinkle(s.uniform(-5, 5, 500), 20, s.vector(nan, inf, -inf, overflow-0.01, subnormal-3)))
	for _, limit := range []float64{overflow, subnormal, vanish} {
		width := 8 * formatOf(s.dtype).eps * math.Abs(limit)
		s.check(plainExp, s.uniform(limit-width, limit+width, 150))
	}
}

func expComplexRange(s *suite) {
	overflow, subnormal, vanish := expLimits(s.dtype)
	f := formatOf(s.dtype)
	box := func(low, high float64, angle func() float64) op.Value {
		v := zeros(s.dtype, 200)
		for i := range v.Shape[0] {
			set(v, i, complex(low+(high-low)*s.rand.Float64(), pick(s, 1, -1.0)*angle()))
		}
		return v
	}
	modest := func() float64 { return 10 * s.rand.Float64() }
	upTo := func(limit float64) func() float64 {
		return func() float64 { return math.Exp2(s.rand.Float64() * math.Log2(limit)) }
	}
	quarterTurns := func() float64 { return float64(s.rand.IntN(1000)) * math.Pi / 2 }
	s.check(plainExp, box(vanish-2, overflow+2, modest))
	s.check(plainExp, box(vanish-1, subnormal+1, modest))
	s.check(plainExp, box(overflow-1, overflow+3, modest))
	s.check(plainExp, box(-3, 3, upTo(0x1p40)))
	s.check(plainExp, box(-3, 3, upTo(f.largest)))
	s.check(plainExp, box(overflow, overflow+20, quarterTurns))
	s.check(plainExp, box(overflow, 2*overflow+10, upTo(f.tiniest)))
	s.check(plainExp, s.pairs([]float64{0, 1, 89, 710, 1001, -1001}, []float64{0, 1.5, 1e22, f.largest, f.tiniest}))
}

func expAnnexG(s *suite) {
	largest := formatOf(s.dtype).largest
	x := s.pairs(
		[]float64{0, negativeZero, 1, -1, 1001, -1001, largest, -largest, inf, -inf, nan},
		[]float64{0, negativeZero, 1, -1, 2, 4, -5, 1e30, inf, -inf, nan})
	s.check(plainExp, x)
	s.check(plainExp, s.sprinkle(s.uniform(-3, 3, 300), 4, x))
}
