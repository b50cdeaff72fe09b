package elementwise

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

func forKernelSets(t *testing.T, test func(t *testing.T, set isa.Set)) {
	for _, set := range isa.Supported() {
		t.Run(set.String(), func(t *testing.T) { test(t, set) })
	}
}

// noise returns random bytes that start 8 bytes into a cache line.
func noise(rng *rand.Rand, n int) []byte {
	var memory []byte
	words := raw.As[uint64](grow(&memory, n+16))
	for i := range words {
		words[i] = rng.Uint64()
	}
	return memory[8:][:n:n]
}

func packed(dtype tensor.DType, data []byte) op.Value {
	return op.Value{Spec: op.Spec{DType: dtype, Shape: tensor.Shape{len(data) / dtype.Size()}}, Data: data}
}

// run applies one function to operands of the result's shape, or that broadcast to it.
func run(threads int, set isa.Set, m op.Map, result op.Value, args ...op.Operand) {
	specs := make([]op.Spec, len(args))
	for i, x := range args {
		specs[i] = x.Spec
	}
	if err := Map(context.Background(), threads, set, m.Expr(specs), result, args...); err != nil {
		panic(err)
	}
}

func compute[R, T tensor.Element](set isa.Set, m op.Map, operands ...[]T) []R {
	var args []op.Operand
	for _, x := range operands {
		args = append(args, packed(tensor.DTypeOf[T](), raw.Bytes(x)).Operand())
	}
	y := make([]R, len(operands[0]))
	run(1, set, m, packed(tensor.DTypeOf[R](), raw.Bytes(y)), args...)
	return y
}

// randomOperand returns a view that broadcasts to a shape. Its axes lie in any order,
// and may step backwards or leave gaps.
func randomOperand(rng *rand.Rand, dtype tensor.DType, shape tensor.Shape) op.Operand {
	shape = slices.Clone(shape)
	for range rng.IntN(3) {
		shape[rng.IntN(len(shape))] = 1
	}
	order := rng.Perm(len(shape))
	if rng.IntN(2) == 0 {
		slices.Sort(order)
	}
	strides, offset, extent := make([]int, len(shape)), rng.IntN(3), 1
	for _, axis := range slices.Backward(order) {
		strides[axis] = extent * []int{1, 1, 1, 1, 1, 1, 2, -1}[rng.IntN(8)]
		extent = shape[axis] * max(strides[axis], -strides[axis])
		offset += max(0, -strides[axis]) * (shape[axis] - 1)
	}
	last := offset
	for axis, stride := range strides {
		last += max(0, stride) * (shape[axis] - 1)
	}
	return op.Operand{View: op.NewView(dtype, shape, strides, offset), Data: noise(rng, (last+1)*dtype.Size())}
}

// expand copies an operand to a row-major shape, an element at a time.
func expand(x op.Operand, shape tensor.Shape) []byte {
	size, strides := x.DType.Size(), x.BroadcastStrides(len(shape))
	data := raw.Make(shape.Count() * size)
	for i := range shape.Count() {
		at, rest := x.Offset, i
		for axis, n := range slices.Backward(shape) {
			at, rest = at+rest%n*strides[axis], rest/n
		}
		copy(data[i*size:][:size], x.Data[at*size:])
	}
	return data
}

func randomShape(rng *rand.Rand) (shape tensor.Shape) {
	for room := 40_000; len(shape) < 5 && room > 1 && (len(shape) < 2 || rng.IntN(3) > 0); {
		n := 1 + rng.IntN(min(room, []int{4, 20, 300, 20_000}[rng.IntN(4)]))
		shape, room = slices.Insert(shape, rng.IntN(len(shape)+1), n), room/n
	}
	return shape
}

func trials(n int) int {
	if testing.Short() {
		return n / 6
	}
	return n
}

func TestCopyOfAnyView(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range trials(1200) {
		dtype, shape := tensor.DType(1+rng.IntN(15)), randomShape(rng)
		x := randomOperand(rng, dtype, shape)
		want := expand(x, shape)
		for _, set := range isa.Supported() {
			got := op.Value{Spec: op.Spec{DType: dtype, Shape: shape}, Data: noise(rng, len(want))}
			if run(1+rng.IntN(4), set, op.Map{Func: op.Cast, To: dtype}, got, x); !bytes.Equal(got.Data, want) {
				t.Fatalf("%v: %v with strides %v, broadcast to %v, is wrong", set, x.Spec, x.Strides(), shape)
			}
		}
	}
}

// mixed is (a − b) widened, times c, less itself widened again: its registers hold
// two types in turn, and one value lives long.
var mixed = op.Expr{Inputs: 3, Code: []op.Instruction{
	{Map: op.Subtract.Map(), DType: tensor.Int16, Operands: []int{1, 2}},
	{Map: op.Map{Func: op.Cast, To: tensor.Int64}, DType: tensor.Int16, Operands: []int{3}},
	{Map: op.Multiply.Map(), DType: tensor.Int64, Operands: []int{4, 0}},
	{Map: op.Subtract.Map(), DType: tensor.Int64, Operands: []int{5, 4}},
}}

func mixedByHand(shape tensor.Shape, args []op.Operand) []int64 {
	c, a, b := raw.As[int64](expand(args[0], shape)), raw.As[int16](expand(args[1], shape)), raw.As[int16](expand(args[2], shape))
	for i := range c {
		c[i] = int64(a[i]-b[i])*c[i] - int64(a[i]-b[i])
	}
	return c
}

func TestExpressionOfMixedTypes(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range trials(300) {
		shape := randomShape(rng)
		args := []op.Operand{randomOperand(rng, tensor.Int64, shape), randomOperand(rng, tensor.Int16, shape), randomOperand(rng, tensor.Int16, shape)}
		want := mixedByHand(shape, args)
		for _, set := range isa.Supported() {
			got := op.Value{Spec: op.Spec{DType: tensor.Int64, Shape: shape}, Data: noise(rng, 8*len(want))}
			if err := Map(t.Context(), 1+rng.IntN(4), set, mixed, got, args...); err != nil || !slices.Equal(raw.As[int64](got.Data), want) {
				t.Fatalf("%v: the result of shape %v is wrong (error: %v)", set, shape, err)
			}
		}
	}
}

func TestFillInPlaceTouchesOnlyItsRectangle(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range trials(300) {
		shape := randomShape(rng)
		x := op.Value{Spec: op.Spec{DType: tensor.Int64, Shape: shape}, Data: noise(rng, 8*shape.Count())}
		args := []op.Operand{x.Operand(), randomOperand(rng, tensor.Int16, shape), randomOperand(rng, tensor.Int16, shape)}
		all, want, pitch := mixedByHand(shape, args), slices.Clone(raw.As[int64](x.Data)), shape[len(shape)-1]
		row, column := rng.IntN(len(all)/pitch), rng.IntN(pitch)*rng.IntN(2)
		r := Rect{row*pitch + column, 1 + rng.IntN(len(all)/pitch-row), pitch - column - rng.IntN(pitch-column)*rng.IntN(2), pitch}
		for i := range r.Rows {
			copy(want[r.Start+i*pitch:][:r.Cols], all[r.Start+i*pitch:])
		}
		p := NewPlan(isa.Best(), mixed, shape, args)
		p.fill(x.Data, r)
		if p.Release(); !slices.Equal(raw.As[int64](x.Data), want) {
			t.Fatalf("%+v of %v is wrong", r, shape)
		}
	}
}

// Streamed stores fault unless they are aligned. No complex128 here starts a line.
func TestLargeResultsAtAnyAddress(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for _, dtype := range []tensor.DType{tensor.Uint64, tensor.Complex128} {
		s := op.Spec{DType: dtype, Shape: tensor.Shape{1051, 8008 / dtype.Size()}}
		zero := packed(dtype, raw.Make(dtype.Size())).Operand()
		for _, s.Layout = range []op.Layout{op.RowMajor, op.ColumnMajor} {
			x := op.Value{Spec: s, Data: noise(rng, s.Bytes())}.Operand()
			for i := range raw.As[uint64](x.Data) {
				raw.As[uint64](x.Data)[i] &^= 1 << 62 // no NaN
			}
			got := op.Value{Spec: op.Spec{DType: dtype, Shape: s.Shape}, Data: noise(rng, s.Bytes())}
			if run(2, isa.Best(), op.Subtract.Map(), got, x, zero); !bytes.Equal(got.Data, expand(x, s.Shape)) {
				t.Errorf("%#v is wrong", s)
			}
		}
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	x := packed(tensor.Uint8, make([]byte, 4<<20))
	if err := Map(ctx, 2, isa.Best(), op.Copy(x.DType), x, x.Operand()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}
