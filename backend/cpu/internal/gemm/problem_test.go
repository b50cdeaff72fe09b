package gemm

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

var dtypes = []tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16}

var everySet = []isa.Set{isa.Portable, isa.NEON, isa.AVX2, isa.AVX512}

func put(dtype tensor.DType, data []byte, i int, v float64) {
	switch dtype {
	case tensor.Float16:
		raw.As[tensor.F16](data)[i] = tensor.NewF16(v)
	case tensor.BFloat16:
		raw.As[tensor.BF16](data)[i] = tensor.NewBF16(v)
	case tensor.Float32:
		raw.As[float32](data)[i] = float32(v)
	default:
		raw.As[float64](data)[i] = v
	}
}

func get(dtype tensor.DType, data []byte, i int) float64 {
	switch dtype {
	case tensor.Float16:
		return float64(raw.As[tensor.F16](data)[i].Float32())
	case tensor.BFloat16:
		return float64(raw.As[tensor.BF16](data)[i].Float32())
	case tensor.Float32:
		return float64(raw.As[float32](data)[i])
	}
	return raw.As[float64](data)[i]
}

// dirty returns n bytes that start a cache line and read as NaN in every type.
// Their capacity is n, so a kernel that reaches past them panics.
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

// problem is a product of small whole numbers, which is exact in any order.
type problem struct {
	op.AddMM
	dtype   tensor.DType
	m, k, n int
	args    []op.Operand
	want    []float64 // rounded to dtype
}

func (p *problem) String() string {
	s := fmt.Sprintf("%+v", p.AddMM)
	for _, arg := range p.args {
		s += fmt.Sprintf(", %v with strides %v from %d", arg.Spec, arg.Strides(), arg.Offset)
	}
	return s
}

func (p *problem) views() (views []op.View) {
	for _, arg := range p.args {
		views = append(views, arg.View)
	}
	return views
}

// operand adds an argument, often with an offset and gaps of NaN, and returns its elements in row-major order.
func (p *problem) operand(rng *rand.Rand, rows, cols, layout, specials int) []float64 {
	offset, gap := rng.IntN(2)*rng.IntN(9), rng.IntN(2)*rng.IntN(9)
	if rows == 1 || cols == 1 {
		gap = 0
	}
	strides := [][]int{{cols + gap, 1}, {1, rows + gap}}[layout]
	end := offset + max(0, (rows-1)*strides[0]+(cols-1)*strides[1]+1)
	elements, data := make([]float64, rows*cols), dirty(end*p.dtype.Size())
	for i := range elements {
		elements[i] = float64(rng.IntN(9) - 4)
	}
	for range min(specials, len(elements)) {
		elements[rng.IntN(len(elements))] = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[rng.IntN(3)]
	}
	for i := range rows {
		for j, v := range elements[i*cols:][:cols] {
			put(p.dtype, data, offset+i*strides[0]+j*strides[1], v)
		}
	}
	p.args = append(p.args, op.Operand{View: op.NewView(p.dtype, tensor.Shape{rows, cols}, strides, offset), Data: data})
	return elements
}

// problems yields problems with a number of threads for each: in every layout some
// that reach the rarer plans, and then n of any sides.
func problems(rng *rand.Rand, n int) iter.Seq2[*problem, int] {
	side := func() int {
		limit := []int{1, 3, 8, 20, 70, 300, 1200, 5000, 40_000}[rng.IntN(9)]
		return limit - rng.IntN(1+limit*2/3)
	}
	rare := [][3]int{
		{3, 170_001, 1}, {1, 170_001, 3}, {1, 33, 19_001}, {19_001, 33, 1},
		{1, 9000, 70}, {70, 9000, 2}, {5, 33, 9001}, {29, 4300, 41}, {41, 4300, 29}, {27, 600, 300}, {300, 600, 27},
	}
	return func(yield func(*problem, int) bool) {
		for i := range 4 * len(rare) {
			s := rare[i/4]
			if !yield(drawProblem(rng, s[0], s[1], s[2], i%4), 3) {
				return
			}
		}
		for left := n; left > 0; {
			m, k, n := side(), side(), side()
			if (m+4)*(k+4)*(n+4) > 4e6 || m*k+k*n+m*n > 1e5 {
				continue
			}
			if left--; !yield(drawProblem(rng, m, k, n, rng.IntN(4)), 1+rng.IntN(6)) {
				return
			}
		}
	}
}

// drawProblem takes the layouts of A and B from the two bits of layouts.
func drawProblem(rng *rand.Rand, m, k, n, layouts int) *problem {
	p := &problem{dtype: dtypes[rng.IntN(len(dtypes))], m: m, k: k, n: n, want: make([]float64, m*n)}
	p.Alpha, p.Beta = []float64{1, 1, -2, 0.5}[rng.IntN(4)], []float64{0, 0, 1, -3}[rng.IntN(4)]
	specials := max(0, rng.IntN(8)-5)
	a, b := p.operand(rng, m, k, layouts/2, specials/2), p.operand(rng, k, n, layouts%2, specials)
	for at, x := range a {
		sums := p.want[at/k*n:][:n]
		for j, y := range b[at%k*n:][:n] {
			sums[j] += x * y
		}
	}
	var c []float64
	rows, cols := []int{1, m, m}[rng.IntN(3)], []int{1, n, n}[rng.IntN(3)]
	if p.Beta != 0 {
		c = p.operand(rng, rows, cols, rng.IntN(2), specials)
	}
	cell := raw.Make(8)
	for at, sum := range p.want {
		if sum *= p.Alpha; c != nil {
			sum += p.Beta * c[at/n%rows*cols+at%n%cols]
		}
		put(p.dtype, cell, 0, sum)
		p.want[at] = get(p.dtype, cell, 0)
	}
	return p
}

func same(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
