//go:build cuda

package cuda

import (
	"context"
	"errors"
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/backend/cuda/internal/memory"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
)

// submission is jobs that share one block of device memory, one transfer each way
// and one synchronisation. The block holds every job's inputs, then their
// outputs, and then scratch space and an arena that they use in turn.
type submission struct {
	*lane
	ctx    context.Context // the first job's
	jobs   []*job
	report device.Reporter

	copies []*memory.Copy
	block  memory.Block
	next   driver.Ptr   // the first byte of the block that has no use yet
	own    []driver.Ptr // allocations in place of the block's bytes, under gpu.separate
	arena  driver.Ptr

	encoder    kernels.Encoder
	timed      []timed
	downloaded int // bytes, between a loop's rounds
}

// leastBlock lets all small submissions reuse the same few blocks.
const leastBlock = 64 << 10

func (l *lane) submit(jobs []*job, report device.Reporter) error {
	s := &submission{lane: l, ctx: jobs[0].Context, jobs: jobs, report: report}
	if turn := l.gpu.productTurn; turn != nil && slices.ContainsFunc(jobs, (*job).multiplies) {
		if err := l.gpu.await(s.ctx, turn, 1); err != nil {
			return err
		}
		defer turn.Release(1)
	}
	l.prepare(jobs)
	if err := s.allocate(); err != nil {
		return err
	}
	idle := false
	defer func() {
		defer l.gpu.sharing.Release(1)
		if !idle {
			_ = l.Finish() // the failure that left work behind is the one to report
		}
		s.release()
	}()
	inputs, outputs := s.layOut()
	if err := l.upload(s.ctx, inputs); err != nil {
		return err
	}
	if err := s.compute(); err != nil {
		return err
	}
	if j := jobs[0]; j.Paused {
		outputs = transfer{separate: true}
		outputs.add(j.faultAt, j.fault, false)
		outputs.add(s.arena, j.state(), false)
	}
	if err := l.download(s.ctx, outputs); err != nil {
		return err
	}
	idle = true
	report.Copied(inputs.payload, outputs.payload+s.downloaded)
	return s.reportTimes()
}

// allocate gets the submission's memory and a unit of gpu.sharing, or neither. If
// other lanes have the memory, it waits until they finish and tries once more.
func (s *submission) allocate() error {
	err := s.allocateWith(1)
	if errors.Is(err, device.ErrOutOfMemory) && len(s.jobs) == 1 {
		return s.allocateWith(lanes)
	}
	return err
}

func (s *submission) allocateWith(units int64) (err error) {
	if err := s.gpu.await(s.ctx, s.gpu.sharing, units); err != nil {
		return err
	}
	defer func() {
		if s.block.Address == 0 {
			s.release()
			units++
		}
		s.gpu.sharing.Release(units - 1)
	}()
	var size, arena, work int
	for _, j := range s.jobs {
		if err := s.holdResidents(j); err != nil {
			return err
		}
		size, arena, work = size+j.inputBytes+j.outputBytes, max(arena, j.Program.Arena), max(work, j.needs.workBytes)
	}
	s.block, err = s.gpu.pool.Get(max(size+arena+work, min(leastBlock, s.gpu.card.TileBytes), 1))
	return err
}

func (s *submission) holdResidents(j *job) error {
	for _, slot := range j.kept {
		input := j.Inputs[slot]
		data := input.Data[:j.Program.Slots[slot].Bytes()]
		c, err := s.gpu.pool.Hold(j.Context, input.Resident, len(data), func(to driver.Ptr) error {
			var t transfer
			s.include(&t, to, data, input.Owner)
			if err := errors.Join(s.upload(j.Context, t), s.Finish()); err != nil {
				return err
			}
			s.report.Copied(len(data), 0)
			return nil
		})
		if err != nil {
			return err
		}
		s.copies, j.slots[slot] = append(s.copies, c), c.Address
	}
	return nil
}

func (s *submission) release() {
	for _, c := range s.copies {
		s.gpu.pool.Release(c)
	}
	if s.block.Address != 0 {
		s.gpu.pool.Put(s.block)
	}
	for _, p := range s.own {
		if err := s.gpu.driver.Free(p); err != nil {
			defer panic(err)
		}
	}
	s.copies, s.block = nil, memory.Block{}
}

// place returns the next size bytes of the block.
func (s *submission) place(size int) driver.Ptr {
	if s.gpu.separate && size > 0 {
		p, err := s.gpu.driver.Alloc(size)
		if err != nil {
			panic(err)
		}
		s.own = append(s.own, p)
		return p
	}
	s.next += driver.Ptr(compile.Align(size))
	return s.next - driver.Ptr(compile.Align(size))
}

// layOut gives an address to every slot that is not a resident input.
func (s *submission) layOut() (inputs, outputs transfer) {
	s.next, inputs.separate, outputs.separate = s.block.Address, s.gpu.separate, s.gpu.separate
	add := func(t *transfer, j *job, slot int, host []byte, owner device.Owner) {
		size := j.Program.Slots[slot].Bytes()
		j.slots[slot] = s.place(size)
		s.include(t, j.slots[slot], host[:size], owner)
	}
	work := 0
	for _, j := range s.jobs {
		for _, slot := range j.sent {
			add(&inputs, j, slot, j.Inputs[slot].Data, j.Inputs[slot].Owner)
		}
		work = max(work, j.needs.workBytes)
	}
	for _, j := range s.jobs {
		for i, slot := range j.Program.Outputs {
			add(&outputs, j, slot, j.Outputs[i], j.Owner)
		}
		j.faultAt = s.place(len(j.fault))
		outputs.add(j.faultAt, j.fault, false)
	}
	s.encoder = kernels.Encoder{Card: s.gpu.card, Queue: s.lane, Work: s.place(work)}
	s.arena = s.next
	if j := s.jobs[0]; j.Program.Loop != nil {
		if s.arena = s.place(j.Program.Arena); j.Rounds > 0 {
			inputs.separate = true
			inputs.add(s.arena, j.state(), false)
		}
	}
	for _, j := range s.jobs {
		for slot := j.Program.Inputs; slot < len(j.slots); slot++ {
			switch spec := j.Program.Slots[slot]; {
			case slices.Contains(j.Program.Outputs, slot):
			case s.gpu.separate && j.Program.Loop == nil:
				j.slots[slot] = s.place(spec.Bytes())
			default:
				j.slots[slot] = s.arena + driver.Ptr(spec.Offset)
			}
		}
	}
	return inputs, outputs
}

// leastDirect is where a copy of its own costs less than passing through a stage.
const leastDirect = 128 << 10

// include adds host memory to a transfer. One core fills a stage at a tenth of
// the link's speed, so the GPU reads large operands where they are, if it can.
func (s *submission) include(t *transfer, at driver.Ptr, host []byte, owner device.Owner) {
	t.add(at, host, owner != nil && len(host) >= leastDirect && owner.Pin(len(host), s.gpu.driver.Pin))
}
