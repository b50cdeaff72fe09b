package server

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/resident"
)

// receive reserves the call's memory, fills it and checks what arrived.
func (c *call) receive() error {
	var sink wire.Sink
	if err := c.admit(); err != nil {
		return err
	}
	c.enter(phaseUpload, time.Now())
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
	for i := range c.wants {
		c.wants[i].Key.Owner = &c.tenant.account
	}
	// A caller that does not wait for ready also sends the tensors it knows are missing.
	uploads := memory.residents.Absent(c.wants)
	if c.pass, err = c.shed(uploads); err != nil {
		return err
	}
	own := c.charge(c.scratch, uploads)
	waiter := admission.Waiter{
		Account: &c.tenant.account, Background: c.background, Need: own + chargeOf(c.wants), Adds: own + uploads, Held: c.held(uploads),
	}
	c.reservation, err = memory.reserve(c.ctx, waiter, own, c.wants)
	if errors.Is(err, admission.ErrBusy) {
		return busy("the server's memory is taken by other calls, or by other callers' shares")
	}
	if err != nil {
		return err
	}
	// The tensors first: any other buffer would make the pool unmap those of the
	// tensors that were just evicted for them.
	for _, e := range c.missing() {
		if e.Buffer != nil { // from an interrupted upload
			continue
		}
		if e.Buffer, err = memory.pool.Get(e.Spec.Bytes()); err != nil {
			return err
		}
	}
	c.buffer, err = memory.pool.Get(c.block + c.scratch)
	return err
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
		part, rest = rest[:n:n], rest[compile.Align(n):]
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
	var offsets []int64
	resumable := slices.ContainsFunc(c.inputs, func(in input) bool { return in.GetResumable() })
	for _, e := range c.missing() {
		if !resumable {
			e.Received = 0
		}
		digests, offsets = append(digests, e.Key.Digest[:]), append(offsets, int64(e.Received))
		if e.Received > 0 {
			c.resumed = append(c.resumed, e)
		}
		sink.Add(e.Buffer.Data[e.Received:])
	}
	if c.resumed == nil {
		offsets = nil
	}
	if resumable {
		defer c.noteReceived(sink, sink.Len())
	}
	metrics := c.server.metrics
	metrics.residentMisses.Add(float64(len(digests)))
	metrics.residentHits.Add(float64(len(c.wants) - len(digests)))
	if err := c.stream.SendMsg(wire.Ready(digests, offsets)); err != nil {
		return err
	}
	if !c.streams && len(digests) == 0 {
		return nil // waiting for the caller to close would cost a round trip
	}
	return c.transfer("sent", metrics.received, sink.Receive)
}

// noteReceived records how far each missing tensor got, of the bytes that were due.
func (c *call) noteReceived(sink *wire.Sink, due int) {
	arrived := max(due-sink.Len()-c.streamed, 0)
	for _, e := range c.missing() {
		n := min(arrived, len(e.Buffer.Data)-e.Received)
		e.Received, arrived = e.Received+n, arrived-n
	}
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
				return invalid(c.chain.InputError(i, err))
			}
		case !in.entry.Spec.Equal(in.value.Spec):
			return wire.Errorf(wire.DigestMismatch, "%v", c.chain.InputError(i, fmt.Errorf("the digest is that of %v, not of %v as described", in.entry.Spec, in.value.Spec)))
		}
	}
	return nil
}

func (c *call) publish(e *resident.Entry) error {
	e.Received = 0 // bytes that fail a check are not worth keeping
	i := slices.IndexFunc(c.inputs, func(in input) bool { return in.entry == e })
	if got := c.tenant.digest(wire.Packed{Spec: e.Spec, Parts: [][]byte{e.Buffer.Data}}); got != e.Key.Digest {
		if slices.Contains(c.resumed, e) { // the fault may be the earlier call's
			return busy("a resumed upload did not match its digest, and has to start again")
		}
		return wire.Errorf(wire.DigestMismatch, "%v", c.chain.InputError(i,
			fmt.Errorf("the bytes sent have the digest %x, not %x: has the tensor changed since it was hashed?", got, e.Key.Digest)))
	}
	if err := c.inputs[i].value.Prepare(); err != nil {
		return invalid(c.chain.InputError(i, err))
	}
	c.reservation.lease.Publish(e)
	return nil
}
