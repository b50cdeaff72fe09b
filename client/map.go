package client

import (
	"context"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Add returns a + b, for every type but bool. Dense operands broadcast as in
// NumPy. One operand may be sparse; for two, use [Client.AddSparse].
func (c *Client) Add(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, mapOf(op.Add, a, b), options)
}

// Subtract returns a − b, by the rules of [Client.Add].
func (c *Client) Subtract(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, mapOf(op.Subtract, a, b), options)
}

// AddSparse returns a + b for two sparse matrices of one shape, in any formats.
// The result is sorted and has no repeats and no stored zeros; [tensor.ToCOO]
// and its neighbours give it in another format.
func (c *Client) AddSparse(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.CSR, error) {
	result, err := c.single(ctx, mapOf(op.Add, a, b), options, true)
	return result.Sparse, err
}

// SubtractSparse returns a − b, by the rules of [Client.AddSparse].
func (c *Client) SubtractSparse(ctx context.Context, a, b Operand, options ...CallOption) (*tensor.CSR, error) {
	result, err := c.single(ctx, mapOf(op.Subtract, a, b), options, true)
	return result.Sparse, err
}

// Exp returns alpha·exp(x), element by element, for floating and complex
// types. The options are [Alpha] and [ComplexAlpha].
func (c *Client) Exp(ctx context.Context, x Operand, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, mapOf(op.Exp, x), options)
}

// Map appends the elementwise function of the given name, such as "multiply", for
// a program that chooses one at run time. Each also has a method of its own.
func (c *Chain) Map(function string, operands ...Operand) Ref {
	var names []string
	for _, row := range op.Functions[1:] {
		names = append(names, row.Name)
	}
	f, err := numberOf("function", names, function)
	return c.step(&fixed{op.Func(f).Map(), operands, err}, nil)
}

func (c *Chain) apply(f op.Func, operands ...Operand) Ref { return c.plain(f.Map(), operands...) }

// mapOf returns a function's operation. Exp is the one that has options.
func mapOf(f op.Func, operands ...Operand) operation {
	if f == op.Exp {
		return &exponential{f.Map(), operands}
	}
	return &fixed{f.Map(), operands, nil}
}

type exponential struct {
	op.Map
	operands []Operand
}

func (o *exponential) build() (op.Op, []Operand, error) { return o.Map, o.operands, nil }

func (o *exponential) setAlpha(alpha float64) { o.Alpha = complex(alpha, 0) }

// ComplexAlpha scales the result of Exp. An imaginary part needs complex data.
func ComplexAlpha(alpha complex128) CallOption {
	return parameter("ComplexAlpha", func(o *exponential) { o.Alpha = alpha })
}
