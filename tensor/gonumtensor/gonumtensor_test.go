package gonumtensor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/server/embedded"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/gonumtensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A product of gonum's matrices is written straight into a block of another.
func Example() {
	c, stop, err := embedded.Start()
	if err != nil {
		fmt.Println(err)
		return
	}
	defer stop()

	x, out := mat.NewDense(2, 2, []float64{1, 2, 3, 4}), mat.NewDense(2, 3, nil)
	a, _ := gonumtensor.FromMatrix(x)
	b, _ := gonumtensor.FromMatrix(x.T())
	block, _ := gonumtensor.FromMatrix(out.Slice(0, 2, 1, 3))
	_, err = c.AddMM(context.Background(), a, b, client.Into(block))
	fmt.Println(out.RawMatrix().Data, err)
	// Output: [0 5 11 0 11 25] <nil>
}

// The views are made of zeros, so they see the numbers only if they share memory.
func TestViewsShareMemory(t *testing.T) {
	data := make([]float64, 20)
	m := mat.NewDense(4, 5, data)
	var checks []func()
	for _, view := range []mat.Matrix{m, m.Slice(1, 4, 2, 5), m.Slice(2, 3, 1, 4), m.Slice(0, 4, 3, 4), m.Slice(3, 4, 4, 5), m.ColView(2), m.RowView(1).T()} {
		d, transposed := must(gonumtensor.FromMatrix(view)), must(gonumtensor.FromMatrix(view.T()))
		back := must(gonumtensor.Dense(d))
		checks = append(checks, func() {
			if got := must(tensor.Values[float64](transposed)); !slices.Equal(got, mat.DenseCopyOf(view.T()).RawMatrix().Data) || !mat.Equal(back, view) {
				t.Errorf("%v became %v transposed, and came back as %v", mat.Formatted(view), got, mat.Formatted(back))
			}
		})
	}
	for _, view := range []mat.Vector{m.ColView(4), m.RowView(3), mat.NewVecDense(1, data[7:8])} {
		d := must(gonumtensor.FromVector(view.(*mat.VecDense)))
		for _, form := range []*tensor.Dense{d, must(gonumtensor.FromMatrix(view)), must(gonumtensor.FromMatrix(view.T()))} {
			back := must(gonumtensor.VecDense(form))
			checks = append(checks, func() {
				if got := must(tensor.Values[float64](form)); !slices.Equal(got, mat.Col(nil, 0, view)) || !mat.Equal(back, view) {
					t.Errorf("%v became %v, and came back as %v", mat.Formatted(view), got, mat.Formatted(back))
				}
			})
		}
	}
	for i := range data {
		data[i] = float64(i + 1)
	}
	for _, check := range checks {
		check()
	}
}

func failure[T any](_ T, err error) error { return err }

func TestRefused(t *testing.T) {
	matrix := must(tensor.Zeros(tensor.Float64, 2, 3))
	for want, errs := range map[string][]error{
		"is nil": {
			failure(gonumtensor.FromMatrix(nil)), failure(gonumtensor.FromMatrix((*mat.Dense)(nil))), failure(gonumtensor.FromVector(nil)),
			failure(gonumtensor.Dense(nil)), failure(gonumtensor.VecDense(nil)),
		},
		"DenseCopyOf": {failure(gonumtensor.FromMatrix(mat.NewSymDense(2, nil))), failure(gonumtensor.FromMatrix(mat.NewTriDense(2, mat.Upper, nil).T()))},
		"must be a float64": {
			failure(gonumtensor.Dense(must(tensor.Zeros(tensor.Float32, 2, 3)))), failure(gonumtensor.Dense(must(tensor.Zeros(tensor.Float64, 0, 3)))),
			failure(gonumtensor.VecDense(matrix)),
		},
		"pass its Clone()": {failure(gonumtensor.Dense(matrix.T())), failure(gonumtensor.VecDense(must(tensor.Strided([]float64{1, 2}, tensor.Shape{2}, -1))))},
	} {
		for i, err := range errs {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("case %d: got %v, want %q", i, err, want)
			}
		}
	}
}
