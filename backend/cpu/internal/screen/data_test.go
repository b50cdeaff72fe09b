package screen

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

var dtypes = []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Float64}

// hostile is kinds of data that defeat a careless quantizer. Each gives element j of
// vector i from a normal deviate.
var hostile = map[string]func(x float64, i, j int) float64{
	"plain":            func(x float64, _, _ int) float64 { return x },
	"outlying columns": func(x float64, _, j int) float64 { return x * (1 + 299*is(j%25 == 3)) },
	"a large offset":   func(x float64, _, j int) float64 { return x + 40 + float64(j%3) },
	"near-duplicates":  func(x float64, i, j int) float64 { return math.Sin(float64((i%5+1)*j*j)) + x/500 },
	"duplicates":       func(_ float64, i, j int) float64 { return math.Sin(float64((i%97 + 1) * j * j)) },
	"full scale":       func(x float64, i, _ int) float64 { return 1 - 2*is(i%2 == 0) + x/1000 },
	"mostly zeros":     func(x float64, _, _ int) float64 { return x * is(math.Abs(x) > 2.3) },
	"subnormal":        func(x float64, i, _ int) float64 { return math.Ldexp(x, -[]int{0, 20, 62, 75, 130, 147, 1070}[i%7]) },
	"huge":             func(x float64, i, _ int) float64 { return math.Ldexp(x, []int{0, 13, 45, 47, 63, 125}[i%6]) },
	"rising":           func(x float64, i, _ int) float64 { return float64(i+1)/1000 + x/1e4 },
	"not finite": func(x float64, i, j int) float64 {
		if j == 5 && i%1009 < 3 && i > 0 {
			return []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i%1009]
		}
		return x
	},
}

func is(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// vectors returns a row-major matrix, at an offset and with gaps between its rows.
func vectors(dtype tensor.DType, rows, width int, element func(i, j int) float64) op.Operand {
	const offset = 3
	pitch := width + 2*min(1, rows-1)
	data := raw.Make((offset + rows*pitch) * dtype.Size())
	for i := range rows {
		for j := range width {
			switch at, v := offset+i*pitch+j, element(i, j); dtype {
			case tensor.Float16:
				raw.As[tensor.F16](data)[at] = tensor.NewF16(v)
			case tensor.BFloat16:
				raw.As[tensor.BF16](data)[at] = tensor.NewBF16(v)
			case tensor.Float32:
				raw.As[float32](data)[at] = float32(v)
			default:
				raw.As[float64](data)[at] = v
			}
		}
	}
	return op.Operand{View: op.NewView(dtype, []int{rows, width}, []int{pitch, 1}, offset), Data: data}
}

func draw(rng *rand.Rand, kind string, dtype tensor.DType, rows, width int) op.Operand {
	f := hostile[kind]
	return vectors(dtype, rows, width, func(i, j int) float64 { return f(rng.NormFloat64(), i, j) })
}

func rowOf(x op.Operand, i int) []float64 {
	row := make([]float64, x.Shape[1])
	load(row, x, x.Offset+i*x.Strides()[0], x.Strides()[1])
	return row
}

func transposed(x op.Operand) op.Operand { return op.Operand{View: x.T(), Data: x.Data} }

// dirty returns n bytes that start a cache line and read as NaN.
func dirty(n int) []byte {
	b := raw.Make(n + lineBytes)
	for !raw.Aligned(b, lineBytes) {
		b = b[8:]
	}
	for i := range b {
		b[i] = 0xff
	}
	return b[:n:n]
}

func build(t testing.TB, k *kernel, rows op.Operand) *Copy {
	c := newCopy(k, transposed(rows))
	if err := c.Fill(t.Context(), transposed(rows), dirty(c.Bytes())); err != nil {
		t.Fatal(err)
	}
	return c
}
