package gemm

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// stack is a batch of matrices of small whole numbers, real or complex.
type stack struct {
	op.Operand
	strides []int
}

func part(dtype tensor.DType) (real tensor.DType, parts int) {
	if dtype.IsComplex() {
		return dtype - tensor.Complex64 + tensor.Float32, 2
	}
	return dtype, 1
}

func element(dtype tensor.DType, data []byte, i int) complex128 {
	real, parts := part(dtype)
	if parts == 2 {
		return complex(get(real, data, 2*i), get(real, data, 2*i+1))
	}
	return complex(get(real, data, i), 0)
}

// drawStack returns matrices of either layout, some of whose two batch axes are
// broadcast or run backwards.
func drawStack(rng *rand.Rand, dtype tensor.DType, batch [2]int, rows, cols int) stack {
	shape, offset := tensor.Shape{batch[0], batch[1], rows, cols}, rng.IntN(3)
	strides := [][]int{{0, 0, cols, 1}, {0, 0, 1, rows}}[rng.IntN(2)]
	size := rows*cols + rng.IntN(2)
	for axis := 1; axis >= 0; axis-- {
		if rng.IntN(4) == 0 {
			shape[axis] = 1
		}
		if strides[axis] = size; rng.IntN(4) == 0 {
			strides[axis], offset = -size, offset+size*(shape[axis]-1)
		}
		size *= shape[axis]
	}
	real, parts := part(dtype)
	s := stack{Operand: op.Operand{View: op.NewView(dtype, shape, strides, offset), Data: dirty((size + 2) * dtype.Size())}}
	for i := range (size + 2) * parts {
		put(real, s.Data, i, float64(rng.IntN(3)-1))
	}
	s.strides = s.BroadcastStrides(4)
	return s
}

func (s stack) at(b0, b1, i, j int) complex128 {
	return element(s.DType, s.Data, s.Offset+b0*s.strides[0]+b1*s.strides[1]+i*s.strides[2]+j*s.strides[3])
}

func TestBatchesAndComplexProducts(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(10, 1))
	types := []tensor.DType{tensor.Complex64, tensor.Complex128, tensor.Float32, tensor.Float16}
	shapes := [][5]int{ // the batch, then m, k and n
		{70, 90, 2, 3, 4}, {3, 5, 1, 9, 1}, {2, 2, 7, 0, 5}, {1, 3, 9, 9000, 5}, {1, 1, 1, 700, 130}, {1, 2, 11, 600, 41},
		{1, 1, 300, 300, 1}, {1, 2, 61, 70, 99}, {3, 4, 25, 33, 50}, {1, 1, 30, 270, 150},
	}
	for range 40 {
		shapes = append(shapes, [5]int{1 + rng.IntN(3), 1 + rng.IntN(3), 1 + rng.IntN(14), rng.IntN(20), 1 + rng.IntN(40)})
	}
	for i := range len(types) * len(shapes) {
		s, dtype := shapes[i/len(types)], types[i%len(types)]
		batch, m, k, n := [2]int(s[:2]), s[2], s[3], s[4]
		a, b := drawStack(rng, dtype, batch, m, k), drawStack(rng, dtype, batch, k, n)
		batch = [2]int{max(a.Shape[0], b.Shape[0]), max(a.Shape[1], b.Shape[1])}
		c := drawStack(rng, dtype, batch, []int{1, m}[rng.IntN(2)], []int{1, n}[rng.IntN(2)])
		o, args, views := op.AddMM{Alpha: -2}, []op.Operand{a.Operand, b.Operand}, []op.View{a.View, b.View}
		if rng.IntN(3) > 0 {
			o.Beta, args, views = 2, append(args, c.Operand), append(views, c.View)
		}
		want := make([]complex128, batch[0]*batch[1]*m*n)
		for at := range want {
			b0, b1, i, j := at/n/m/batch[1], at/n/m%batch[1], at/n%m, at%n
			for p := range k {
				want[at] += complex(o.Alpha, 0) * a.at(b0, b1, i, p) * b.at(b0, b1, p, j)
			}
			want[at] += complex(o.Beta, 0) * c.at(b0, b1, i, j)
		}
		for _, set := range isa.Supported() {
			e, out := Engine{Threads: 1 + rng.IntN(4), Set: set}, dirty(len(want)*dtype.Size())
			// The epilogue must see each element once, when it is final.
			visits := make([]atomic.Int32, len(want))
			err := e.Multiply(t.Context(), o, args, out, dirty(e.Workspace(views, nil)), func(_, row, col, rows, cols int) {
				for i := range rows * cols {
					if at := (row+i/cols)*n + col + i%cols; element(dtype, out, at) == want[at] {
						visits[at].Add(1)
					}
				}
			})
			if err != nil {
				t.Fatalf("%+v, %v: %v", e, views, err)
			}
			for at := range want {
				if got := element(dtype, out, at); got != want[at] || visits[at].Load() != 1 {
					t.Fatalf("%+v, %v with strides %v: element %d is %v, want %v; the epilogue saw that %d times",
						e, views, slices.Concat(a.strides, b.strides, c.strides), at, got, want[at], visits[at].Load())
				}
			}
		}
	}
}
