package sparse

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

func multiply(t testing.TB, threads int, set isa.Set, o op.AddMM, shape tensor.Shape, args ...op.Operand) []byte {
	t.Helper()
	rng, dst := rand.New(rand.NewPCG(1, 1)), op.Value{Spec: op.Spec{DType: args[0].DType, Shape: shape}}
	dst.Data = dirty(rng, dst.Bytes())
	if err := Product(t.Context(), threads, set, o, dst, args, dirty(rng, ProductWorkspace(args[0].View, args[1].View))); err != nil {
		t.Fatal(err)
	}
	return dst.Data
}

// skewed returns a rows×cols matrix with one full row, and others that are short or empty.
func skewed[T tensor.Element](rng *rand.Rand, rows, cols int, draw func() T) []T {
	dense, full := make([]T, rows*cols), rng.IntN(rows)
	for i := range dense {
		if row := i / cols; row == full || row%3 > 0 && rng.IntN(4) == 0 {
			dense[i] = draw()
		}
	}
	return dense
}

// Pieces, parts and panels must join up, in all four ways that a sparse operand can stand.
func testProduct[T float32 | float64 | complex64](t *testing.T, draw func(rng *rand.Rand) T) {
	rng := rand.New(rand.NewPCG(5, 6))
	next := func() T { return draw(rng) }
	for _, c := range [][4]int{{1, 3, 70_000, 1}, {2, 30_000, 9, 1}, {1, 40, 900, 19}, {2, 900, 30, 3}, {1, 9, 11, 411}, {3, 1, 1, 64}} {
		for way := range 4 {
			count, rows, cols, n := c[0], c[1], c[2], c[3]
			elements := skewed(rng, rows, cols, next)
			s, m, k, strides := sparsify(elements, cols).Operand(), rows, cols, [2]int{cols, 1}
			if way%2 == 1 {
				s.View, m, k, strides = s.T(), cols, rows, [2]int{1, cols}
			}
			factor, addend := skewed(rng, 1, count*k*n, next), skewed(rng, 1, m, next)
			d := op.Value{Spec: op.Spec{DType: s.DType, Shape: tensor.Shape{count, k, n}}, Data: raw.Bytes(factor)}.Operand()
			bias := op.Value{Spec: op.Spec{DType: s.DType, Shape: tensor.Shape{m, 1}}, Data: raw.Bytes(addend)}.Operand()
			args, shape, out := []op.Operand{s, d, bias}, tensor.Shape{count, m, n}, [2]int{n, 1}
			if way >= 2 {
				s.View, d.View, bias.View = s.T(), swapLastAxes(d.View), bias.T()
				args, shape, out = []op.Operand{d, s, bias}, tensor.Shape{count, n, m}, [2]int{1, m}
			}
			want := make([]T, shape.Count())
			for at := range want {
				matrix, i, j := at/n/m, at/n%m, at%n
				sum := 3 * addend[i]
				for p := range k {
					sum -= 2 * elements[i*strides[0]+p*strides[1]] * factor[(matrix*k+p)*n+j]
				}
				want[matrix*m*n+i*out[0]+j*out[1]] = sum
			}
			for _, set := range []isa.Set{isa.Portable, isa.Best()} {
				if got := multiply(t, 1+rng.IntN(5), set, op.AddMM{Alpha: -2, Beta: 3}, shape, args...); !slices.Equal(raw.As[T](got), want) {
					t.Errorf("%v, way %d, %v: the product is wrong", c, way, set)
				}
			}
		}
	}
}

func TestProducts(t *testing.T) {
	small := func(rng *rand.Rand) float32 { return float32(rng.IntN(7) - 3) }
	testProduct(t, small)
	testProduct(t, func(rng *rand.Rand) float64 { return float64(small(rng)) })
	testProduct(t, func(rng *rand.Rand) complex64 { return complex(small(rng), small(rng)) })
}

func TestAProductsBitsDoNotDependOnTheThreads(t *testing.T) {
	const rows, cols = 300, 900
	rng := rand.New(rand.NewPCG(7, 8))
	s := sparsify(skewed(rng, rows, cols, rng.Float32), cols).Operand()
	for _, view := range []op.View{s.View, s.T()} {
		for _, n := range []int{1, 75} {
			s.View = view
			d := op.Value{Spec: op.Spec{DType: s.DType, Shape: tensor.Shape{s.Shape[1], n}}, Data: raw.Bytes(skewed(rng, 1, s.Shape[1]*n, rng.Float32))}
			run := func(threads int) []byte {
				return multiply(t, threads, isa.Best(), op.AddMM{Alpha: 1}, tensor.Shape{s.Shape[0], n}, s, d.Operand())
			}
			if !bytes.Equal(run(1), run(40)) {
				t.Errorf("%v by %v: the bits differ", s.Spec, d.Spec)
			}
		}
	}
}

// BenchmarkProduct multiplies by the links of a graph in which a few pages get most of them.
func BenchmarkProduct(b *testing.B) {
	for name, size := range map[string][2]int{"vector": {1_000_000, 1}, "matrix": {100_000, 32}} {
		pages, n, rng := size[0], size[1], rand.New(rand.NewPCG(9, 1))
		links := make([][]int64, pages)
		for i := range 10 * pages {
			u := rng.Float64()
			to := &links[int(float64(pages)*u*u*u)]
			*to = append(*to, int64(i/10))
		}
		s := op.Value{Spec: op.Spec{DType: tensor.Float64, Shape: tensor.Shape{pages, pages}, Layout: op.CSR, Entries: 10 * pages}}
		s.Data = raw.Make(s.Bytes())
		offsets, columns, elements := s.Sparse()
		clear(elements)
		for row, from := range links {
			offsets[row+1] = offsets[row] + int64(copy(columns[offsets[row]:], from))
		}
		d := op.Value{Spec: op.Spec{DType: s.DType, Shape: tensor.Shape{pages, n}}, Data: raw.Bytes(slices.Repeat([]float64{1}, pages*n))}
		dst := op.Value{Spec: d.Spec, Data: raw.Make(d.Bytes())}
		for layout, view := range map[string]op.View{"CSR": s.View(), "CSC": s.View().T()} {
			args, work := []op.Operand{{View: view, Data: s.Data}, d.Operand()}, raw.Make(ProductWorkspace(view, d.View()))
			b.Run(name+"-"+layout, func(b *testing.B) {
				for b.Loop() {
					if err := Product(b.Context(), runtime.GOMAXPROCS(0), isa.Best(), op.AddMM{Alpha: 0.85}, dst, args, work); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
