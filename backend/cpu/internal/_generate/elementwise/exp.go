package main

import (
	"math"
	"math/big"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const (
	ln2    = "0.693147180559945309417232121458176568075500134360255254120680"
	halfPi = "1.570796326794896619231321691639751442098584699687552910487472"
)

// parts returns floats, largest first, whose sum is very near a decimal number.
func (m machine) parts(decimal string, count int) (parts []float64) {
	rest, _ := new(big.Float).SetPrec(256).SetString(decimal)
	for range count {
		part := new(big.Float).SetPrec(uint(m.mantissa() + 1)).Set(rest)
		rest.Sub(rest, part)
		value, _ := part.Float64()
		parts = append(parts, value)
	}
	return parts
}

// reduce subtracts from x, in place, its nearest multiple n of a period that is
// given in parts. The low bits of nBits are n + offset.
func (m machine) reduce(x vec, period []float64, offset int) (n, nBits vec) {
	rounder := math.Ldexp(1.5, m.mantissa()) + float64(offset) // adding it leaves no fraction
	nBits = m.addProduct(m.filled(rounder, x), x, m.constant(1/period[0]))
	n = m.sub(nBits, m.constant(rounder))
	for _, part := range period {
		m.subProduct(x, n, m.constant(part))
	}
	return n, nBits
}

// taylor returns (−1)ᵏ/(first + 2k)!, up to the term in last!.
func taylor(first, last int) (coefficients []float64) {
	for n := first; n <= last; n += 2 {
		factorial, _ := new(big.Int).MulRange(1, int64(n)).Float64()
		coefficients = append(coefficients, math.Pow(-1, float64(len(coefficients)))/factorial)
	}
	return coefficients
}

// expRange returns arguments at which exp is already 0 and infinite.
func (m machine) expRange() (low, high float64) { return choose(m, -104., -746), choose(m, 89., 710) }

// maxReduced is a little more than ln(2)/2.
const maxReduced = 0.3467

// expParts returns p and n such that exp(x + xLow) is p·2ⁿ, where xLow is tiny or nil.
// A NaN passes through to p.
func (m machine) expParts(x, xLow vec) (p, n, nBits vec) {
	low, high := m.expRange()
	r := m.min(m.constant(high), m.max(m.constant(low), x))
	n, nBits = m.reduce(r, m.parts(ln2, 2), 2*m.bias())
	if xLow != nil {
		r = m.add(r, xLow)
	}
	return m.polynomial(r, append([]float64{1, 1}, fit(expTail(2), -maxReduced, maxReduced, choose(m, 4, 10))...)), n, nBits
}

// splitPower returns two normal numbers whose product is the 2ⁿ of
// [machine.expParts], which may itself be too small or too large for the type.
func (m machine) splitPower(nBits vec) (first, second vec) {
	half := m.shiftRight(nBits, 1)
	second = m.shiftLeft(m.subBits(nBits, half), m.mantissa())
	return m.shiftLeft(half, m.mantissa()), second
}

func (m machine) exp(x vec) vec {
	p, n, nBits := m.expParts(x, nil)
	return m.scale(m, p, n, nBits)
}

// parameter returns a function that loads a float64 field into every lane.
func (m machine) parameter(o operands, field string) func() vec {
	x, local := build.XMM(), build.AllocLocal(8)
	build.VMOVSD(o.address(field), x)
	if m.width == 4 {
		build.VCVTSD2SS(x, x, x)
	}
	build.VMOVSD(x, local)
	return func() vec { return m.apply(choose(m, "VBROADCASTSS", "VBROADCASTSD"), vec{local}) }
}

func scaledExp(m machine, o operands) func(x []vec) vec {
	alpha := m.parameter(o, "alphaRe")
	return func(x []vec) vec { return m.mul(m.exp(x[0]), alpha()) }
}

// complexExp leaves wrong the elements outside the bounds of elementwise.ordinary,
// and sets o.unusual if it meets one.
func complexExp(m machine, o operands) func(x []vec) vec {
	a, b := m.parameter(o, "alphaRe"), m.parameter(o, "alphaIm")
	rotates := build.GP64()
	build.MOVQ(o.address("alphaIm"), rotates)
	build.SHLQ(operand.U8(1), rotates) // −0 is 0
	return func(x []vec) vec {
		// Within each 16 bytes, these shuffles take the even and the odd lanes of a pair
		// of vectors, in the order that interleaving undoes.
		first, second := vec{x[0][0], x[0][2]}, vec{x[0][1], x[0][3]}
		power := m.apply("VSHUFPS", immediate(choose(m, 0x88, 0x44)), second, first)
		angle := m.apply("VSHUFPS", immediate(choose(m, 0xdd, 0xee)), second, first)
		m.flagAbove(power, choose(m, 88., 709), o)
		m.flagAbove(m.abs(angle), choose(m, 0x1p20, 0x1p44), o)

		sin, cos := m.sincos(angle)
		p, _, nBits := m.expParts(power, nil)
		f, g := m.splitPower(nBits)
		p = m.mul(p, f)
		re, im := m.mul(m.mul(cos, p), g), m.mul(m.mul(sin, p), g)

		u, v, scaled := m.mul(re, a()), m.mul(im, a()), lanes.NewLabel("scaled")
		build.TESTQ(rotates, rotates)
		build.JZ(scaled)
		m.subProduct(u, im, b())
		m.addProduct(v, re, b())
		lanes.Mark(scaled)
		low, high := m.apply(m.float("VUNPCKL"), v, u), m.apply(m.float("VUNPCKH"), v, u)
		return vec{low[0], high[0], low[1], high[1]}
	}
}

// flagAbove sets o.unusual if a lane of x is above limit or is NaN.
func (m machine) flagAbove(x vec, limit float64, o operands) {
	for _, mask := range m.compare(x, notLessOrEqual, m.constant(limit)) {
		selected := build.GP32()
		emit(m.maskBits(m), mask, selected)
		build.ORL(selected, o.address("unusual"))
	}
}

// sincos returns the sine and cosine of angles that three multiply-adds can reduce.
func (m machine) sincos(angle vec) (sin, cos vec) {
	r := m.abs(angle)
	_, quadrant := m.reduce(r, m.parts(halfPi, 3), 0)
	z := m.mul(r, r)
	c := m.polynomial(z, taylor(0, choose(m, 10, 16)))
	s := m.subProduct(r, m.polynomial(z, taylor(3, choose(m, 9, 15))), m.mul(r, z))

	// The quadrant's two bits, each moved to the sign's place.
	odd, opposite := m.shiftLeft(quadrant, 8*m.width-1), m.shiftLeft(quadrant, 8*m.width-2)
	swapped := m.signMask(odd)
	sin = m.xor(m.where(swapped, c, s), m.sign(m.xor(opposite, angle)))
	return sin, m.xor(m.where(swapped, s, c), m.sign(m.xor(opposite, odd)))
}
