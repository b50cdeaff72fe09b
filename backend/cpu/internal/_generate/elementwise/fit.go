package main

import (
	"math"
	"math/big"
)

// The polynomials' coefficients are derived here, from each function's power series.

func number(x float64) *big.Float { return new(big.Float).SetPrec(320).SetFloat64(x) }

func plus(a, b *big.Float) *big.Float  { return new(big.Float).Add(a, b) }
func minus(a, b *big.Float) *big.Float { return new(big.Float).Sub(a, b) }
func times(a, b *big.Float) *big.Float { return new(big.Float).Mul(a, b) }
func over(a, b *big.Float) *big.Float  { return new(big.Float).Quo(a, b) }

// series returns the sum of terms that start at 1, each being the one before times
// x·ratio(k), for k from 0.
func series(x *big.Float, ratio func(k float64) (numerator, denominator float64)) *big.Float {
	sum, term := number(0), number(1)
	for k := range 300 {
		numerator, denominator := ratio(float64(k))
		sum, term = plus(sum, term), over(times(times(term, x), number(numerator)), number(denominator))
	}
	return sum
}

// expTail is exp(x) without its first terms, over x to the power of their number.
func expTail(skipped float64) func(x *big.Float) *big.Float {
	return func(x *big.Float) *big.Float {
		return over(series(x, func(k float64) (float64, float64) { return 1, k + skipped + 1 }), number(math.Gamma(skipped+1)))
	}
}

// logTail is the terms of 2·atanh(s) from a power on, over s to that power. Its argument is s².
func logTail(power float64) func(z *big.Float) *big.Float {
	return func(z *big.Float) *big.Float {
		return over(series(z, func(k float64) (float64, float64) { return 2*k + power, 2*k + power + 2 }), number(power/2))
	}
}

// erfOverX is erf(x)/x. Its argument is x².
func erfOverX(z *big.Float) *big.Float {
	pi, _ := number(0).SetString(halfPi)
	sum := series(z, func(k float64) (float64, float64) { return -(2*k + 1), (k + 1) * (2*k + 3) })
	return over(times(number(2), sum), new(big.Float).Sqrt(plus(pi, pi)))
}

// scaledErfc is exp(x²)·(1 − erf(x)).
func scaledErfc(x *big.Float) *big.Float {
	z := times(x, x)
	return times(expTail(0)(z), minus(number(1), times(x, erfOverX(z))))
}

// fit returns the polynomial that equals f at the Chebyshev nodes of an interval.
// Its greatest error is close to the least that its degree allows.
func fit(f func(x *big.Float) *big.Float, low, high float64, degree int) []float64 {
	var nodes, c []*big.Float
	for i := range degree + 1 {
		// Rounding keeps the last bit of a cosine from changing the output.
		node := math.Round(0x1p20*math.Cos(math.Pi*(float64(i)+0.5)/float64(degree+1))) / 0x1p20
		x := plus(number(low), times(number(high-low), number((node+1)/2)))
		nodes, c = append(nodes, x), append(c, f(x))
	}
	for order := 1; order <= degree; order++ { // Newton's divided differences
		for i := degree; i >= order; i-- {
			c[i] = over(minus(c[i], c[i-1]), minus(nodes[i], nodes[i-order]))
		}
	}
	for i := degree - 1; i >= 0; i-- { // multiplied out
		for j := i; j < degree; j++ {
			c[j] = minus(c[j], times(nodes[i], c[j+1]))
		}
	}
	coefficients := make([]float64, len(c))
	for i := range c {
		coefficients[i], _ = c[i].Float64()
	}
	return coefficients
}
