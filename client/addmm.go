package client

import (
	"context"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// AddMM returns alpha·a·b + beta·c, for floating and complex types.
//
// a is m×k and b is k×n. As in NumPy's matmul, either may be a vector, and axes
// before the last two are batches that broadcast. One may be sparse, and the result
// is dense. Pass a.T() or [Transposed](a) for a transpose, which copies nothing.
// The options are [Alpha], [Plus], [Beta] and [TF32].
func (c *Client) AddMM(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, addMM(a, b), options)
}

// AddMM appends a step that computes what [Client.AddMM] does.
func (c *Chain) AddMM(a, b Operand, options ...CallOption) Ref { return c.step(addMM(a, b), options) }

type product struct {
	op.AddMM
	a, b, c Operand
}

func addMM(a, b Operand) *product { return &product{AddMM: op.AddMM{Alpha: 1, Beta: 1}, a: a, b: b} }

func (o *product) setAlpha(alpha float64) { o.Alpha = alpha }

func (o *product) build() (op.Op, []Operand, error) {
	if o.c == nil {
		return o.AddMM, []Operand{o.a, o.b}, nil
	}
	return o.AddMM, []Operand{o.a, o.b, o.c}, nil
}

// Plus gives AddMM its c, which broadcasts to the shape of the product.
func Plus(c Operand) CallOption { return parameter("Plus", func(o *product) { o.c = c }) }

// Beta scales AddMM's c. The default is 1; with 0, c is not read.
func Beta(beta float64) CallOption {
	return parameter("Beta", func(o *product) { o.Beta = beta })
}

// TF32 lets a GPU round the inputs of a float32 AddMM to 10 bits of mantissa,
// which puts the product on tensor cores.
func TF32() CallOption { return parameter("TF32", func(o *product) { o.TF32 = true }) }
