package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// Blocks is the operation of several steps that treat rows independently, and run
// on a block of rows at a time so that their intermediates are never held whole.
// The device chooses the size of a block.
type Blocks struct {
	// levels splits the steps along the result's first axis, then one position of
	// that along the next axis, and so on as far as they can be split.
	levels []level
}

type level struct {
	*rowSplit
	rowBytes int // of the intermediates at one position
}

// newBlocks splits rows further until they take at most smallest bytes.
func newBlocks(body *Program, smallest int) *Blocks {
	b := new(Blocks)
	for {
		split, members := body.splitFrom(len(body.Steps) - 1)
		if len(members) < len(body.Steps) {
			return b
		}
		rowBytes := ceilDiv(body.Arena, split.rows)
		if b.levels = append(b.levels, level{split, rowBytes}); rowBytes <= smallest {
			return b
		}
		body = split.resize(1)
		layOut(body)
	}
}

// Name implements [op.Op].
func (*Blocks) Name() string { return "blocks" }

// Results implements [op.Op].
func (b *Blocks) Results([]op.Spec) ([]op.Spec, error) {
	steps := b.levels[0].Steps
	return steps[len(steps)-1].results(), nil
}

// Cost implements [op.Op].
func (b *Blocks) Cost(_, _ []op.Spec) (cost op.Cost) {
	for _, step := range b.levels[0].Steps {
		own := b.levels[0].Cost(step)
		cost = op.Cost{Flops: cost.Flops + own.Flops, Bytes: cost.Bytes + own.Bytes}
	}
	return cost
}

func (b *Blocks) String() string { return b.levels[0].String() }

// RowBytes returns the size of the intermediates of the smallest possible block.
func (b *Blocks) RowBytes() int { return b.levels[len(b.levels)-1].rowBytes }

// BlockPlan is [Blocks] cut to one size.
type BlockPlan struct {
	Count int // of blocks, which are independent

	levels     []level // all but the last are taken one position at a time
	rows       int     // in a block, along the last
	full, last *Program
}

// blockRowUnit keeps blocks aligned, and whole for vectors and micro-kernels.
const blockRowUnit = 48

// Split plans blocks whose intermediates take at most about so many bytes, or one row.
func (b *Blocks) Split(bytes int) *BlockPlan {
	depth := 0
	for depth+1 < len(b.levels) && b.levels[depth].rowBytes > bytes {
		depth++
	}
	l := b.levels[depth]
	plan := &BlockPlan{levels: b.levels[:depth+1], rows: min(max(bytes/l.rowBytes, 1), l.rows)}
	if plan.rows = ceilDiv(l.rows, ceilDiv(l.rows, plan.rows)); plan.rows > 2*blockRowUnit {
		plan.rows = min(ceilDiv(plan.rows, blockRowUnit)*blockRowUnit, l.rows)
	}
	plan.Count = ceilDiv(l.rows, plan.rows)
	plan.full, plan.last = l.block(plan.rows), l.block(l.rows-(plan.Count-1)*plan.rows)
	for _, outer := range b.levels[:depth] {
		plan.Count *= outer.rows
	}
	return plan
}

func (l level) block(rows int) *Program {
	p := l.resize(rows)
	pack(p)
	layOut(p)
	return p
}

// Samples returns a block of each shape, for a device to size its memory by.
func (plan *BlockPlan) Samples() []*Program { return []*Program{plan.full, plan.last} }

// Block returns the program of one block. Its inputs are the whole slots of the
// step's arguments. Its outputs lie in the step's results, from the given bytes on.
func (plan *BlockPlan) Block(i int) (block *Program, starts []int) {
	block, starts = plan.full, make([]int, len(plan.full.Outputs))
	offsets, rows := make([]int, block.Inputs), plan.rows
	for depth, l := range slices.Backward(plan.levels) {
		count := ceilDiv(l.rows, rows)
		if depth == len(plan.levels)-1 && i%count == count-1 {
			block = plan.last
		}
		l.advance(i%count*rows, offsets, starts)
		i, rows = i/count, 1
	}
	block = block.clone()
	for _, step := range block.Steps {
		for j, arg := range step.Args {
			if arg.Slot < block.Inputs && arg.Bytes() > 0 {
				step.Args[j].Offset += offsets[arg.Slot]
			}
		}
	}
	return block, starts
}

// advance adds the distance to a row: in elements for each input, and in bytes for each output.
func (l level) advance(row int, offsets, starts []int) {
	for i, step := range l.Steps {
		for j, arg := range step.Args {
			if axis := l.axes[i][j]; axis != op.Whole && arg.Slot < l.Inputs {
				offsets[arg.Slot] += row * arg.Strides()[axis]
			}
		}
	}
	for i, slot := range l.Outputs {
		starts[i] += row * l.strides[slot] * l.Slots[slot].DType.Size()
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
