package client

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// request is a checked call, ready to be sent any number of times.
type request struct {
	chain     op.Chain
	tensors   []*wire.Tensor // of its inputs
	method    string
	header    wire.Message
	inline    int      // operand bytes in the header
	streamed  [][]byte // sent once the server is ready
	residents []resident
	outputs   []output

	reads [][]byte // the caller's memory that an attempt sends from
}

func newRequest(chain *Chain, wanted []Ref) (*request, error) {
	r := &request{outputs: make([]output, len(wanted))}
	spec := op.Chain{Inputs: make([]op.Spec, len(chain.inputs)), Links: chain.links, Results: make([]op.Ref, len(wanted))}
	tensors := make([]*wire.Tensor, len(chain.inputs))
	for i, in := range chain.inputs {
		var err error
		if spec.Inputs[i], tensors[i], err = r.add(in); err != nil {
			return nil, spec.InputError(i, err)
		}
	}
	for i, ref := range wanted {
		if _, err := ref.in(chain); err != nil {
			return nil, err
		}
		spec.Results[i] = ref.ref
	}
	var err error
	if spec.Loop, err = chain.repeat(); err != nil {
		return nil, err
	}
	program, err := compile.Check(spec)
	if err != nil {
		return nil, err
	}
	for i, ref := range wanted {
		out := &r.outputs[i]
		out.spec = program.Slots[program.Outputs[i]].Spec
		if ref.into == nil {
			continue
		}
		if err := out.aim(ref.into.Dense); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(r.outputs[:i], out.collides) {
			return nil, fmt.Errorf("result %d would overwrite an earlier one: their destinations share memory", i+1)
		}
		out.direct = out.into.IsPacked() && !r.isRead(chain, out.into)
	}
	r.chain, r.tensors = spec, tensors
	return r, nil
}

// add decides how an input travels.
func (r *request) add(in input) (op.Spec, *wire.Tensor, error) {
	if in.stored != nil && in.stored.hashed == nil {
		message := wire.EncodeSpec(in.stored.spec) // which the server compares with what it has
		message.Source = &wire.SourceName{Name: in.stored.name}
		return in.stored.spec, message, nil
	}
	if in.stored != nil {
		res, err := in.stored.hashed()
		r.residents, r.reads = append(r.residents, res), append(r.reads, res.Parts...)
		return res.Spec, res.message(), err
	}
	packed, err := wire.Pack(in.tensor)
	if err != nil {
		return op.Spec{}, nil, err
	}
	message := wire.EncodeSpec(packed.Spec)
	r.reads = append(r.reads, packed.Parts...)
	if r.inline+packed.Bytes() <= wire.MaxInline {
		r.inline += packed.Bytes()
		message.Source = wire.Inline(packed.Parts)
	} else {
		r.streamed = append(r.streamed, packed.Parts...)
	}
	return packed.Spec, message, nil
}

// awaitsReady reports whether the server will answer the header with Ready.
func (r *request) awaitsReady() bool { return len(r.streamed)+len(r.residents) > 0 }

// resultBytes returns the most that the results can take.
func (r *request) resultBytes() (bytes int) {
	for _, out := range r.outputs {
		bytes += out.spec.Bytes()
	}
	return bytes
}

// isRead reports whether writing a packed dst would change an operand.
func (r *request) isRead(chain *Chain, dst *tensor.Dense) bool {
	return slices.ContainsFunc(r.reads, func(part []byte) bool { return raw.Overlap(part, dst.Bytes()) }) ||
		slices.ContainsFunc(chain.inputs, func(in input) bool {
			view, ok := in.tensor.(*tensor.Dense)
			return ok && view.Overlaps(dst)
		})
}
