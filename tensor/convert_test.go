package tensor_test

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/linalgd/linalgd/tensor"
)

func TestConvertBetweenAllTypes(t *testing.T) {
	bits := fill(1500, func(i int) uint8 { return uint8(i % 3 % 2) })
	view := must(tensor.New(bits, 30, 50)).T()
	for _, first := range allDTypes() {
		for _, second := range allDTypes() {
			d := must(tensor.Convert(must(tensor.Convert(view, first)), second))
			if back := must(tensor.Convert(d, tensor.Uint8)); d.DType() != second || !bytes.Equal(back.Bytes(), view.Bytes()) {
				t.Errorf("through %v and %v: got %v, or other values", first, second, d)
			}
		}
	}
}

func TestConvertRoundsIntegersOnce(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand) {
		for _, bits := range []uint{8, 24, 53} { // near a tie of bfloat16, float32 and float64
			x := int64(rng.Uint64()>>1|1<<62)>>(62-bits)<<(62-bits) + rng.Int64N(3) - 1
			x *= 1 - 2*rng.Int64N(2)
			want := func(precision uint) float64 {
				f, _ := new(big.Float).SetPrec(precision).SetInt64(x).Float64()
				return f
			}
			wantValues(t, must(tensor.Convert(vector(x), tensor.BFloat16)), tensor.NewBF16(want(8)))
			wantValues(t, must(tensor.Convert(vector(x), tensor.Float32)), float32(want(24)))
			wantValues(t, must(tensor.Convert(vector(x), tensor.Complex64)), complex(float32(want(24)), 0))
			wantValues(t, must(tensor.Convert(vector(x), tensor.Float64)), want(53))
		}
	})
}

func TestConvertIntegerRanges(t *testing.T) {
	for dtype := tensor.Int8; dtype <= tensor.Uint64; dtype++ {
		low, high := int64(0), uint64(math.MaxUint64)>>(64-8*dtype.Size())
		if !dtype.IsUnsigned() {
			high /= 2
			low = -int64(high) - 1
		}
		wantValues(t, must(tensor.Convert(must(tensor.Convert(vector(low, low+1), dtype)), tensor.Int64)), low, low+1)
		wantValues(t, must(tensor.Convert(must(tensor.Convert(vector(high), dtype)), tensor.Uint64)), high)
		outside := []*tensor.Dense{vector(float64(high) + 1), vector(math.Nextafter(float64(low)-1, math.Inf(-1)))}
		if high < math.MaxUint64 {
			outside = append(outside, vector(high+1))
		}
		if low > math.MinInt64 {
			outside = append(outside, vector(low-1))
		}
		for i, d := range outside {
			if _, err := tensor.Convert(d, dtype); err == nil {
				t.Errorf("%v takes value %d of those outside it", dtype, i)
			}
		}
	}
}

func TestConvertKeepsSpecialValues(t *testing.T) {
	special := vector(math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN())
	for dtype := tensor.Float16; dtype <= tensor.Complex128; dtype++ {
		got := must(tensor.Values[float64](must(tensor.Convert(must(tensor.Convert(special, dtype)), tensor.Float64))))
		if !bytes.Equal(vector(got[:3]...).Bytes(), special.Bytes()[:24]) || !math.IsNaN(got[3]) {
			t.Errorf("through %v: %v", dtype, got)
		}
	}
	// By way of float32 this would be a tie, and round down to 1.
	wantValues(t, must(tensor.Convert(vector(1+0x1p-11+0x1p-40), tensor.Float16)), tensor.NewF16(1+0x1p-10))
}

func TestConvertNamesWhatDoesNotFit(t *testing.T) {
	late := make([]float64, 2000)
	late[1503] = 2.5
	matrix := must(tensor.New(late, 20, 100))
	wantErrors(t, map[string]error{
		"element [15 3] is 2.5, which int32 cannot hold": errorOf(tensor.Convert(matrix, tensor.Int32)),
		"element [3 15] is 2.5":                          errorOf(tensor.Convert(matrix.T(), tensor.Int32)),
		"the scalar is 2, which bool":                    errorOf(tensor.Convert(must(tensor.New([]int8{2})), tensor.Bool)),
		"is NaN, which int64":                            errorOf(tensor.Convert(vector(math.NaN()), tensor.Int64)),
		"is 18446744073709551615, which int64":           errorOf(tensor.Convert(vector[uint64](math.MaxUint64), tensor.Int64)),
		"is -9007199254740993, which uint64":             errorOf(tensor.Convert(vector[int64](-1<<53-1), tensor.Uint64)),
		"is 65520, which float16":                        errorOf(tensor.Convert(vector[int32](65519, 65520), tensor.Float16)),
		"which bfloat16":                                 errorOf(tensor.Convert(vector[float32](math.MaxFloat32), tensor.BFloat16)),
		"is 1e+39, which float32":                        errorOf(tensor.Convert(vector(1e39), tensor.Float32)),
		"is (0+1e+39i), which complex64":                 errorOf(tensor.Convert(vector(1e39i), tensor.Complex64)),
		"element [1] is (1+2i), which float64":           errorOf(tensor.Convert(vector(1, 1+2i), tensor.Float64)),
		"DType(99) is not an element type":               errorOf(tensor.Convert(matrix, 99)),
	})
	for _, to := range formats {
		wantErrors(t, map[string]error{"element [15 3] is 2.5": errorOf(tensor.Convert(must(to(matrix)), tensor.Int8))})
	}
}

func TestConvertIgnoresPadding(t *testing.T) {
	values := must(tensor.New([]float64{math.NaN(), 7, 0.5}, 1, 3))
	for _, m := range []tensor.Tensor{
		&tensor.ELL{Rows: 1, Cols: 1, Width: 3, ColIndices: []int64{-1, 0, -1}, Values: values},
		&tensor.DIA{Rows: 1, Cols: 1, Offsets: []int64{-1, 0, math.MaxInt64}, Values: values.T()},
	} {
		wantValues[int8](t, must(tensor.ToCOO(must(tensor.Convert(m, tensor.Int8)))).Values, 7)
	}
}

func BenchmarkConvert(b *testing.B) {
	d := vector(fill(1<<20, func(i int) float64 { return float64(i) })...)
	b.SetBytes(8 << 20)
	for b.Loop() {
		must(tensor.Convert(d, tensor.Float32))
	}
}
