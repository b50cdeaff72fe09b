package server

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/server/internal/pool"
	"github.com/linalgd/linalgd/server/internal/resident"
)

// plan is everything that follows from a header, before any memory is spent.
type plan struct {
	chain    op.Chain
	program  *compile.Program
	inputs   []input
	wants    []resident.Want
	eligible []bool // by worker

	header   int // bytes of the first message
	inline   int // operand bytes among them
	streamed int // operand bytes that follow, resident tensors aside
	streams  bool
	scratch  int // enough for any eligible worker
	block    int // the buffer that holds streamed operands, results and scratch
}

// input is an operand, and where its bytes come from.
type input struct {
	*wire.Tensor
	value op.Value
	want  int             // in plan.wants, or −1
	entry *resident.Entry // of a preloaded tensor, or a resident one once claimed
}

func (in *input) isStreamed() bool { return in.GetSource() == nil }

// These are charged for a call's goroutine, stream and bookkeeping, and for what
// describes each of its tensors.
const (
	callOverhead = 16 << 10
	slotOverhead = 512
)

func (c *call) makePlan(header *wire.Header) (err error) {
	if header.Err != nil {
		return invalid(header.Err)
	}
	chain, tensors := header.Chain, header.Inputs
	c.header, c.inputs, chain.Inputs = header.Size, make([]input, len(tensors)), make([]op.Spec, len(tensors))
	for i, t := range tensors {
		in := &c.inputs[i]
		in.Tensor, in.want = t, -1
		if err := c.locate(in); err != nil {
			return invalid(chain.InputError(i, err))
		}
		chain.Inputs[i] = in.value.Spec
	}
	if c.inline > wire.MaxInline {
		return invalid(fmt.Errorf("%d bytes of operands are inline and the limit is %d: stream them", c.inline, wire.MaxInline))
	}
	c.chain = chain
	if c.program, err = compile.Compile(chain); err != nil {
		return invalid(err)
	}
	for _, slot := range c.program.Outputs {
		c.block += compile.Align(c.program.Slots[slot].Bytes())
	}
	return c.chooseWorkers(header.Device)
}

// locate checks an input's description and notes where its bytes are.
func (c *call) locate(in *input) (err error) {
	if name, ok := in.GetSource().(*wire.SourceName); ok {
		return c.locatePreloaded(in, name.Name)
	}
	if in.value.Spec, err = wire.DecodeSpec(in.Tensor); err != nil {
		return err
	}
	switch source := in.GetSource().(type) {
	case *wire.SourceData:
		c.inline += len(source.Data)
		in.value.Data, err = wire.InlineData(in.Tensor, in.value.Spec)
		return err
	case *wire.SourceDigest:
		return c.locateResident(in, source.Digest)
	}
	c.streams, c.streamed, c.block = true, c.streamed+in.value.Bytes(), c.block+compile.Align(in.value.Bytes())
	return nil
}

func (c *call) locatePreloaded(in *input, name string) error {
	if in.entry = c.server.preloaded[name]; in.entry == nil {
		return wire.Errorf(wire.UnknownName, "the server has not preloaded %.100q", name)
	}
	in.value.Spec = in.entry.Spec
	// A call may leave out the whole description, or the type alone.
	stated, _ := wire.DecodeSpec(in.Tensor) // one that is not valid differs from the preload's
	if stated.Equal(op.Spec{}) {
		return nil
	}
	if stated.DType = cmp.Or(stated.DType, in.value.DType); !stated.Equal(in.value.Spec) {
		return fmt.Errorf("%q is %v on this server, which is not how the call describes it", name, in.value.Spec)
	}
	return nil
}

func (c *call) locateResident(in *input, digest []byte) error {
	if len(digest) != len(wire.Digest{}) {
		return fmt.Errorf("the digest is %d bytes, and a SHA-256 is %d", len(digest), len(wire.Digest{}))
	}
	want := resident.Want{Key: resident.Key{Digest: wire.Digest(digest)}, Spec: in.value.Spec}
	in.want = slices.IndexFunc(c.wants, func(w resident.Want) bool { return w.Key == want.Key })
	if in.want < 0 {
		in.want, c.wants = len(c.wants), append(c.wants, want)
	}
	return nil
}

// chooseWorkers finds the devices that may and can run the program within the
// memory limit, or says why there is none.
func (c *call) chooseWorkers(kind string) error {
	capacity, residents := c.server.memory.capacity, chargeOf(c.wants)
	var refusal error
	c.eligible = make([]bool, len(c.server.workers))
	for i, w := range c.server.workers {
		if kind != "" && kind != w.info.Kind {
			continue
		}
		scratch, err := w.device.Scratch(c.program)
		switch need := c.charge(scratch, residents) + residents; {
		case w.lost.Load():
			refusal = wire.Errorf(wire.Unavailable, "%s has failed", w.info.Name)
		case err != nil && refusal == nil:
			refusal = wire.Errorf(wire.NoDevice, "%s cannot run the call: %v", w.info.Name, err)
		case err != nil:
		case need > capacity:
			refusal = wire.Errorf(wire.TooLarge, "the call needs %s of memory, and the server's limit leaves %s for one call",
				size(need), size(capacity))
		default:
			c.eligible[i], c.scratch = true, max(c.scratch, scratch)
		}
	}
	switch {
	case slices.Contains(c.eligible, true):
		return nil
	case refusal != nil:
		return refusal
	}
	return wire.Errorf(wire.NoDevice, "the call insists on %.100q, and this server has no device of that kind", kind)
}

// charge returns the bytes that the call reserves for itself.
func (c *call) charge(scratch, uploads int) int { return pool.Size(c.block+scratch) + c.held(uploads) }

// held returns what the call takes outside its buffer: the header, and the
// chunks that the transport may be holding for it, of its streamed operands and
// of uploads more bytes.
func (c *call) held(uploads int) int {
	inTransit := min(c.streamed+uploads, wire.Window(c.server.config.MemoryLimit)+wire.ChunkSize)
	return callOverhead + slotOverhead*len(c.program.Slots) + c.header + inTransit
}
