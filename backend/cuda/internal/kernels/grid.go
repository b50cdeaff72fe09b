//go:build cuda

package kernels

import (
	"math/bits"
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// strided is a dense view of device memory.
type strided struct {
	op.View
	at driver.Ptr // the first element
}

func stridedOf(slot driver.Ptr, v op.View) strided {
	return strided{v, slot + driver.Ptr(v.Offset*v.DType.Size())}
}

func packed(at driver.Ptr, dtype tensor.DType, shape tensor.Shape) strided {
	return strided{op.Spec{DType: dtype, Shape: shape}.View(), at}
}

// restrided returns another view that starts at the same element.
func (s strided) restrided(shape tensor.Shape, strides []int) strided {
	return strided{op.NewView(s.DType, shape, strides, 0), s.at}
}

// temporary returns a tensor in scratch memory.
func (e *Encoder) temporary(dtype tensor.DType, shape tensor.Shape) strided {
	return packed(e.take(shape.Count()*dtype.Size()), dtype, shape)
}

// nest is at least one loop, innermost first.
type nest []op.Loop

// nestOf returns the loops over some axes of a shape to which the operands broadcast.
func nestOf(shape tensor.Shape, axes op.AxisSet, operands ...strided) nest {
	shape, views := slices.Clone(shape), make([]op.View, len(operands))
	for axis := range shape {
		if !axes.Has(axis) {
			shape[axis] = 1
		}
	}
	for i, o := range operands {
		views[i] = o.View
	}
	loops := op.Loops(shape, views...)
	if slices.Reverse(loops); loops[0].Size == 1 {
		clear(loops[0].Strides)
	}
	return loops
}

const allAxes = ^op.AxisSet(0)

func (n nest) count() int {
	count := 1
	for _, loop := range n {
		count *= loop.Size
	}
	return count
}

// run returns the steps for which an operand keeps its innermost stride, and the loops beyond them.
func (n nest) run(operand int) (steps int, rest nest) {
	steps, rest = n[0].Size, n[1:]
	for ; len(rest) > 0 && rest[0].Strides[operand] == steps*n[0].Strides[operand]; rest = rest[1:] {
		steps *= rest[0].Size
	}
	return steps, rest
}

// walk repeats common.cuh: a nest over one or two operands.
type walk struct {
	rank  int
	loops [tensor.MaxRank]struct {
		size    int
		strides [2]int
	}
}

func (n nest) walk() walk {
	w := walk{rank: len(n)}
	for i, loop := range n {
		w.loops[i].size = loop.Size
		copy(w.loops[i].strides[:], loop.Strides)
	}
	return w
}

// These repeat operands.cuh, which describes them.
type (
	point struct{ x, y int }

	grid struct {
		size, tile, step point
		across           int
		xBits, yBits     int32
		xLoops, loops    int32
		sizes            [maxLoops]int
	}

	access uint8

	operand struct {
		start           driver.Ptr
		stride          point
		step            int
		size, alignment uint8
		access          access
		linear          bool
		strides         [maxLoops]int
	}
)

const (
	groups   = 4
	maxLoops = tensor.MaxRank + 2
)

const (
	accessPacked access = iota
	accessUniform
	accessStrided
	accessScattered
)

// tiling says how the interpreter's threads share two nests of loops.
type tiling struct {
	x, y         nest
	group        int // the elements in one
	xBits, yBits int // a tile has 2^xBits by 2^yBits threads
	alongY       bool
	rounds       int
}

func (t tiling) grid() grid {
	g := grid{
		size: point{t.x.count(), t.y.count()}, tile: point{t.group << t.xBits, 1 << t.yBits},
		xBits: int32(t.xBits), yBits: int32(t.yBits), xLoops: int32(len(t.x)), loops: int32(len(t.x) + len(t.y)),
	}
	if t.alongY {
		g.step.y, g.tile.y = g.tile.y, g.tile.y*groups*t.rounds
	} else {
		g.step.x, g.tile.x = g.tile.x, g.tile.x*groups*t.rounds
	}
	g.across = max(ceilDiv(g.size.x, g.tile.x), 1)
	for i, loop := range slices.Concat(t.x, t.y) {
		g.sizes[i] = loop.Size
	}
	return g
}

// operand describes s, which has the i-th stride of each loop.
func (t tiling) operand(g *grid, i int, s strided) operand {
	size := s.DType.Size()
	o := operand{
		start: s.at, stride: point{t.x[0].Strides[i] * size, t.y[0].Strides[i] * size},
		size: uint8(size), alignment: uint8(size >> flag(s.DType.IsComplex())),
	}
	o.step = g.step.x*o.stride.x + g.step.y*o.stride.y
	for n, loop := range slices.Concat(t.x, t.y) {
		o.strides[n] = loop.Strides[i] * size
	}
	xRun, xRest := t.x.run(i)
	yRun, yRest := t.y.run(i)
	o.linear = len(xRest)+len(yRest) == 0
	unaligned := func(loop op.Loop) bool { return loop.Strides[i]%t.group != 0 }
	switch {
	case len(xRest) > 0 && xRun%max(groups*g.step.x, t.group) != 0, len(yRest) > 0 && yRun%max(groups*g.step.y, 1) != 0:
		o.access = accessScattered
	case o.stride.x == 0 && o.step == 0:
		o.access = accessUniform
	case o.stride.x != size, int(s.at)%(t.group*size) != 0, slices.ContainsFunc(xRest, unaligned), slices.ContainsFunc(t.y, unaligned):
		o.access = accessStrided
	}
	return o
}

// log2 returns the least exponent for which 2^exponent is n or more.
func log2(n int) int { return bits.Len(uint(max(n, 1) - 1)) }

func abs(n int) int { return max(n, -n) }
