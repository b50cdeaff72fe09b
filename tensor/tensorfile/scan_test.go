package tensorfile

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
)

// checkScan holds whatever the quick path accepts to strconv's answer.
func checkScan(t *testing.T, text string) (accepted bool) {
	d, n := scanDecimal([]byte(text), '.')
	for _, bitSize := range []int{32, 64} {
		var got float64
		if got, accepted = d.round(bitSize); n == 0 || !accepted {
			continue
		}
		if want, err := strconv.ParseFloat(text[:n], bitSize); err != nil || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%q in %d bits: got %v, want %v (%v)", text[:n], bitSize, got, want, err)
		}
	}
	return accepted && n == len(text)
}

func TestScanAgreesWithStrconv(t *testing.T) {
	const count = 20_000
	random, accepted := rand.New(rand.NewPCG(5, 6)), 0
	for range count {
		x := math.Float64frombits(random.Uint64())
		if checkScan(t, strconv.FormatFloat(x, 'e', random.IntN(19), 64)) {
			accepted++
		}
		checkScan(t, strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(40)-20), 'f', random.IntN(30), 64))
		// Halfway between two floats is where rounding is hardest.
		if x = math.Abs(x); x < math.MaxFloat64 {
			sum := new(big.Float).SetPrec(64).Add(big.NewFloat(x), big.NewFloat(math.Nextafter(x, math.Inf(1))))
			checkScan(t, sum.Quo(sum, big.NewFloat(2)).Text('e', 18))
		}
		y := float32(random.NormFloat64() * math.Pow10(random.IntN(74)-38))
		checkScan(t, strconv.FormatFloat((float64(y)+float64(math.Nextafter32(y, 0)))/2, 'e', 8+random.IntN(11), 64))
	}
	if accepted < count*98/100 {
		t.Errorf("the quick path took only %d of %d numbers", accepted, count)
	}
}

func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		"-0", "9007199254740993", "9999999999999999999", "18446744073709551616.0", "18446744073709551616.01", "0.000000000000000000000012345678901234567891",
		"1.7976931348623159e308", "2.2250738585072011e-308", "3.4028236e38", "1.1754943e-38", "0.99999999999999999", "1.1234567:", "1e+", "1e99999",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkScan(t, text) })
}
