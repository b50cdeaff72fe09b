package tensor_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/tensor"
)

type conversion func(tensor.Tensor) (tensor.Tensor, error)

func erase[T tensor.Tensor](to func(tensor.Tensor) (T, error)) conversion {
	return func(t tensor.Tensor) (tensor.Tensor, error) { return to(t) }
}

var formats = map[string]conversion{
	"COO": erase(tensor.ToCOO), "CSR": erase(tensor.ToCSR), "DIA": erase(tensor.ToDIA),
	"ELL": erase(tensor.ToELL), "HYB": erase(tensor.ToHYB), "dense": erase(tensor.ToDense),
}

// randomCOO returns unsorted, repeated entries in uneven rows, and their sums
// in row-major order. The sums depend on the order of their terms.
func randomCOO(rng *rand.Rand) (*tensor.COO, []float32) {
	m := &tensor.COO{Rows: rng.IntN(9), Cols: rng.IntN(7)}
	sums := make([]float32, m.Rows*m.Cols)
	var values []float32
	for range rng.IntN(2*len(sums) + 1) {
		i, j, x := rng.IntN(1+rng.IntN(m.Rows)), rng.IntN(m.Cols), []float32{0, 1, 3, 1e9, -1e9}[rng.IntN(5)]
		m.RowIndices, m.ColIndices, values = append(m.RowIndices, int64(i)), append(m.ColIndices, int64(j)), append(values, x)
		sums[i*m.Cols+j] += x
	}
	slices.Reverse(values)
	m.Values = must(tensor.Strided(values, tensor.Shape{len(values)}, -1))
	return m, sums
}

func TestAnyFormatConvertsToAnyOther(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand) {
		m, sums := randomCOO(rng)
		for first, toFirst := range formats {
			for second, toSecond := range formats {
				d := must(tensor.ToDense(must(toSecond(must(toFirst(m))))))
				if wantValues(t, d, sums...); t.Failed() || !slices.Equal(d.Shape(), m.Shape()) {
					t.Fatalf("%v through %s and %s is %v", m.Shape(), first, second, d)
				}
			}
		}
	})
}

func TestRowsKeepStoredOrderWithoutPadding(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand) {
		m, _ := randomCOO(rng)
		order := fill(len(m.ColIndices), func(k int) int { return k })
		slices.SortStableFunc(order, func(a, b int) int { return int(m.RowIndices[a] - m.RowIndices[b]) })
		hyb := must(tensor.ToHYB(m))
		for _, from := range []tensor.Tensor{m, must(tensor.ToELL(m)), hyb} {
			csr := must(tensor.ToCSR(from))
			wantValues(t, vector(csr.ColIndices...), pick(m.ColIndices, order)...)
			wantValues(t, csr.Values, pick(must(tensor.Values[float32](m.Values)), order)...)
		}
		if slots, used := len(hyb.ELL.ColIndices), len(m.ColIndices)-len(hyb.COO.ColIndices); slots > 3*used {
			t.Errorf("the HYB has %d slots for %d entries", slots, used)
		}
	})
}

func TestEveryTypeSumsRepeatsAndDropsZeros(t *testing.T) {
	m := &tensor.COO{Rows: 2, Cols: 2, RowIndices: []int64{1, 0, 1}, ColIndices: []int64{0, 1, 0}, Values: vector[int8](1, 0, 1)}
	for _, dtype := range allDTypes() {
		want := int8(2)
		if dtype == tensor.Bool {
			want = 1
		}
		for _, through := range []string{"DIA", "dense"} {
			summed := must(tensor.ToCOO(must(formats[through](must(tensor.Convert(m, dtype))))))
			wantValues(t, must(tensor.Convert(summed, tensor.Int8)).Values, want)
		}
		if dtype.IsFloat() || dtype.IsComplex() {
			row := must(tensor.New([]float64{math.Copysign(0, -1), math.NaN()}, 1, 2))
			wantValues(t, vector(must(tensor.ToCOO(must(tensor.Convert(row, dtype)))).ColIndices...), int64(1))
		}
	}
}

func TestLayouts(t *testing.T) {
	d := must(tensor.New([]int8{
		1, 2, 3,
		0, 4, 0,
		0, 0, 0,
		0, 0, 5,
	}, 4, 3))
	dia, ell, hyb := must(tensor.ToDIA(d)), must(tensor.ToELL(d)), must(tensor.ToHYB(d))
	wantValues[int64](t, vector(dia.Offsets...), -1, 0, 1, 2)
	wantValues[int8](t, dia.Values, 0, 0, 0, 5, 1, 4, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0)
	wantValues[int64](t, vector(ell.ColIndices...), 0, 1, 2, 1, -1, -1, -1, -1, -1, 2, -1, -1)
	wantValues[int8](t, hyb.ELL.Values, 1, 4, 0, 5)
	wantValues[int8](t, hyb.COO.Values, 2, 3)
	for name, to := range formats {
		m := must(to(d))
		if again := must(to(m)); again != m || !bytes.Equal(must(tensor.ToDense(again)).Bytes(), d.Bytes()) {
			t.Errorf("a %s is not returned as it is", name)
		}
	}
}

func TestSparseMistakes(t *testing.T) {
	two, square := vector(1.0, 2), must(tensor.Zeros(tensor.Float64, 2, 2))
	coo := func(rows, columns []int64) *tensor.COO {
		return &tensor.COO{Rows: 2, Cols: 3, RowIndices: rows, ColIndices: columns, Values: two}
	}
	csr := func(offsets ...int64) *tensor.CSR {
		return &tensor.CSR{Rows: 2, Cols: 3, RowOffsets: offsets, ColIndices: []int64{0, 3}, Values: two}
	}
	ell := func(columns ...int64) *tensor.ELL {
		return &tensor.ELL{Rows: 2, Cols: 2, Width: 2, ColIndices: columns, Values: square}
	}
	for want, m := range map[string]tensor.Tensor{
		"COO RowIndices[1] is 2, outside the 2 rows":     coo([]int64{0, 2}, []int64{0, 0}),
		"COO ColIndices[0] is -1, outside the 3 columns": coo([]int64{0, 1}, []int64{-1, 0}),
		"COO has 1 RowIndices but 2 ColIndices":          coo([]int64{0}, []int64{0, 0}),
		"COO Values is [2], but the indices need [1]":    coo([]int64{0}, []int64{0}),
		"COO is -1×0":                                  &tensor.COO{Rows: -1},
		"CSR is 9223372036854775807×0":                 &tensor.CSR{Rows: math.MaxInt},
		"CSR has 2 RowOffsets, but 2 rows need 3":      csr(0, 2),
		"CSR RowOffsets[0] is 1":                       csr(1, 1, 2),
		"CSR RowOffsets[2] is 2, below the 9":          csr(0, 9, 2),
		"CSR RowOffsets[2] is 1, but there are 2":      csr(0, 1, 1),
		"CSR ColIndices[1] is 3":                       csr(0, 1, 2),
		"DIA Offsets[1] is 1, and so is Offsets[0]":    &tensor.DIA{Rows: 2, Offsets: []int64{1, 1}, Values: square},
		"DIA Values is 2×2, but the indices need 1×2":  &tensor.DIA{Rows: 2, Offsets: []int64{1}, Values: square},
		"ELL has 1 ColIndices":                         ell(0),
		"ELL ColIndices[3] is -2":                      ell(0, -1, 1, -2),
		"HYB: COO ColIndices[1] is 5":                  &tensor.HYB{ELL: *ell(0, 0, 0, 0), COO: *coo([]int64{0, 0}, []int64{0, 5})},
		"ELL is float64 2×2 but COO is float64 2×3":    &tensor.HYB{ELL: *ell(0, 0, 0, 0), COO: *coo([]int64{0, 0}, []int64{0, 0})},
		"no element type":                              &tensor.Dense{},
		"is not one of this package's tensors":         struct{ *tensor.COO }{},
		"COO Values: the tensor is a zero value, with": &tensor.COO{Values: &tensor.Dense{}},
	} {
		for _, to := range formats {
			wantErrors(t, map[string]error{want: errorOf(to(m))})
		}
	}
	wantErrors(t, map[string]error{"only a matrix can be sparse": errorOf(tensor.ToCSR(two))})
}

func TestNilAndZeroValuesAreErrors(t *testing.T) {
	for _, m := range []tensor.Tensor{
		nil, (*tensor.Dense)(nil), (*tensor.COO)(nil), (*tensor.CSR)(nil), (*tensor.DIA)(nil), (*tensor.ELL)(nil), (*tensor.HYB)(nil),
		&tensor.COO{}, &tensor.CSR{}, &tensor.DIA{}, &tensor.ELL{}, &tensor.HYB{},
	} {
		if m != nil && (m.DType() != 0 || slices.Max(append(m.Shape(), 0)) != 0) {
			t.Errorf("%#v is %v %v", m, m.DType(), m.Shape())
		}
		wantErrors(t, map[string]error{"the tensor is nil": errorOf(tensor.Convert(m, tensor.Int8))})
		for _, to := range formats {
			wantErrors(t, map[string]error{"the tensor is nil": errorOf(to(m))})
		}
	}
}

func TestAbsurdSizesAreRefused(t *testing.T) {
	huge := &tensor.COO{Rows: 1e14, Cols: 1e14, RowIndices: []int64{5}, ColIndices: []int64{7}, Values: vector(1.0)}
	wantValues[int8](t, must(tensor.Convert(must(tensor.ToCOO(huge)), tensor.Int8)).Values, 1)
	for _, name := range []string{"CSR", "DIA", "ELL", "HYB"} {
		wantErrors(t, map[string]error{"over the limit": errorOf(formats[name](huge))})
	}
	wantErrors(t, map[string]error{"more than 281474976710656 elements": errorOf(tensor.ToDense(huge))})
	huge.Rows, huge.Cols = 1e7, 1e7
	wantErrors(t, map[string]error{"over the limit": errorOf(tensor.ToDense(huge))})
}

func TestExplodingPaddingIsRefused(t *testing.T) {
	const n = 100_000
	oneRow := &tensor.COO{
		Rows: n, Cols: n, RowIndices: make([]int64, n),
		ColIndices: fill(n, func(k int) int64 { return int64(k) }), Values: must(tensor.Zeros(tensor.Int8, n)),
	}
	wantErrors(t, map[string]error{
		"DIA needs 100000×100000 slots for 100000 entries, and the limit is 1600000": errorOf(tensor.ToDIA(oneRow)),
		"ELL needs 100000×100000 slots for 100000 entries, and the limit is 1600000": errorOf(tensor.ToELL(oneRow)),
	})
	if hyb := must(tensor.ToHYB(oneRow)); hyb.ELL.Width != 0 || len(hyb.COO.ColIndices) != n {
		t.Errorf("the HYB has width %d and %d other entries", hyb.ELL.Width, len(hyb.COO.ColIndices))
	}
}
