package main

import (
	"math"
	"math/big"
)

func sigmoid(m machine, x vec) vec {
	e := m.exp(m.or(x, m.constant(negativeZero))) // of −|x|, so that it cannot overflow
	return m.div(m.where(m.signMask(x), e, m.constant(1)), m.add(e, m.constant(1)))
}

// tanh is t/(t + 2), where t = exp(2|x|) − 1 keeps its relative accuracy near 0.
func tanh(m machine, x vec) vec {
	r := m.min(m.constant(20), m.abs(x)) // from there on the result is 1
	r = m.add(r, r)
	_, nBits := m.reduce(r, m.parts(ln2, 2), m.bias())
	tail := m.polynomial(r, fit(expTail(2), -maxReduced, maxReduced, choose(m, 5, 10)))
	m.addProduct(r, m.mul(r, r), tail)
	power := m.shiftLeft(nBits, m.mantissa())
	t := m.addProduct(m.sub(power, m.constant(1)), power, r)
	return m.or(m.div(t, m.add(t, m.constant(2))), m.sign(x))
}

// erf is a polynomial below 1. Above, it is 1 − exp(−x²)·q, where q is nearly linear
// in t = (x − 2)/(x + 2).
func erf(m machine, x vec) vec {
	limit := choose(m, 4., 6) // from there on the result is 1
	a := m.min(m.constant(limit), m.abs(x))
	z := m.mul(a, a)
	e := m.exp(m.xor(z, m.constant(negativeZero)))
	ofT := func(t *big.Float) *big.Float {
		return scaledErfc(over(times(number(2), plus(number(1), t)), minus(number(1), t)))
	}
	q := m.polynomial(m.div(m.sub(a, m.constant(2)), m.add(a, m.constant(2))), fit(ofT, -1./3, (limit-2)/(limit+2), choose(m, 7, 16)))
	large := m.subProduct(m.filled(1, x), e, q)

	ofZ := func(z *big.Float) *big.Float { return minus(erfOverX(z), number(1)) }
	small := m.addProduct(m.copy(a), a, m.polynomial(z, fit(ofZ, 0, 1, choose(m, 6, 12))))
	return m.or(m.where(m.compare(a, less, m.constant(1)), small, large), m.sign(x))
}

// maxSquare bounds s² for s = (f − 1)/(f + 1), where log(f) is 2·atanh(s).
const maxSquare = 0.02944

// frexp returns f, from √½ to √2, and k such that a positive x is f·2ᵏ.
func (m machine) frexp(x vec) (f, k vec) {
	integral := math.Ldexp(1, m.mantissa()) // its low bits count in units
	subnormal := m.compare(x, less, m.constant(math.Ldexp(1, 1-m.bias())))
	bits := m.addBits(m.where(subnormal, m.mul(x, m.constant(integral)), x), m.bits(m.bitsOf(1)-m.bitsOf(math.Sqrt2/2)))
	offset := integral + float64(m.bias())
	k = m.or(m.shiftRight(bits, m.mantissa()), m.constant(integral))
	k = m.sub(k, m.where(subnormal, m.constant(offset+float64(m.mantissa())), m.constant(offset)))
	return m.addBits(m.and(bits, m.bits(1<<m.mantissa()-1)), m.constant(math.Sqrt2/2)), k
}

// logSpecials corrects y = log(x) where x is 0, +Inf or NaN.
func (m machine) logSpecials(x, y vec) vec {
	y = m.where(m.compare(x, less, m.constant(math.Inf(1))), y, x)
	return m.where(m.compare(x, equal, m.constant(0)), m.constant(math.Inf(-1)), y)
}

// logarithm writes 2s as d − s·d, for the exact d = f − 1, so that the error of s
// reaches only a small correction.
func logarithm(m machine, x vec) vec {
	f, k := m.frexp(x)
	d := m.sub(f, m.constant(1))
	s := m.div(d, m.add(f, m.constant(1)))
	z := m.mul(s, s)
	correction := m.subProduct(m.copy(d), z, m.polynomial(z, fit(logTail(3), 0, maxSquare, choose(m, 3, 7))))
	log2 := m.parts(ln2, 2)
	y := m.addProduct(m.addProduct(m.subProduct(d, s, correction), k, m.constant(log2[1])), k, m.constant(log2[0]))
	y = m.logSpecials(x, y)
	return m.where(m.compare(x, less, m.constant(0)), m.constant(math.NaN()), y)
}

// exactProduct returns a·b and its rounding error.
func (m machine) exactProduct(a, b vec) (product, rest vec) {
	product = m.mul(a, b)
	return product, m.update("VFMSUB231", b, a, m.copy(product))
}

// exactSum returns a + b and its rounding error, if a is 0 or the larger.
func (m machine) exactSum(a, b vec) (sum, rest vec) {
	sum = m.add(a, b)
	return sum, m.add(m.sub(a, sum), b)
}

// longLog returns log(x) as the sum of two floats, as elementwise.longLog does.
func (m machine) longLog(x vec) (high, low vec) {
	f, k := m.frexp(x)
	d, sum := m.sub(f, m.constant(1)), m.add(f, m.constant(1))
	inverse := m.div(m.constant(1), sum)
	s := m.mul(d, inverse)
	sLow := m.mul(m.subProduct(m.subProduct(d, s, sum), s, m.sub(f, m.sub(sum, m.constant(1)))), inverse)

	z, zLow := m.exactProduct(s, s)
	cube, cubeLow := m.exactProduct(z, s)
	twoThirds := m.parts("0.666666666666666666666666666666666666666666", 2)
	cubic, low := m.exactProduct(cube, m.constant(twoThirds[0]))
	m.addProduct(low, m.addProduct(cubeLow, zLow, s), m.constant(twoThirds[0]))
	m.addProduct(low, sLow, m.polynomial(z, []float64{2, 2, 2, 2}))
	m.addProduct(low, cube, m.polynomial(z, append(twoThirds[1:], fit(logTail(5), 0, maxSquare, choose(m, 3, 7))...)))

	log2 := m.parts(ln2, 2)
	high, rest := m.exactProduct(k, m.constant(log2[0]))
	m.addProduct(rest, k, m.constant(log2[1]))
	for _, term := range []vec{m.add(s, s), cubic, low} {
		var lost vec
		high, lost = m.exactSum(high, term)
		rest = m.add(rest, lost)
	}
	return high, rest
}

// pow is exp(y·log|x|). The product needs more digits than the type has, since its
// absolute error becomes the result's relative error.
func pow(m machine, x, y vec) vec {
	a := m.abs(x)
	high, low := m.longLog(a)
	t, tLow := m.exactProduct(y, m.logSpecials(a, high))
	m.addProduct(tLow, y, low)
	least, _ := m.expRange()
	tLow = m.where(m.compare(m.abs(t), less, m.constant(-least)), tLow, m.constant(0))
	p, n, nBits := m.expParts(t, tLow)
	result := m.where(m.compare(a, equal, m.constant(1)), a, m.scale(m, p, n, nBits))
	result = m.where(m.compare(y, equal, m.constant(0)), m.constant(1), result)

	// A negative x gives its sign to an odd power, and has no other that is not whole.
	fractional := func(v vec) vec { return m.compare(m.apply(m.float(m.round), immediate(0), v), notEqual, v) }
	signed := m.where(fractional(m.mul(y, m.constant(0.5))), m.or(result, m.sign(x)), result)
	invalid := m.where(m.compare(x, less, m.constant(0)), m.constant(math.NaN()), result)
	invalid = m.where(m.compare(x, equal, m.constant(math.Inf(-1))), result, invalid)
	return m.where(fractional(y), invalid, signed)
}
