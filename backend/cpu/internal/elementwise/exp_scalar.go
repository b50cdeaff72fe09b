package elementwise

import (
	"math"
	"math/bits"
)

// The standard library does not serve here: math.Exp overflows early on amd64,
// and math.Sincos loses relative accuracy near its zeros. The bounds below hold
// whether or not the compiler fuses multiplications with additions.

// realExp returns exp(x) with an error below 1 ULP.
func realExp(x float64) float64 {
	switch {
	case x < -746:
		return 0
	case x > 710:
		return math.Inf(1)
	case math.IsNaN(x):
		return x
	}
	p, n := split(x)
	return p * pow2(n/2) * pow2(n-n/2)
}

func pow2(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

// split returns p, from √½ to √2, and n such that exp(x) is p·2ⁿ, for |x| < 2²⁰.
func split(x float64) (p float64, n int) {
	const (
		ln2High = 0x1.62e42fep-1 // short, so that n times it is exact
		ln2Low  = math.Ln2 - ln2High
		rounder = 3 << 51 // adding it leaves no fraction
	)
	k := float64(x*math.Log2E+rounder) - rounder
	high, low := x-k*ln2High, k*ln2Low
	r := high - low
	// Taylor's series from r² to r¹³, as its even and odd terms.
	z := r * r
	even := 1.0/2 + z*(1.0/24+z*(1.0/720+z*(1.0/40320+z*(1.0/3628800+z*(1.0/479001600)))))
	odd := 1.0/6 + z*(1.0/120+z*(1.0/5040+z*(1.0/362880+z*(1.0/39916800+z*(1.0/6227020800)))))
	return 1 + (high + (z*(even+r*odd) - low)), int(k)
}

// complexExp returns exp(re + i·im), with the special values of C99 Annex G.
// Each part has its own relative accuracy, even if the other overflows.
func complexExp(re, im float64) (float64, float64) {
	noAngle := math.IsInf(im, 0) || math.IsNaN(im)
	switch {
	case im == 0:
		return realExp(re), im
	case noAngle && math.IsInf(re, -1):
		return 0, math.Copysign(0, im)
	case noAngle && math.IsInf(re, 1):
		return re, math.NaN()
	case noAngle || math.IsNaN(re):
		return math.NaN(), math.NaN()
	}
	sin, cos := sincos(im)
	if math.Abs(re) < 700 {
		e := realExp(re)
		return e * cos, e * sin
	}
	// Past ±1500 even the least sine overflows, and the greatest underflows.
	p, n := split(min(max(re, -1500), 1500))
	p, n = p*0x1p64, n-64 // so that a subnormal sine keeps its digits
	return math.Ldexp(p*cos, n), math.Ldexp(p*sin, n)
}

// sincos returns the sine and cosine of any finite x.
func sincos(x float64) (sin, cos float64) {
	if math.Abs(x) <= math.Pi/4 {
		return math.Sincos(x)
	}
	r, quadrant := reduce(math.Abs(x))
	sin, cos = math.Sincos(r)
	if quadrant&1 != 0 {
		sin, cos = cos, -sin
	}
	if quadrant&2 != 0 {
		sin, cos = -sin, -cos
	}
	return math.Copysign(1, x) * sin, cos
}

// twoOverPi is the binary digits of 2/π, with the point after the first word.
var twoOverPi = [...]uint64{
	0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
	0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
	0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
	0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
}

// reduce returns r, from −π/4 to π/4, and q such that x is r + q·π/2 modulo 2π,
// for x ≥ ½. It is Payne and Hanek's method: the digits of 2/π that would only
// add whole turns are skipped, and the next 192 are multiplied exactly.
func reduce(x float64) (r float64, q uint64) {
	const halfPi = 0xc90fdaa22168c235 // times 2⁶³
	mantissa, exponent := math.Float64bits(x)&(1<<52-1)|1<<52, int(math.Float64bits(x)>>52)-1075
	skip := uint(exponent - 2 + 64)
	digits := func(i uint) uint64 {
		return twoOverPi[skip/64+i]<<(skip%64) | twoOverPi[skip/64+i+1]>>(64-skip%64)
	}
	// The fraction of a turn, in 128 bits.
	below, _ := bits.Mul64(mantissa, digits(2))
	high, low := bits.Mul64(mantissa, digits(1))
	low, carry := bits.Add64(low, below, 0)
	high += mantissa*digits(0) + carry

	q, high, low = high>>62, high<<2|low>>62, low<<2
	sign := 1.0
	if high>>63 != 0 {
		q, high, low, sign = q+1, ^high, ^low, -1
	}
	zeros := bits.LeadingZeros64(high) // no float64 is so near a multiple of π/2 that high is 0
	product, _ := bits.Mul64(high<<zeros|low>>(64-zeros), halfPi)
	return sign * float64(product) * pow2(-63-zeros), q
}
