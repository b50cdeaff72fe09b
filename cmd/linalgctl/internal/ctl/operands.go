package ctl

import (
	"context"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// remote is an operand that lives on the server.
type remote interface {
	client.Operand
	IsSparse() bool
}

// An operand is one word of a step, on its way to the type and form that the step needs.
type operand struct {
	word    string
	ownType tensor.DType // if it does not share the step's, as a mask or indices do not
	remote  remote
	file    *file
	ready   client.Operand
}

// operands returns a step's operands. The server converts nothing unasked, so this
// brings them to one type, and makes those dense that must be.
func (p *planner) operands(ctx context.Context, s *step) ([]client.Operand, error) {
	list, names := make([]*operand, len(s.words)), s.operandNames()
	for i, word := range s.words {
		x, err := p.remote(ctx, word)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", s, err)
		}
		if list[i] = (&operand{word: word, ownType: op.OwnType(names[i]), remote: x}); x == nil {
			list[i].ready = numberOperand(word)
		}
	}
	dtype, err := p.sharedType(s, slices.DeleteFunc(slices.Clone(list), func(x *operand) bool { return x.ownType != 0 }))
	if err != nil {
		return nil, err
	}
	operands, sparse := make([]client.Operand, len(list)), 0
	for i, x := range list {
		keepSparse := sparse < s.sparseOperands && names[i] != "C"
		if operands[i], err = p.prepare(s, x, dtype, keepSparse); err != nil {
			return nil, err
		}
		if keepSparse && x.isSparse() {
			sparse++
		}
	}
	return operands, nil
}

func (x *operand) isSparse() bool {
	if x.file != nil {
		_, dense := x.file.tensor.(*tensor.Dense)
		return !dense
	}
	return x.remote != nil && x.remote.IsSparse()
}

// sharedType returns the type that a step computes in, or 0 if it has only numbers.
// It reads the files of the operands that share it.
func (p *planner) sharedType(s *step, operands []*operand) (tensor.DType, error) {
	dtype, fixedBy := p.dtype, ""
	for _, x := range operands {
		switch {
		case x.remote == nil:
			continue
		case isPreloaded(x.word) && p.dtype != 0 && x.remote.DType() != p.dtype:
			return 0, fmt.Errorf("%v: %s is %v but --dtype is %v, and what is on the server cannot be converted", s, x.word, x.remote.DType(), p.dtype)
		case fixedBy != "" && x.remote.DType() != dtype:
			return 0, fmt.Errorf("%v: %s is %v but %s is %v, and what is on the server is converted only by a cast step", s, fixedBy, dtype, x.word, x.remote.DType())
		}
		dtype, fixedBy = x.remote.DType(), x.word
	}
	if fixedBy != "" {
		dtype = promote(dtype, s.types)
	} else if s.types == op.Bools {
		dtype = tensor.Bool
	}
	var files []*file
	for _, x := range operands {
		if x.remote == nil && x.ready == nil {
			var err error
			if x.file, err = p.load(x.word, dtype); err != nil {
				return 0, err
			}
			files = append(files, x.file)
		}
	}
	if dtype == 0 && len(files) > 0 {
		dtype = promote(typeOfFiles(files), s.types)
	}
	return dtype, nil
}

// prepare returns an operand in the step's type, or else in its own.
func (p *planner) prepare(s *step, x *operand, dtype tensor.DType, keepSparse bool) (ready client.Operand, err error) {
	if x.ready != nil {
		if n, err := parseReal(x.word); err == nil && dtype == 0 && promote(tensor.Int64, s.types) == tensor.Float64 {
			return client.Scalar(n), nil // whole numbers with no tensor beside them, as in exp 1
		}
		return x.ready, nil
	}
	if x.remote != nil {
		return p.prepareRemote(s, x, dtype, keepSparse)
	}
	if x.ownType != 0 {
		if x.file, err = p.load(x.word, x.ownType); err != nil {
			return nil, err
		}
		if dtype = x.ownType; dtype == tensor.Int64 && x.file.tensor.DType() == tensor.Int32 {
			dtype = tensor.Int32
		}
	}
	if ready, err = p.operand(x.file, dtype, keepSparse); err != nil {
		return nil, err
	}
	return p.loop.carried(x.word, ready)
}

// prepareRemote has the server do any converting, with steps of its own.
func (p *planner) prepareRemote(s *step, x *operand, dtype tensor.DType, keepSparse bool) (ready client.Operand, err error) {
	if ready = x.remote; isPreloaded(x.word) {
		if ready, err = p.loop.carried(x.word, ready); err != nil {
			return nil, err
		}
	}
	converts := x.ownType == 0 && x.remote.DType() != dtype
	if x.remote.IsSparse() && (converts || !keepSparse) {
		if err := p.allowDense(x.remote); err != nil {
			return nil, fmt.Errorf("%v: %w", s, err)
		}
		ready = p.chain.Add(ready, client.Scalar(0))
	}
	if converts {
		ready = p.chain.Cast(ready, dtype)
	}
	return ready, nil
}

// remote returns what a word names on the server, or nil if it names something else.
func (p *planner) remote(ctx context.Context, word string) (remote, error) {
	if ref, ok := p.result(word); ok {
		return ref, nil
	}
	if !isPreloaded(word) {
		return nil, nil
	}
	if _, known := p.preloaded[word]; !known {
		ctx, cancel := p.session.callContext(ctx)
		defer cancel()
		stored, err := p.session.client.Preloaded(ctx, word[1:])
		if err != nil {
			return nil, p.session.nameTimeout(err)
		}
		p.preloaded[word] = stored
	}
	return p.preloaded[word], nil
}
