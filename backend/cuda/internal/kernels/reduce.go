//go:build cuda

package kernels

import (
	"fmt"
	"math"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// fold repeats fold.cuh, which describes it.
type fold struct {
	identity                          group
	out                               driver.Ptr
	stride                            point
	divisor                           float64
	function, dtype, outType, outSize int32
}

// foldFunctions holds the function with which each reduction combines two elements.
var foldFunctions = map[op.ReduceFunc]op.Func{op.Sum: op.Add, op.Mean: op.Add, op.MaxValue: op.Maximum, op.MinValue: op.Minimum}

func checkMapReduce(o op.MapReduce) error {
	if foldFunctions[o.Reduce.Func] == 0 {
		return fmt.Errorf("%v has no CUDA kernel", o.Reduce.Func)
	}
	return checkExpr(o.Expr)
}

const (
	// firstRounds and laterRounds are the most vectors that a thread takes in one pass.
	// An element then meets at most rounds + 12 additions in it, which keeps a sum of any
	// length within its bound. Later passes are small, so they want more threads.
	firstRounds = 16
	laterRounds = 4
	// mostLanes leaves a block 128 bytes of each row, where slices are columns.
	mostLanes = 32
)

// reduce writes a MapReduce's result to out, which is packed. A pass reduces the parts of
// each slice to one element each, until there is one part.
func (e *Encoder) reduce(o op.MapReduce, out strided, in ...strided) {
	specs := make([]op.Spec, len(in))
	for i, s := range in {
		specs[i] = s.Spec
	}
	shape, dtype := op.CommonShape(specs), o.Expr.ResultType(specs)
	axes, _ := op.AxesOf(shape, o.Reduce.Axes)
	function, accumulator := foldFunctions[o.Reduce.Func], widened(op.Reducers[o.Reduce.Func].Accumulator(dtype))
	f := fold{identity: identityOf(function, accumulator), function: int32(function), dtype: int32(accumulator), divisor: 1}
	length := nestOf(shape, axes).count()
	expr := withCast(o.Expr, dtype, accumulator)
	for rounds := firstRounds; out.Shape.Count() > 0; rounds = laterRounds {
		kept, reduced := nestOf(shape, ^axes, in...), nestOf(shape, axes, in...)
		t := tileFold(kept, reduced, in, groupSize(expr), rounds)
		args := interpreterArgs{grid: t.grid(), fold: f}
		count, parts := kept.count(), args.grid.across
		if t.alongY {
			parts = ceilDiv(args.grid.size.y, args.grid.tile.y)
		}
		to, strides := out, []int{1, count}
		if parts > 1 {
			if shape = (tensor.Shape{count, parts}); !t.alongY {
				strides = []int{parts, 1}
			}
			to = e.temporary(accumulator, shape).restrided(shape, strides)
		} else if o.Reduce.Func == op.Mean {
			args.fold.divisor = float64(length)
		}
		size := to.DType.Size()
		args.fold.out, args.fold.stride = to.at, point{strides[0] * size, strides[1] * size}
		args.fold.outType, args.fold.outSize = int32(to.DType), int32(size)
		if e.interpret(&args, expr, t, in); parts == 1 {
			return
		}
		expr, axes, in = op.Copy(accumulator), 1<<1, []strided{to}
	}
}

// widened returns the type in which a fold combines elements of another.
func widened(dtype tensor.DType) tensor.DType {
	return op.Reducers[op.Sum].Accumulator(dtype)
}

// identityOf returns the element that a fold's function leaves out.
func identityOf(function op.Func, dtype tensor.DType) group {
	if function == op.Add {
		return group{}
	}
	greatest := function == op.Minimum
	if dtype.IsFloat() {
		return groupOf(dtype, complex(math.Inf(flag(greatest)-1), 0))
	}
	least := uint64(flag(!dtype.IsUnsigned())) << 63
	if greatest {
		return repeated(^least)
	}
	return repeated(least)
}

// withCast returns an expression that has code, and whose result has the given type.
func withCast(expr op.Expr, from, to tensor.DType) op.Expr {
	if from != to || len(expr.Code) == 0 {
		expr.Append(op.Map{Func: op.Cast, To: to}, from, expr.Inputs+len(expr.Code)-1)
	}
	return expr
}

// tileFold lays the slices along whichever side reads the largest operand in
// order. The lanes and rounds decide the bits, so they depend on the length alone.
func tileFold(kept, reduced nest, in []strided, group, rounds int) tiling {
	largest, length := 0, reduced.count()
	for i, s := range in {
		if s.Bytes() > in[largest].Bytes() {
			largest = i
		}
	}
	laneBits := min(max(log2(length)-4, 2), log2(mostLanes))
	if across := abs(kept[0].Strides[largest]); length > 0 && across != 0 && across < abs(reduced[0].Strides[largest]) {
		xBits := min(log2(ceilDiv(kept.count(), group)), log2(blockThreads)-laneBits)
		return tiling{x: kept, y: reduced, group: group, xBits: xBits, yBits: laneBits, alongY: true, rounds: rounds}
	}
	return tiling{x: reduced, y: kept, group: group, xBits: laneBits - log2(group), rounds: rounds}
}
