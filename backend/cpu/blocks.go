package cpu

import (
	"sync"

	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
)

const (
	// blockRows repay reading and packing the operands that all blocks share.
	blockRows = 192
	// One thread's block takes from minBlockBytes, which stay in L2, to maxBlockBytes.
	minBlockBytes, maxBlockBytes = 256 << 10, 4 << 20
	// allBlocksBytes bounds the blocks that are under way at once.
	allBlocksBytes = 32 << 20
)

// blockSchedule is how blocks share the processor.
type blockSchedule struct {
	*compile.BlockPlan
	workers int       // blocks under way at once
	each    processor // what one block runs on
	scratch int       // of one block
}

// scheduleBlocks gives each thread a block at a time. If the blocks would then be too
// low or too few, all threads work on one large block after another.
func (p *processor) scheduleBlocks(b *compile.Blocks) (s blockSchedule, err error) {
	wanted := max(blockRows*b.RowBytes(), minBlockBytes)
	bytes := min(wanted, maxBlockBytes, allBlocksBytes/p.threads)
	s = blockSchedule{BlockPlan: b.Split(bytes), workers: p.threads, each: processor{threads: 1, set: p.set}}
	if 4*bytes < wanted || s.Count < 2*p.threads {
		s.BlockPlan, s.workers, s.each.threads = b.Split(allBlocksBytes), 1, p.threads
	}
	for _, block := range s.Samples() {
		n, err := s.each.Scratch(block)
		if err != nil {
			return s, err
		}
		s.scratch = max(s.scratch, (n+workAlignment-1)&^(workAlignment-1))
	}
	return s, nil
}

// runBlocks returns the error of the first block that has one, as if they ran in order.
func runBlocks(j *job, b *compile.Blocks) error {
	s, err := (&processor{threads: j.threads, set: j.set}).scheduleBlocks(b)
	if err != nil {
		return err
	}
	inputs := make([]device.Input, len(j.args))
	for i, arg := range j.args {
		inputs[i].Data = arg.Data
	}
	var mu sync.Mutex
	failed, failure := s.Count, error(nil)
	record := func(block int, err error) (first int) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil && block < failed {
			failed, failure = block, err
		}
		return failed
	}
	if err := parallel.For(j.ctx, s.workers, s.Count, func(worker, i int) {
		if record(i, nil) < i {
			return
		}
		block, starts := s.Block(i)
		call := &device.Call{Context: j.ctx, Program: block, Inputs: inputs, Scratch: j.work[worker*s.scratch:][:s.scratch]}
		for n, slot := range block.Outputs {
			call.Outputs = append(call.Outputs, j.results[n].Data[starts[n]:][:block.Slots[slot].Bytes()])
		}
		own := newJob(j.ctx, s.each.threads, j.set, call)
		defer own.release()
		record(i, own.runSteps(call, block.Steps))
	}); err != nil {
		return err
	}
	return failure
}
