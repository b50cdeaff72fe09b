package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// RunArg is a [Ref] to return, or one of the options [On], [Background], [Affinity],
// [WithStats] and [WithProgress].
type RunArg interface{ runArg() }

func (Ref) runArg()        {}
func (CallOption) runArg() {}

// Result is one result of a chain. Exactly one field is set.
type Result struct {
	Dense  *tensor.Dense
	Sparse *tensor.CSR
}

// Run computes a chain and returns one result for each [Ref] among args, in
// their order. The whole chain is checked before any data moves.
func (c *Client) Run(ctx context.Context, chain *Chain, args ...RunArg) ([]Result, error) {
	wanted, s, err := sortArgs(chain, args)
	if err != nil {
		return nil, err
	}
	return c.run(ctx, chain, wanted, s)
}

// sortArgs checks a chain, and parts the results wanted from the options.
func sortArgs(chain *Chain, args []RunArg) (wanted []Ref, s *settings, err error) {
	if chain == nil {
		return nil, nil, invalid(errors.New("the chain is nil"))
	}
	if err := chain.Err(); err != nil {
		return nil, nil, err
	}
	var options []CallOption
	for _, arg := range args {
		switch arg := arg.(type) {
		case Ref:
			wanted = append(wanted, arg)
		case CallOption:
			options = append(options, arg)
		default:
			return nil, nil, invalid(fmt.Errorf("Run takes a Ref or a CallOption, not a %T", arg))
		}
	}
	if s, err = gather(nil, forCall, options); err != nil {
		return nil, nil, invalid(err)
	}
	return wanted, s, nil
}

func (c *Client) run(ctx context.Context, chain *Chain, wanted []Ref, s *settings) ([]Result, error) {
	req, err := newRequest(chain, wanted)
	if err != nil {
		return nil, invalid(err)
	}
	req.method, req.header = wire.Encode(req.chain, req.tensors, string(s.device))
	if err := c.perform(ctx, req, s); err != nil {
		return nil, err
	}
	results := make([]Result, len(req.outputs))
	for i := range results {
		if results[i], err = req.outputs[i].deliver(); err != nil {
			return nil, invalid(err)
		}
	}
	return results, nil
}

// single runs one operation as a chain of one step.
func (c *Client) single(ctx context.Context, o operation, options []CallOption, sparse bool) (Result, error) {
	var chain Chain
	ref, s := chain.append(o, forMethod|forCall, options)
	if err := chain.Err(); err != nil {
		return Result{}, err
	}
	switch name := chain.links[ref.ref.Index].Op.Name(); {
	case sparse && !ref.IsSparse():
		return Result{}, invalid(fmt.Errorf("%s: an operand is dense, so the result is: use Add or Subtract", name))
	case !sparse && ref.IsSparse():
		return Result{}, invalid(fmt.Errorf("%s: both operands are sparse, so the result is: use AddSparse or SubtractSparse", name))
	}
	wanted := []Ref{ref}
	if s.into != nil {
		wanted[0] = ref.Into(s.into)
	}
	if s.values != nil {
		wanted = append(wanted, ref.Values())
	}
	results, err := c.run(ctx, &chain, wanted, s)
	if err != nil {
		return Result{}, err
	}
	if s.values != nil {
		*s.values = results[1].Dense
	}
	return results[0], nil
}

func (c *Client) dense(ctx context.Context, o operation, options []CallOption) (*tensor.Dense, error) {
	result, err := c.single(ctx, o, options, false)
	return result.Dense, err
}
