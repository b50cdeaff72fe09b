package sparse

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

func dirty(rng *rand.Rand, n int) []byte {
	words := make([]uint64, n/8+1)
	for i := range words {
		words[i] = rng.Uint64()
	}
	return raw.Bytes(words)[:n:n]
}

// sparsify returns the entries of a row-major matrix that are not zero.
func sparsify[T tensor.Element](dense []T, cols int) op.Value {
	var zero T
	var columns []int64
	var elements []T
	offsets := []int64{0}
	for row := range slices.Chunk(dense, cols) {
		for c, x := range row {
			if x != zero {
				columns, elements = append(columns, int64(c)), append(elements, x)
			}
		}
		offsets = append(offsets, int64(len(columns)))
	}
	v := op.Value{Spec: op.Spec{DType: tensor.DTypeOf[T](), Shape: tensor.Shape{len(offsets) - 1, cols}, Layout: op.CSR, Entries: len(columns)}}
	v.Data = raw.Make(v.Bytes())
	copy(v.Data, slices.Concat(raw.Bytes(offsets), raw.Bytes(columns), raw.Bytes(elements)))
	return v
}

// Pieces and waves must join up wherever they are cut: inside long rows, among
// empty ones, and between equal columns whose elements cancel.
func testSparse[T int8 | int16 | float32 | float64 | complex128](t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, c := range []struct {
		rows, cols int
		density    [2]float64
	}{
		{1, 150_000, [2]float64{1, 1}}, {3, 50_000, [2]float64{0.7, 0.2}}, {900, 170, [2]float64{0.6, 0.6}},
		{70_000, 2, [2]float64{0.01, 0.02}}, {200, 200, [2]float64{0, 0.9}}, {3, 3, [2]float64{0.5, 0.5}},
	} {
		var dense [3][]T // A, B and A − B
		for range c.rows * c.cols {
			var x [2]T
			for side, density := range c.density {
				if rng.Float64() < density {
					x[side] = []T{1, 2, -3}[rng.IntN(3)]
				}
			}
			dense = [3][]T{append(dense[0], x[0]), append(dense[1], x[1]), append(dense[2], x[0]-x[1])}
		}
		a, b, want := sparsify(dense[0], c.cols), sparsify(dense[1], c.cols), newCSR(sparsify(dense[2], c.cols))
		for _, set := range isa.Supported() {
			threads := 1 + rng.IntN(2)
			dst := op.Value{Spec: a.Spec}
			dst.Entries += b.Entries
			dst.Data = dirty(rng, dst.Bytes())
			if err := Sum(t.Context(), threads, set, op.Subtract, dst, a, b, dirty(rng, SumWorkspace(a.Spec, b.Spec, threads))); err != nil {
				t.Fatal(err)
			}
			if got := newCSR(dst); !slices.Equal(got.offsets, want.offsets) ||
				!slices.Equal(got.columns[:len(want.columns)], want.columns) || !bytes.HasPrefix(got.elements, want.elements) {
				t.Errorf("%+v, %v: sparse − sparse is wrong", c, set)
			}

			full := op.Value{Spec: op.Spec{DType: a.DType, Shape: a.Shape}, Data: raw.Bytes(dense[0])}
			dst = op.Value{Spec: full.Spec, Data: dirty(rng, full.Bytes())}
			if err := MixedSum(t.Context(), threads, set, op.Subtract, dst, full.Operand(), b.Operand()); err != nil || !slices.Equal(raw.As[T](dst.Data), dense[2]) {
				t.Errorf("%+v, %v: dense − sparse is wrong (error: %v)", c, set, err)
			}
		}
	}
}

func TestSparse(t *testing.T) {
	t.Run("int8", testSparse[int8])
	t.Run("int16", testSparse[int16])
	t.Run("float32", testSparse[float32])
	t.Run("float64", testSparse[float64])
	t.Run("complex128", testSparse[complex128])
}
