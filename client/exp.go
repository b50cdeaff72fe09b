package client

import (
	"context"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Exp returns alpha·exp(x), element by element, for floating and complex
// types. The options are [Alpha] and [ComplexAlpha].
func (c *Client) Exp(ctx context.Context, x Operand, options ...CallOption) (*tensor.Dense, error) {
	return c.dense(ctx, exp(x), options)
}

// Exp appends a step that computes what [Client.Exp] does.
func (c *Chain) Exp(x Operand, options ...CallOption) Ref { return c.step(exp(x), options) }

type exponential struct {
	op.Exp
	x Operand
}

func exp(x Operand) *exponential { return &exponential{op.Exp{Alpha: 1}, x} }

func (o *exponential) setAlpha(alpha float64) { o.Alpha = complex(alpha, 0) }

func (o *exponential) build() (op.Op, []Operand, error) { return o.Exp, []Operand{o.x}, nil }

// ComplexAlpha scales the result of Exp. An imaginary part needs complex data.
func ComplexAlpha(alpha complex128) CallOption {
	return parameter("ComplexAlpha", func(o *exponential) { o.Alpha = alpha })
}
