package client

import (
	"context"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Add returns a + b, for every type but bool. Dense operands broadcast as in
// NumPy. One operand may be sparse; for two, use [Client.AddSparse].
func (c *Client) Add(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, sum{a, b, false}, options)
}

// Subtract returns a − b, by the rules of [Client.Add].
func (c *Client) Subtract(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, sum{a, b, true}, options)
}

// AddSparse returns a + b for two sparse matrices of one shape, in any formats.
// The result is sorted and has no repeats and no stored zeros; [tensor.ToCOO]
// and its neighbours give it in another format.
func (c *Client) AddSparse(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.CSR, error) {
	result, err := c.single(ctx, sum{a, b, false}, options, true)
	return result.Sparse, err
}

// SubtractSparse returns a − b, by the rules of [Client.AddSparse].
func (c *Client) SubtractSparse(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.CSR, error) {
	result, err := c.single(ctx, sum{a, b, true}, options, true)
	return result.Sparse, err
}

// Add appends the step a + b. Its result is sparse if both operands are.
func (c *Chain) Add(a, b Operand, options ...CallOption) Ref {
	return c.step(sum{a, b, false}, options)
}

// Subtract appends the step a − b. Its result is sparse if both operands are.
func (c *Chain) Subtract(a, b Operand, options ...CallOption) Ref {
	return c.step(sum{a, b, true}, options)
}

type sum struct {
	a, b     Operand
	subtract bool
}

func (o sum) build() (op.Op, []Operand, error) {
	return op.Add{Subtract: o.subtract}, []Operand{o.a, o.b}, nil
}
