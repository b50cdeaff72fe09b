package elementwise

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
)

// The references work in 200 bits.
func long(x float64) *big.Float        { return new(big.Float).SetPrec(200).SetFloat64(x) }
func plus(a, b *big.Float) *big.Float  { return new(big.Float).Add(a, b) }
func times(a, b *big.Float) *big.Float { return new(big.Float).Mul(a, b) }
func over(a, b *big.Float) *big.Float  { return new(big.Float).Quo(a, b) }

// longExpm1 sums a series for x/2¹⁶, and then doubles the argument.
func longExpm1(x *big.Float) *big.Float {
	x, sum := times(x, long(0x1p-16)), long(0)
	for k := 14.0; k > 0; k-- {
		sum = over(times(x, plus(sum, long(1))), long(k))
	}
	for range 16 {
		sum = times(sum, plus(sum, long(2)))
	}
	return sum
}

func longExp(x *big.Float) *big.Float {
	if x.Sign() < 0 {
		return over(long(1), longExp(new(big.Float).Neg(x)))
	}
	return plus(longExpm1(x), long(1))
}

// longLogOf improves an estimate by a step of Halley's method, which triples its digits.
func longLogOf(x float64) *big.Float {
	y := long(logarithm(x))
	e := longExp(y)
	return plus(y, over(plus(long(x), new(big.Float).Neg(e)), times(plus(long(x), e), long(0.5))))
}

func longErf(x float64) *big.Float {
	const rootPiHigh = 0x1.c5bf891b4ef6bp0
	z, sum, term := times(long(x), long(x)), long(0), long(2*x)
	for k := 3.0; k < 30+math.Abs(x)*45; k += 2 {
		sum, term = plus(sum, term), over(times(term, z), long(k/2))
	}
	return over(sum, times(longExp(z), plus(long(rootPiHigh), long(math.SqrtPi-rootPiHigh))))
}

// spread returns a number of either sign, whose exponent is uniform.
func spread(rng *rand.Rand, least, greatest float64) float64 {
	return math.Copysign(math.Exp2(least+(greatest-least)*rng.Float64()), rng.NormFloat64())
}

// accuracies has each function's bound in ULP, its reference, and a source of operands
// for a type whose exponents reach so far.
var accuracies = []struct {
	f        op.Func
	bound    float64
	want     func(x, y float64) *big.Float
	operands func(rng *rand.Rand, exponents float64) (x, y float64)
}{
	{op.Log, 2, func(x, _ float64) *big.Float { return longLogOf(x) }, func(rng *rand.Rand, e float64) (x, y float64) {
		return math.Abs([]float64{spread(rng, -e-20, e), spread(rng, -2, 2), 1 + spread(rng, -20, -1)}[rng.IntN(3)]), 0
	}},
	{op.Tanh, 4, func(x, _ float64) *big.Float {
		t := longExpm1(long(2 * x))
		return over(t, plus(t, long(2)))
	}, smallOrUsual},
	{op.Erf, 4, func(x, _ float64) *big.Float { return longErf(x) }, smallOrUsual},
	{op.Sigmoid, 4, func(x, _ float64) *big.Float { return over(long(1), plus(long(1), longExp(long(-x)))) },
		func(rng *rand.Rand, e float64) (x, y float64) { return spread(rng, -4, math.Log2(e)), 0 }},
	{op.Pow, 4, func(x, y float64) *big.Float { return longExp(times(long(y), longLogOf(x))) }, func(rng *rand.Rand, e float64) (x, y float64) {
		x = math.Abs([]float64{spread(rng, -e-20, e), spread(rng, -0.6, 0.6), 1 + spread(rng, -15, -1)}[rng.IntN(3)])
		return x, ((2*e+20)*rng.Float64() - e - 22) / (logarithm(x) / math.Ln2)
	}},
}

func smallOrUsual(rng *rand.Rand, e float64) (x, y float64) {
	return []float64{spread(rng, -e-20, 0), spread(rng, -4, 3), spread(rng, -3, 1)}[rng.IntN(3)], 0
}

func testAccuracy[T float](t *testing.T, exponents float64, digits int) {
	for _, c := range accuracies {
		rng, n := rand.New(rand.NewPCG(1, 2)), trials(3000)
		x, y, want := make([]T, n), make([]T, n), make([]*big.Float, n)
		for i := range n {
			a, b := c.operands(rng, exponents)
			x[i], y[i] = T(a), T(b)
			want[i] = c.want(float64(x[i]), float64(y[i]))
		}
		for _, set := range isa.Supported() {
			worst := 0.0
			for i, got := range compute[T](set, c.f.Map(), [][]T{x, y}[:len(op.Functions[c.f].Operands)]...) {
				difference := new(big.Float).Sub(long(float64(got)), want[i])
				ulps, _ := difference.SetMantExp(difference, digits-max(want[i].MantExp(nil), 2-int(exponents))).Float64()
				if worst = max(worst, math.Abs(ulps)); worst > c.bound {
					t.Fatalf("%v: %v(%v, %v) is %v, which is %.2f ULP out", set, c.f, x[i], y[i], got, ulps)
				}
			}
			t.Logf("%v: the greatest error of %v is %.2f ULP", set, c.f, worst)
		}
	}
}

func TestAccuracy(t *testing.T) {
	t.Run("float32", func(t *testing.T) { testAccuracy[float32](t, 127, 24) })
	t.Run("float64", func(t *testing.T) { testAccuracy[float64](t, 1023, 53) })
}

func TestSpecialPowers(t *testing.T) {
	var x, y []float64
	values := []float64{0, 0.25, 1, 2, 3, 0x1p23 + 1, 0x1p100, math.Inf(1), math.NaN()}
	for i := range 4 * len(values) * len(values) {
		x, y = append(x, values[i/4%len(values)]*float64(1-i&2)), append(y, values[i/4/len(values)]*float64(1-i&1*2))
	}
	forKernelSets(t, func(t *testing.T, set isa.Set) {
		for i, got := range compute[float64](set, op.Pow.Map(), x, y) {
			want := math.Pow(x[i], y[i])
			if math.IsNaN(got) != math.IsNaN(want) ||
				!math.IsNaN(want) && (math.Signbit(got) != math.Signbit(want) || got != want && !(math.Abs(got/want-1) < 1e-14)) {
				t.Errorf("pow(%v, %v) is %v, want %v", x[i], y[i], got, want)
			}
		}
	})
}
