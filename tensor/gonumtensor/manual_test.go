package gonumtensor_test

import (
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/gonumtensor"
)

func TestManual(t *testing.T) {
	c, ctx, x := linalgtest.New(t), t.Context(), mat.NewDense(2, 2, []float64{1, 2, 3, 4})
	b, _ := tensor.New([]float64{1, 10}, 2, 1)

	a, _ := gonumtensor.FromMatrix(x.T()) // x is a *mat.Dense; FromVector takes a *mat.VecDense
	product, _ := c.AddMM(ctx, a, b)
	m, err := gonumtensor.Dense(product) // or VecDense

	if err != nil || !mat.Equal(m, mat.NewDense(2, 1, []float64{31, 42})) {
		t.Errorf("got %v, %v", m, err)
	}
}
