package server

import (
	"errors"
	"fmt"

	"github.com/linalgd/linalgd/internal/admission"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/resident"
	"github.com/linalgd/linalgd/internal/wire"
)

// receive reserves the call's memory, fills it and checks what arrived.
func (c *call) receive() error {
	var sink wire.Sink
	if err := c.admit(); err != nil {
		return err
	}
	c.server.metrics.received.Add(float64(c.inline))
	c.layOut(&sink)
	if c.sendsReady() {
		if err := c.download(&sink); err != nil {
			return err
		}
	}
	return c.checkInputs()
}

func (p *plan) sendsReady() bool { return p.streams || len(p.wants) > 0 }

func (c *call) admit() (err error) {
	memory := c.server.memory
	// A caller that does not wait for ready also sends the tensors it knows are missing.
	uploads := memory.residents.Absent(c.wants)
	c.reservation, err = memory.reserve(c.ctx, c.charge(c.scratch, uploads), c.held(uploads), c.wants)
	if errors.Is(err, admission.ErrBusy) {
		return busy("the server's memory is taken by other calls")
	}
	if err != nil {
		return err
	}
	if c.buffer, err = memory.pool.Get(c.block + c.scratch); err != nil {
		return err
	}
	for _, e := range c.missing() {
		if e.Buffer, err = memory.pool.Get(e.Spec.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) missing() []*resident.Entry {
	if c.reservation.lease == nil {
		return nil
	}
	return c.reservation.lease.Missing
}

// layOut divides the call's buffer, and aims the sink at the streamed operands.
func (c *call) layOut(sink *wire.Sink) {
	rest := c.buffer.Data
	carve := func(n int) (part []byte) {
		part, rest = rest[:n:n], rest[op.Align(n):]
		return part
	}
	c.work = device.Call{
		Context: c.ctx, Program: c.program, Owner: c.buffer,
		Inputs: make([]device.Input, len(c.inputs)), Outputs: make([][]byte, len(c.program.Outputs)),
	}
	for i := range c.inputs {
		in := &c.inputs[i]
		if in.want >= 0 {
			in.entry = c.reservation.lease.Entries[in.want]
		}
		if in.entry != nil {
			in.value.Data, c.work.Inputs[i] = in.entry.Buffer.Data, device.Input{Resident: in.entry.ID, Owner: in.entry.Buffer}
			in.entry.Uses.Add(1)
		} else if in.isStreamed() {
			in.value.Data, c.work.Inputs[i].Owner = carve(in.value.Bytes()), c.buffer
			sink.Add(in.value.Data)
		}
		c.work.Inputs[i].Data = in.value.Data
	}
	for i, slot := range c.program.Outputs {
		c.work.Outputs[i] = carve(c.program.Slots[slot].Bytes())
	}
	c.work.Scratch = rest
}

// download says that the server is ready, and reads the chunks.
func (c *call) download(sink *wire.Sink) error {
	var digests [][]byte
	for _, e := range c.missing() {
		digests = append(digests, e.Key.Digest[:])
		sink.Add(e.Buffer.Data)
	}
	metrics := c.server.metrics
	metrics.residentMisses.Add(float64(len(digests)))
	metrics.residentHits.Add(float64(len(c.wants) - len(digests)))
	if err := c.stream.SendMsg(wire.Ready(digests)); err != nil {
		return err
	}
	if !c.streams && len(digests) == 0 {
		return nil // waiting for the caller to close would cost a round trip
	}
	return c.transfer("sent", metrics.received, sink.Receive)
}

// checkInputs verifies uploaded digests, and the data that kernels rely on.
func (c *call) checkInputs() error {
	for _, e := range c.missing() {
		if err := c.publish(e); err != nil {
			return err
		}
	}
	for i := range c.inputs {
		switch in := &c.inputs[i]; {
		case in.entry == nil:
			if err := in.value.Prepare(); err != nil {
				return invalid(in.Describe(err))
			}
		case !in.entry.Spec.Equal(in.value.Spec):
			return wire.Errorf(wire.DigestMismatch, "%v", in.Describe(fmt.Errorf("the digest is that of %v, not of %v as described", in.entry.Spec, in.value.Spec)))
		}
	}
	return nil
}

func (c *call) publish(e *resident.Entry) error {
	in := &c.inputs[0]
	for i := 1; in.entry != e; i++ {
		in = &c.inputs[i]
	}
	if got := (wire.Packed{Spec: e.Spec, Parts: [][]byte{e.Buffer.Data}}).Digest(); got != e.Key.Digest {
		return wire.Errorf(wire.DigestMismatch, "%v", in.Describe(
			fmt.Errorf("the bytes sent have the digest %x, not %x: has the tensor changed since it was hashed?", got, e.Key.Digest)))
	}
	if err := in.value.Prepare(); err != nil {
		return invalid(in.Describe(err))
	}
	c.reservation.lease.Publish(e)
	return nil
}
