//go:build cuda

package kernels

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// checkExpr names a function that the interpreter lacks, if there is one.
func checkExpr(expr op.Expr) error {
	for _, in := range expr.Code {
		if !functionTypes[in.Func].Has(in.DType) {
			return fmt.Errorf("%s of %v has no CUDA kernel", in.Name(), in.DType)
		}
	}
	return nil
}

// groupSize returns how many of an expression's widest elements fill a group.
func groupSize(expr op.Expr) int {
	widest := 4
	for _, in := range expr.Code {
		widest = max(widest, in.DType.Size(), in.Result().Size())
	}
	return len(group{}) / widest
}

// copy writes in, broadcast, to out.
func (e *Encoder) copy(out, in strided) { e.evaluate(op.Copy(in.DType), out, in) }

// evaluate writes an expression's result to out, which may also be an input.
func (e *Encoder) evaluate(expr op.Expr, out strided, in ...strided) {
	if out.Shape.Count() == 0 {
		return
	}
	loops := nestOf(out.Shape, allAxes, append(slices.Clip(in), out)...)
	if e.flat(expr, loops, out, in) {
		return
	}
	t := tileMap(loops, groupSize(expr))
	args := interpreterArgs{grid: t.grid()}
	args.out = t.operand(&args.grid, len(in), out)
	e.interpret(&args, expr, t, in)
}

// tileMap lays a result's innermost loop along x, and the others along y.
func tileMap(loops nest, group int) tiling {
	t := tiling{x: loops[:1], y: loops[1:], group: group, rounds: 1}
	width, blockBits := loops[0].Size, log2(blockThreads)
	if len(t.y) == 0 {
		t.y = nest{{Size: 1, Strides: make([]int, len(loops[0].Strides))}}
	}
	// If an operand is transposed, a warp takes a few whole sectors of memory in each direction.
	for i, stride := range t.x[0].Strides {
		across := slices.IndexFunc(t.y, func(loop op.Loop) bool { return abs(loop.Strides[i]) == 1 })
		if abs(stride) > 1 && across >= 0 {
			t.y[0], t.y[across], t.alongY = t.y[across], t.y[0], true
			break
		}
	}
	if t.alongY || width < groups*group {
		t.xBits = min(log2(ceilDiv(width, group)), 2)
		t.yBits = min(log2(ceilDiv(t.y[0].Size, groups)), blockBits-t.xBits)
		for len(t.y) > 1 && t.yBits >= 0 && t.y[0].Size%(groups<<t.yBits) != 0 { // the result cannot be scattered
			t.yBits--
		}
		if t.alongY = t.yBits >= 0; t.alongY {
			return t
		}
	}
	// Tiles are as wide as can be without overhanging a row by much. Eight threads cover a cache line.
	t.xBits, t.yBits = min(log2(ceilDiv(width, groups*group)), blockBits), 0
	for t.xBits > 3 && -width&(groups*group<<t.xBits-1) > width/8 {
		t.xBits--
	}
	return t
}

// interpret completes the arguments, which have their grid and their output, and launches them.
func (e *Encoder) interpret(args *interpreterArgs, expr op.Expr, t tiling, in []strided) {
	args.assemble(expr)
	args.rounds = int32(t.rounds)
	for i, s := range in {
		args.in[i] = t.operand(&args.grid, i, s)
	}
	threads := args.grid.across * ceilDiv(args.grid.size.y, args.grid.tile.y) << (t.xBits + t.yBits)
	launchAll(e, fmt.Sprint("interpret_", len(group{})/t.group), threads, *args)
}
