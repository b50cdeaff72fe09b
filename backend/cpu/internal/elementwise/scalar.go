package elementwise

import "math"

// These stand in where the standard library is not accurate enough, or overflows early.

func sigmoid(x float64) float64 {
	e := realExp(-math.Abs(x))
	if x < 0 {
		return e / (1 + e)
	}
	return 1 / (1 + e)
}

// logarithm first scales a subnormal number, which math.Log gets wrong on amd64.
func logarithm(x float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Log(x*0x1p64) - 64*math.Ln2
	}
	return math.Log(x)
}

// exactProduct returns a·b and its rounding error.
func exactProduct(a, b float64) (product, rest float64) {
	product = float64(a * b)
	return product, math.FMA(a, b, -product)
}

// longLog returns log(x) as the sum of two floats, for a positive finite x. With x as
// f·2ᵏ and s as (f − 1)/(f + 1), that is k·ln 2 + 2s + ⅔s³ + ⅖s⁵ + …, of which the
// first three terms need two floats each.
func longLog(x float64) (high, low float64) {
	const ln2High, twoThirds = 0x1.62e42fefa39efp-1, 0x1.5555555555555p-1
	f, k := math.Frexp(x)
	if f < math.Sqrt2/2 {
		f, k = 2*f, k-1
	}
	s := (f - 1) / (f + 1)
	sLow := (math.FMA(-s, f+1, f-1) - s*(f-(f+1-1))) / (f + 1)
	z, zLow := exactProduct(s, s)
	cube, cubeLow := exactProduct(z, s)
	cubic, rest := exactProduct(cube, twoThirds)
	tail := 0.0
	for n := 25.0; n >= 5; n -= 2 {
		tail = (tail + 2/n) * z
	}
	rest += (cubeLow+zLow*s)*twoThirds + 2*sLow/(1-z) + cube*(2./3-twoThirds+tail)

	high, low = exactProduct(float64(k), ln2High)
	low += float64(k) * (math.Ln2 - ln2High)
	for _, term := range [...]float64{2 * s, cubic, rest} {
		high, low = high+term, low+(high-(high+term)+term)
	}
	return high, low
}

// pow is exp(y·log|x|). math.Pow gives the special values, but elsewhere its error
// grows with y.
func pow(x, y float64) float64 {
	a := math.Abs(x)
	if a == 0 || a == 1 || math.IsInf(a, 0) || math.IsInf(y, 0) || math.IsNaN(a+y) || x < 0 && y != math.Trunc(y) {
		return math.Pow(x, y)
	}
	high, low := longLog(a)
	t, tLow := exactProduct(y, high)
	result := realExp(t)
	if math.Abs(t) < 746 {
		p, n := split(t)
		result = (p + p*(tLow+y*low)) * pow2(n/2) * pow2(n-n/2)
	}
	if x < 0 && y/2 != math.Trunc(y/2) {
		return -result
	}
	return result
}

// rescale returns re and im over the power of two that brings the larger near 1, and its exponent.
func rescale(re, im float64) (_, _ float64, exponent int) {
	larger := max(math.Abs(re), math.Abs(im))
	if 0x1p-250 < larger && larger < 0x1p250 { // near enough, and usual
		return re, im, 0
	}
	_, exponent = math.Frexp(larger)
	return math.Ldexp(re, -exponent), math.Ldexp(im, -exponent), exponent
}

func hypot(re, im float64) float64 {
	if math.IsInf(re, 0) || math.IsInf(im, 0) {
		return math.Inf(1)
	}
	re, im, exponent := rescale(re, im)
	return math.Ldexp(math.Sqrt(re*re+im*im), exponent)
}

// complexProduct rounds each of its six operations.
func complexProduct[T float](x, y [2]T) [2]T {
	a, b, c, d := x[0], x[1], y[0], y[1]
	return [2]T{T(a*c) - T(b*d), T(a*d) + T(b*c)} //nolint:unconvert // a conversion keeps a product from fusing with a sum
}

// complexQuotient scales both operands, so that only the result can overflow.
func complexQuotient[T float](x, y [2]T) [2]T {
	a, b, up := rescale(float64(x[0]), float64(x[1]))
	c, d, down := rescale(float64(y[0]), float64(y[1]))
	q := complex(a, b) / complex(c, d)
	if up == down {
		return [2]T{T(real(q)), T(imag(q))}
	}
	return [2]T{T(math.Ldexp(real(q), up-down)), T(math.Ldexp(imag(q), up-down))}
}
