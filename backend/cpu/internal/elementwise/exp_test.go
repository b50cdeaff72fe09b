package elementwise

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func apply[T tensor.Element](x []T, alpha complex128, set isa.Set) []T {
	return compute[T](set, op.Map{Func: op.Exp, Alpha: alpha}, x)
}

func TestFloat32AcrossItsRange(t *testing.T) {
	var x []float32
	for bits := uint32(0); math.Float32frombits(bits) < 110; bits += 1009 {
		x = append(x, math.Float32frombits(bits), -math.Float32frombits(bits))
	}
	forKernelSets(t, func(t *testing.T, set isa.Set) {
		for i, got := range apply(x, 1, set) {
			want := float32(math.Exp(float64(x[i])))
			if ulps := int32(math.Float32bits(got) - math.Float32bits(want)); ulps < -1 || ulps > 1 {
				t.Fatalf("exp(%v) is %v, want %v", x[i], got, want)
			}
		}
	})
}

// twice is the sum of two float64s, which has about 106 bits.
type twice struct{ high, low float64 }

func (a twice) plus(b twice) twice {
	sum := a.high + b.high
	fromB := sum - a.high
	low := (a.high - (sum - fromB)) + (b.high - fromB) + a.low + b.low
	return twice{sum + low, low - (sum + low - sum)}
}

func (a twice) times(b twice) twice {
	high := float64(a.high * b.high)
	return twice{high, 0}.plus(twice{math.FMA(a.high, b.high, -high) + a.high*b.low + a.low*b.high, 0})
}

// ulpsFromExp returns how far y is from exp(x), in units in y's last place.
func ulpsFromExp(x, y float64) float64 {
	const ln2High = 0x1.62e42fefa39efp-1
	n := math.Round(x / math.Ln2)
	r, sum := twice{x, 0}.plus(twice{-n, 0}.times(twice{ln2High, math.Ln2 - ln2High})), twice{1, 0}
	for k := 20.0; k > 0; k-- {
		sum = sum.times(r).times(twice{1 / k, -math.FMA(1/k, k, -1) / k}).plus(twice{1, 0})
	}
	ulp := math.Nextafter(y, math.Inf(1)) - y
	return math.Abs(math.Ldexp(y, -int(n))-sum.high-sum.low) / math.Ldexp(ulp, -int(n))
}

func TestFloat64AcrossItsRange(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var x []float64
	for range 50_000 {
		halfway := (float64(rng.IntN(2000)-1000) + 0.5 + rng.NormFloat64()/100) * math.Ln2
		x = append(x, 709.78-1456*rng.Float64(), rng.NormFloat64(), halfway, -705-41*rng.Float64())
	}
	forKernelSets(t, func(t *testing.T, set isa.Set) {
		worst := 0.0
		for i, got := range apply(x, 1, set) {
			if worst = max(worst, ulpsFromExp(x[i], got)); !(worst < 1) {
				t.Fatalf("exp(%v) is %v, which is %.2f ULP out", x[i], got, worst)
			}
		}
		t.Logf("the greatest error is %.2f ULP", worst)
	})
}

// Angles of every size, on both sides of the vector kernels' limits. The standard
// library is accurate enough here, relative to the modulus.
func testAngles[T complex64 | complex128](t *testing.T, set isa.Set, eps float64) {
	rng := rand.New(rand.NewPCG(3, 4))
	x := make([]T, 200_000)
	for i := range x {
		x[i] = T(complex(10*rng.NormFloat64(), rng.NormFloat64()*math.Exp2(float64(rng.IntN(70)-5))))
	}
	for _, alpha := range []complex128{1, -0.75 + 1.25i} {
		for i, got := range apply(x, alpha, set) {
			if want := alpha * cmplx.Exp(complex128(x[i])); !(cmplx.Abs(complex128(got)-want) <= 5*eps*cmplx.Abs(want)) {
				t.Fatalf("%v·exp%v is %v, want %v", alpha, x[i], got, want)
			}
		}
	}
}

func TestComplexAngles(t *testing.T) {
	forKernelSets(t, func(t *testing.T, set isa.Set) {
		testAngles[complex64](t, set, 0x1p-23)
		testAngles[complex128](t, set, 0x1p-52)
	})
}

func TestTheAngleNearestAMultipleOfHalfPi(t *testing.T) {
	const want = -4.687165924254628e-19
	if sin, cos := sincos(math.Ldexp(6381956970095103, 797)); sin != 1 || math.Abs(cos/want-1) > 0x1p-51 {
		t.Errorf("got %v and %v, want 1 and %v", sin, cos, want)
	}
}

func TestAnyNaNAlphaGivesNaN(t *testing.T) {
	forKernelSets(t, func(t *testing.T, set isa.Set) {
		alpha := complex(math.Float64frombits(1<<63-1), 0)
		if got := apply([]tensor.BF16{0}, alpha, set)[0].Float32(); !math.IsNaN(float64(got)) {
			t.Errorf("got %v", got)
		}
	})
}
