package indexing

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// The conformance suite covers the types and the small shapes. These tests cover the
// places where tasks begin and end.

func value[T tensor.Element](data []T, shape ...int) op.Value {
	return op.Value{Spec: op.Spec{DType: tensor.DTypeOf[T](), Shape: shape}, Data: raw.Bytes(data)}
}

func draw[T float32 | int64](n int, next func() T) []T {
	data := make([]T, n)
	for i := range data {
		data[i] = next()
	}
	return data
}

// sizes are outer, the axis's length, the indices and inner.
var sizes = [][4]int{{1, 50, 200_001, 1}, {7, 9, 30_011, 1}, {1, 13, 3001, 101}, {3, 2, 3, 70_001}, {501, 4, 77, 5}}

func TestTakeAcrossTasks(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, s := range sizes {
		outer, length, count, inner := s[0], s[1], s[2], s[3]
		data, indices := draw(outer*length*inner, rng.Float32), draw(count, func() int64 { return rng.Int64N(int64(length)+2) - 1 })
		for _, strides := range [][]int{{length * inner, inner, 1}, {1, outer, outer * length}} {
			x := op.Operand{View: op.NewView(tensor.Float32, []int{outer, length, inner}, strides, 0), Data: raw.Bytes(data)}
			got := make([]float32, outer*count*inner)
			args := []op.Operand{x, value(indices, count).Operand(), value([]float32{-5}).Operand()}
			if err := Take(t.Context(), 3, op.Take{Axis: 1, Fill: true}, value(got, outer, count, inner), args); err != nil {
				t.Fatal(err)
			}
			for at, v := range got {
				want := float32(-5)
				if i := int(indices[at/inner%count]); i >= 0 && i < length {
					want = data[at/inner/count*strides[0]+i*strides[1]+at%inner*strides[2]]
				}
				if v != want {
					t.Fatalf("%v with strides %v: element %d is %v, want %v", s, strides, at, v, want)
				}
			}
		}
	}
}

func TestAddKeepsTheOrderOfTheIndicesAcrossTasks(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, s := range sizes {
		outer, length, count, inner := s[0], s[1], s[2], s[3]
		x, values := draw(outer*length*inner, rng.Float32), draw(outer*count*inner, rng.Float32)
		indices, want := draw(count, func() int64 { return rng.Int64N(int64(length)) }), slices.Clone(x)
		for at, v := range values {
			want[(at/inner/count*length+int(indices[at/inner%count]))*inner+at%inner] += v
		}
		got := make([]float32, len(x))
		args := []op.Operand{value(x, outer, length, inner).Operand(), value(indices, count).Operand(), value(values, outer, count, inner).Operand()}
		if err := Add(t.Context(), 7, isa.Best(), op.IndexAdd{Axis: 1}, value(got, outer, length, inner), args, nil); err != nil || !slices.Equal(got, want) {
			t.Errorf("%v: the sums are wrong (error: %v)", s, err)
		}
	}
}

func TestTheFirstBadIndexIsNamedEvenIfNothingWouldMove(t *testing.T) {
	x, indices := value([]float32{}, 3, 0).Operand(), value([]int32{2, -1, 3}, 3).Operand()
	for _, err := range []error{
		Take(t.Context(), 1, op.Take{}, x.Packed(), []op.Operand{x, indices}),
		Add(t.Context(), 1, isa.Portable, op.IndexAdd{}, x.Packed(), []op.Operand{x, indices, x}, nil),
	} {
		if bad := new(op.IndexError); !errors.As(err, &bad) || *bad != (op.IndexError{Index: -1, Length: 3}) {
			t.Errorf("got %v, want index −1 of an axis of 3", err)
		}
	}
}

func TestConcatAcrossTasks(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for rows, widths := range map[int][]int{1: {200_001, 0, 3, 150_000}, 3: {5, 140_001}, 30_001: {1, 7, 0, 2}} {
		var args []op.Operand
		lines := make([][]float32, rows)
		for _, width := range widths {
			data := draw(rows*width, rng.Float32)
			args = append(args, value(data, rows, width).Operand())
			for row := range lines {
				lines[row] = append(lines[row], data[row*width:][:width]...)
			}
		}
		got := make([]float32, rows*len(lines[0]))
		if err := Concat(t.Context(), 3, op.Concat{Axis: -1}, value(got, rows, len(lines[0])), args); err != nil || !slices.Equal(got, slices.Concat(lines...)) {
			t.Errorf("%d rows of %v: the result is wrong (error: %v)", rows, widths, err)
		}
	}
}
