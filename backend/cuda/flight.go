//go:build cuda

package cuda

import (
	"context"
	"errors"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/backend/cuda/internal/memory"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
)

// flight is jobs that share one block of device memory, one transfer each way
// and one synchronisation. The block holds every job's inputs, then their
// outputs, and then an arena and scratch space that they use in turn.
type flight struct {
	*lane
	ctx    context.Context // the first job's
	jobs   []*job
	report device.Reporter

	copies []*memory.Copy
	block  memory.Block
	work   driver.Ptr
	steps  []timed
}

// timed is a step that ran for some jobs, between two of the lane's clocks.
type timed struct {
	op.Step
	jobs []*job
}

// leastBlock lets all small flights reuse the same few blocks.
const leastBlock = 64 << 10

func (l *lane) fly(jobs []*job, report device.Reporter) error {
	f := &flight{lane: l, ctx: jobs[0].Context, jobs: jobs, report: report}
	if err := f.board(); err != nil {
		return err
	}
	idle := false
	defer func() {
		if !idle {
			_ = l.Finish() // the failure that left work behind is the one to report
		}
		f.release()
		l.gpu.sharing.Release(1)
	}()
	inputs, outputs := f.layOut()
	if err := l.upload(f.ctx, inputs); err != nil {
		return err
	}
	if err := f.compute(); err != nil {
		return err
	}
	if err := l.download(f.ctx, outputs); err != nil {
		return err
	}
	idle = true
	report.Copied(inputs.payload, outputs.payload)
	return f.reportTimes()
}

// board gets the flight's memory and a unit of gpu.sharing, or neither. If
// other lanes have the memory, it waits until they land and tries once more.
func (f *flight) board() error {
	err := f.boardWith(1)
	if errors.Is(err, device.ErrOutOfMemory) && len(f.jobs) == 1 {
		return f.boardWith(lanes)
	}
	return err
}

func (f *flight) boardWith(units int64) (err error) {
	if err := f.gpu.sharing.Acquire(f.ctx, units); err != nil {
		return err
	}
	defer func() {
		if f.block.Address == 0 {
			f.release()
			units++
		}
		f.gpu.sharing.Release(units - 1)
	}()
	var size, arena, work int
	for _, j := range f.jobs {
		if err := f.holdResidents(j); err != nil {
			return err
		}
		size, arena, work = size+j.inputBytes+j.outputBytes, max(arena, j.Program.Arena), max(work, j.workBytes)
	}
	f.block, err = f.gpu.pool.Get(max(size+arena+work, min(leastBlock, f.gpu.card.TileBytes), 1))
	f.work = f.block.Address + driver.Ptr(size+arena)
	return err
}

func (f *flight) holdResidents(j *job) error {
	for _, slot := range j.kept {
		input := j.Inputs[slot]
		data := input.Data[:j.Program.Slots[slot].Bytes()]
		c, err := f.gpu.pool.Hold(j.Context, input.Resident, len(data), func(to driver.Ptr) error {
			t := transfer{end: to}
			f.include(&t, data, input.Owner)
			if err := errors.Join(f.upload(j.Context, t), f.Finish()); err != nil {
				return err
			}
			f.report.Copied(len(data), 0)
			return nil
		})
		if err != nil {
			return err
		}
		f.copies, j.slots[slot] = append(f.copies, c), c.Address
	}
	return nil
}

func (f *flight) release() {
	for _, c := range f.copies {
		f.gpu.pool.Release(c)
	}
	if f.block.Address != 0 {
		f.gpu.pool.Put(f.block)
	}
	f.copies, f.block = nil, memory.Block{}
}

// layOut gives an address to every slot that is not a resident input.
func (f *flight) layOut() (inputs, outputs transfer) {
	inputs.end = f.block.Address
	for _, j := range f.jobs {
		for _, slot := range j.sent {
			j.slots[slot] = f.include(&inputs, j.Inputs[slot].Data[:j.Program.Slots[slot].Bytes()], j.Inputs[slot].Owner)
		}
	}
	outputs.end = inputs.end
	arena := outputs.end
	for _, j := range f.jobs {
		arena += driver.Ptr(j.outputBytes)
	}
	for _, j := range f.jobs {
		p := j.Program
		for slot := p.Inputs; slot < len(p.Slots); slot++ {
			j.slots[slot] = arena + driver.Ptr(p.Slots[slot].Offset)
		}
		for i, slot := range p.Outputs {
			j.slots[slot] = f.include(&outputs, j.Outputs[i][:p.Slots[slot].Bytes()], j.Owner)
		}
	}
	return inputs, outputs
}

// leastDirect is where a copy of its own costs less than passing through a stage.
const leastDirect = 128 << 10

// include adds host memory to a transfer. One core fills a stage at a tenth of
// the link's speed, so the GPU reads large operands where they are, if it can.
func (f *flight) include(t *transfer, host []byte, owner device.Owner) driver.Ptr {
	return t.add(host, owner != nil && len(host) >= leastDirect && owner.Pin(len(host), f.gpu.driver.Pin))
}

// compute adds every job's steps to the stream.
func (f *flight) compute() error {
	f.backlog, f.marked = 0, 0
	if err := f.clock(); err != nil {
		return err
	}
	encoder := kernels.Encoder{Card: f.gpu.card, Queue: f.lane, Work: f.work}
	run := func(jobs []*job, tasks ...kernels.Task) error {
		f.pacing = jobs[0].Context
		if err := encoder.Run(tasks); err != nil {
			return err
		}
		f.steps = append(f.steps, timed{tasks[0].Step, jobs})
		return f.clock()
	}
	for jobs := f.jobs; len(jobs) > 0; {
		if tasks := leadingProducts(jobs); len(tasks) > 1 {
			if err := run(jobs[:len(tasks)], tasks...); err != nil {
				return err
			}
			jobs = jobs[len(tasks):]
			continue
		}
		for step := range jobs[0].Program.Steps {
			if err := run(jobs[:1], jobs[0].task(step)); err != nil {
				return err
			}
		}
		jobs = jobs[1:]
	}
	return f.rest()
}

// leadingProducts returns the steps of the first jobs, as far as they make one batched product.
func leadingProducts(jobs []*job) (tasks []kernels.Task) {
	for _, j := range jobs {
		if _, ok := j.product(); !ok || len(tasks) > 0 && !kernels.Continues(tasks, j.task(0)) {
			break
		}
		tasks = append(tasks, j.task(0))
	}
	return tasks
}

// clock records the event that ends the latest step and starts the next.
func (f *flight) clock() error {
	if len(f.clocks) == len(f.steps) {
		event, err := f.NewEvent(driver.Timing)
		if err != nil {
			return err
		}
		f.clocks = append(f.clocks, event)
	}
	f.Record(f.clocks[len(f.steps)])
	return nil
}

func (f *flight) reportTimes() error {
	for i, step := range f.steps {
		took, err := driver.Between(f.clocks[i], f.clocks[i+1])
		if err != nil {
			return err
		}
		f.report.Kernel(step.Op.Name(), step.Args[0].DType, took)
		for _, j := range step.jobs {
			j.Compute += took
		}
	}
	return nil
}
