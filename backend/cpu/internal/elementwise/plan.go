package elementwise

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

const (
	lineBytes = 64
	// tileBytes of buffers fill an L1 cache.
	tileBytes = 32 << 10
	// MinTile and maxTile bound a tile's elements. Fewer would not repay a kernel's call.
	MinTile, maxTile = 1 << 10, 1 << 13
	// maxStep is at least any kernel's step. Buffers have so many elements to spare.
	maxStep = 256
	// grainBytes of an addition's result are worth waking a thread for.
	grainBytes = 1 << 20
	// longRowBytes is the length from which the rows of a transposed input are too
	// long for a tile to hold enough of them.
	longRowBytes = 256
)

// Plan is an expression bound to its operands. It numbers the result's elements in
// row-major order. Threads share it, each through an [Evaluator] of its own.
type Plan struct {
	inputs []input
	code   []instruction
	count  int // of the result's elements
	size   int // of one of them
	tile   int // the most elements that each instruction computes in its turn
	step   int // the greatest of the kernels'
	grain  int
	pitch  int
	stream bool // the result is written past the cache
}

type instruction struct {
	*kernel
	operands []int // values: the inputs, and then the instructions' results
	alpha    complex128
	size     int // of an element of the result
	register int // that holds the result
	cost     int // for an element, in bytes of an addition
	prefetch int // the input whose next tile it prefetches, or −1
}

var plans = sync.Pool{New: func() any { return new(Plan) }}

// NewPlan binds an expression that the set [Supports] to operands that broadcast to
// a shape that is not empty.
func NewPlan(set isa.Set, expr op.Expr, shape tensor.Shape, args []op.Operand) *Plan {
	p := plans.Get().(*Plan)
	*p = Plan{inputs: slices.Grow(p.inputs[:0], len(args))[:len(args)], code: p.code[:0], count: shape.Count(), size: args[0].DType.Size(), step: 1}
	cost, buffered := 0, 0 // bytes for each element
	for i, x := range args {
		in := &p.inputs[i]
		if in.reset(set, x, shape, p.count); !in.contiguous() {
			buffered += in.size
		}
		if in.across >= 0 && p.pitch == 0 && in.axes[in.across].pitch*in.size >= longRowBytes {
			p.pitch = in.axes[in.across].pitch
		}
	}
	for _, in := range expr.Code {
		c := newInstruction(set, in)
		p.code, p.size, p.step, cost = append(p.code, c), c.size, max(p.step, c.step), cost+c.cost
	}
	buffered += p.assignRegisters()
	p.tile = 1 << (bits.Len(uint(min(max(tileBytes/max(buffered, 1), MinTile), maxTile))) - 1)
	p.grain = max(grainBytes/max(cost, p.size), MinTile)
	if len(p.code) > 1 && p.count > p.tile {
		p.assignPrefetches()
	}
	return p
}

func newInstruction(set isa.Set, in op.Instruction) instruction {
	c := instruction{kernel: tables[set].find(in.Map, in.DType), operands: in.Operands, size: in.Result().Size(), prefetch: -1}
	c.cost = max(c.size, in.DType.Size()) * int(1+op.Functions[in.Func].Flops)
	switch {
	case in.Func == op.Exp && in.Alpha == 0:
		c.kernel, c.operands, c.cost = &zeros, nil, c.size
	case in.Func == op.Exp:
		c.alpha = roundAlpha(in.Alpha, in.DType)
	}
	if c.step == 1 {
		c.cost *= 4 // plain Go is slower
	}
	return c
}

// assignRegisters returns the bytes that the registers take for each element. A register
// holds one size of element, so that a result can overwrite its own operand.
func (p *Plan) assignRegisters() (bytes int) {
	var lastReader [op.MaxExprInputs + maxCode]int
	for i, c := range p.code {
		for _, value := range c.operands {
			lastReader[value] = i
		}
	}
	holders := make([]int, 0, maxCode) // the instruction whose result is in each register
	for i := range p.code {
		c := &p.code[i]
		c.register = slices.IndexFunc(holders, func(h int) bool { return lastReader[len(p.inputs)+h] <= i && p.code[h].size == c.size })
		if c.register < 0 {
			c.register, holders, bytes = len(holders), append(holders, 0), bytes+c.size
		}
		holders[c.register] = i
	}
	return bytes
}

// assignPrefetches has the costliest instructions fetch the inputs' next tiles, so
// that memory is busy while they compute.
func (p *Plan) assignPrefetches() {
	for i := range p.inputs {
		var best *instruction
		for j := range p.code {
			if c := &p.code[j]; c.prefetch < 0 && c.step > 1 && (best == nil || c.cost >= best.cost) {
				best = c
			}
		}
		if best != nil && p.inputs[i].contiguous() {
			best.prefetch = i
		}
	}
}

// Release ends the use of a plan, after that of its evaluators.
func (p *Plan) Release() {
	for i := range p.inputs {
		p.inputs[i].data = nil
	}
	plans.Put(p)
}

// Tile returns the most elements that [Evaluator.Values] computes: at least [MinTile].
func (p *Plan) Tile() int { return p.tile }

// Grain returns the elements that are worth waking a thread for.
func (p *Plan) Grain() int { return p.grain }

// Pitch returns 0, or the length of the rows that a transposed input runs across.
// Such an input is read fastest in rectangles of that pitch and many rows.
func (p *Plan) Pitch() int { return p.pitch }
