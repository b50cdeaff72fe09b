//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/compile"
)

// blockTiles is the size of a block's intermediates, in tiles. Blocks only bound
// memory here, and a narrow product needs many rows to fill a GPU.
const blockTiles = 4

func (c Card) split(b *compile.Blocks) *compile.BlockPlan { return b.Split(blockTiles * c.TileBytes) }

func (c Card) checkBlocks(b *compile.Blocks) error {
	for _, block := range c.split(b).Samples() {
		if err := c.Check(block); err != nil {
			return err
		}
	}
	return nil
}

// blocks runs one block after another, in the same arena.
func (e *Encoder) blocks(b *compile.Blocks, t Task) error {
	plan, size := e.split(b), 0
	for _, block := range plan.Samples() {
		size = max(size, block.Arena)
	}
	arena := e.take(size)
	used := e.used
	for i := range plan.Count {
		block, starts := plan.Block(i)
		inner := Task{Program: block, Slots: make([]driver.Ptr, len(block.Slots)), Fault: t.Fault}
		for slot := range inner.Slots {
			if output := slices.Index(block.Outputs, slot); output >= 0 {
				inner.Slots[slot] = t.result(output) + driver.Ptr(starts[output])
			} else if slot < block.Inputs {
				inner.Slots[slot] = t.operand(slot)
			} else {
				inner.Slots[slot] = arena + driver.Ptr(block.Slots[slot].Offset)
			}
		}
		for _, inner.Step = range block.Steps {
			e.used = used
			if err := e.encode([]Task{inner}); err != nil {
				return err
			}
		}
	}
	return nil
}
