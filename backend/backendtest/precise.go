package backendtest

import (
	"math"
	"math/big"
	"sync"
)

const (
	// precision leaves 60 bits to spare after the squarings in preciseExp.
	precision = 128
	// piPrecision reduces the largest float64 angle with precision to spare.
	piPrecision = 1024 + 3*precision
)

func precise(x float64) *big.Float { return new(big.Float).SetPrec(precision).SetFloat64(x) }

func plus(x, y *big.Float) *big.Float  { return new(big.Float).Add(x, y) }
func minus(x, y *big.Float) *big.Float { return new(big.Float).Sub(x, y) }
func times(x, y *big.Float) *big.Float { return new(big.Float).Mul(x, y) }
func over(x, y *big.Float) *big.Float  { return new(big.Float).Quo(x, y) }

// nearest rounds x to float64, overflow and subnormals included.
func nearest(x *big.Float) float64 {
	f, _ := x.Float64()
	return f
}

// taylor returns 1/0!, 1/1!, …, enough for angles up to π/2.
var taylor = sync.OnceValue(func() []*big.Float {
	inverses := []*big.Float{precise(1)}
	for n := 1; n < 40; n++ {
		inverses = append(inverses, precise(0).Quo(inverses[n-1], precise(float64(n))))
	}
	return inverses
})

// series returns the sum of xⁱ/(first + i·step)! over the given number of terms.
func series(x *big.Float, first, step, terms int) *big.Float {
	sum, product := precise(0), precise(0)
	for i := terms - 1; i >= 0; i-- {
		sum.Add(product.Mul(sum, x), taylor()[first+i*step])
	}
	return sum
}

// preciseExp returns exp(x), as exp(x/2¹⁵) squared 15 times. It stops growing
// and shrinking where no float64 factor could bring it back into range.
func preciseExp(x *big.Float) *big.Float {
	const halvings, limit = 15, 2000
	if rounded := nearest(x); math.Abs(rounded) > limit {
		x = precise(math.Copysign(limit, rounded))
	}
	y := series(precise(0).SetMantExp(x, -halvings), 0, 1, 18)
	for range halvings {
		y = times(y, y)
	}
	return y
}

// logRatio returns log((1+z)/(1−z)) = 2·(z + z³/3 + z⁵/5 + …), to 90 bits, for z up to 1/3.
func logRatio(z *big.Float) *big.Float {
	sum, power, square := z, z, times(z, z)
	for n := 3.0; matters(power, sum); n += 2 {
		power = times(power, square)
		sum = plus(sum, over(power, precise(n)))
	}
	return plus(sum, sum)
}

// matters reports whether a term reaches the first 90 bits of a sum.
func matters(term, sum *big.Float) bool {
	return term.Sign() != 0 && term.MantExp(nil) > sum.MantExp(nil)-90
}

var ln2 = sync.OnceValue(func() *big.Float { return logRatio(over(precise(1), precise(3))) })

// preciseLog returns the logarithm of a positive finite number.
func preciseLog(x float64) *big.Float {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 { // so that nothing cancels near 1
		fraction, exponent = 2*fraction, exponent-1
	}
	z := over(precise(fraction-1), plus(precise(fraction), precise(1)))
	return plus(logRatio(z), times(precise(float64(exponent)), ln2()))
}

func preciseTanh(x float64) *big.Float {
	if math.Abs(x) < 0x1p-35 { // the next term, x³/3, is too small to matter
		return precise(x)
	}
	e := preciseExp(times(precise(x), precise(2)))
	return over(plus(e, precise(-1)), plus(e, precise(1)))
}

func preciseSigmoid(x float64) *big.Float {
	return over(precise(1), plus(precise(1), preciseExp(precise(-x))))
}

// preciseErf sums 2/√π · exp(−x²) · Σ x·(2x²)ⁿ/(1·3·…·(2n+1)), whose terms all have one sign.
func preciseErf(x float64) *big.Float {
	if math.Abs(x) > 7 { // 1 − erf(7) is below 2⁻⁷⁴
		return precise(math.Copysign(1, x))
	}
	square := times(precise(x), precise(x))
	sum, term, ratio := precise(x), precise(x), plus(square, square)
	for n := 3.0; matters(term, sum); n += 2 {
		term = over(times(term, ratio), precise(n))
		sum = plus(sum, term)
	}
	return times(times(sum, preciseExp(precise(0).Neg(square))), erfScale())
}

var erfScale = sync.OnceValue(func() *big.Float { return precise(0).Quo(precise(2), precise(0).Sqrt(pi())) })

// pi is from Gauss and Legendre's iteration, which doubles its digits each round.
var pi = sync.OnceValue(func() *big.Float {
	wide := func(x float64) *big.Float { return big.NewFloat(x).SetPrec(piPrecision) }
	a, b, t := wide(1), wide(0).Sqrt(wide(0.5)), wide(0.25)
	for i := range 11 {
		mean := times(wide(0).Add(a, b), wide(0.5))
		step := wide(0).Sub(a, mean)
		t.Sub(t, times(times(step, step), wide(math.Ldexp(1, i))))
		a, b = mean, wide(0).Sqrt(times(a, b))
	}
	return wide(0).Quo(times(a, a), t)
})

// preciseSinCos returns the sine and cosine of any finite angle.
func preciseSinCos(angle float64) (sin, cos *big.Float) {
	x := big.NewFloat(math.Abs(angle)).SetPrec(piPrecision)
	quotient := new(big.Float).Quo(x, pi())
	halfTurns, _ := quotient.Add(quotient, big.NewFloat(0.5)).Int(nil)
	r := precise(0).Sub(x, times(new(big.Float).SetInt(halfTurns), pi()))
	minusSquare := precise(0).Neg(times(r, r))
	sin, cos = times(r, series(minusSquare, 1, 2, 20)), series(minusSquare, 0, 2, 20)
	if halfTurns.Bit(0) == 1 {
		sin.Neg(sin)
		cos.Neg(cos)
	}
	if math.Signbit(angle) {
		sin.Neg(sin)
	}
	return sin, cos
}
