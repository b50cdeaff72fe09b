package nest

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// difference subtracts byte by byte, and counts the bytes it is asked to stream.
type difference struct {
	streamed *atomic.Int64
}

func (difference) Grain() int { return 1 << 10 }

func (d difference) Apply(dst, a, b []byte, stream bool) {
	if stream {
		if !raw.Aligned(dst, lineBytes) {
			panic("a streamed run is not aligned")
		}
		d.streamed.Add(int64(len(dst)))
	}
	for i := range dst {
		dst[i] = a[i] - b[i]
	}
}

func noise(rng *rand.Rand, s op.Spec) op.Value {
	words := make([]uint64, s.Bytes()/8+2)
	for i := range words {
		words[i] = rng.Uint64()
	}
	return op.Value{Spec: s, Data: raw.Bytes(words[1:])[:s.Bytes():s.Bytes()]}
}

// check compares Run with a walk over every index, and returns the bytes streamed.
func check(t *testing.T, rng *rand.Rand, left, right op.Spec) int {
	t.Helper()
	specs, err := op.Add{}.Results([]op.Spec{left, right})
	if err != nil {
		t.Fatal(err)
	}
	a, b, shape, size := noise(rng, left), noise(rng, right), specs[0].Shape, left.DType.Size()
	stridesA, stridesB := left.BroadcastStrides(len(shape)), right.BroadcastStrides(len(shape))
	want := make([]byte, specs[0].Bytes())
	for i := range shape.Count() {
		x, y, rest := 0, 0, i
		for axis, n := range slices.Backward(shape) {
			x, y, rest = x+rest%n*stridesA[axis], y+rest%n*stridesB[axis], rest/n
		}
		difference{}.Apply(want[i*size:][:size], a.Data[x*size:], b.Data[y*size:], false)
	}
	var streamed atomic.Int64
	for _, simd := range []bool{false, isa.Best().SIMD()} {
		got := noise(rng, specs[0])
		streamed.Store(0)
		if err := Run(t.Context(), 1+rng.IntN(4), simd, difference{&streamed}, got, a, b); err != nil {
			t.Fatalf("%#v and %#v: %v", left, right, err)
		}
		if !bytes.Equal(got.Data, want) {
			t.Fatalf("%#v and %#v, simd %t: the result is wrong", left, right, simd)
		}
	}
	return int(streamed.Load())
}

func TestEveryBroadcastAndOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	types := []tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64, tensor.Complex128}
	trials := 600
	if testing.Short() {
		trials /= 6
	}
	for range trials {
		var shape tensor.Shape
		for room := 40_000; len(shape) < 5 && room > 1 && (len(shape) < 2 || rng.IntN(3) > 0); {
			n := 1 + rng.IntN(min(room, []int{4, 20, 300, 20_000}[rng.IntN(4)]))
			shape, room = slices.Insert(shape, rng.IntN(len(shape)+1), n), room/n
		}
		dtype := types[rng.IntN(len(types))]
		operand := func() op.Spec {
			s := op.Spec{DType: dtype, Shape: slices.Clone(shape), Layout: op.Layout(rng.IntN(2))}
			for range rng.IntN(3) {
				s.Shape[rng.IntN(len(shape))] = 1
			}
			return s
		}
		check(t, rng, operand(), operand())
	}
}

func TestLargeResultsStreamFromAnyAddress(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	matrix := op.Spec{DType: tensor.Uint64, Shape: tensor.Shape{1051, 1001}}
	if n := check(t, rng, matrix, op.Spec{DType: tensor.Uint64, Shape: tensor.Shape{1001}}); n < matrix.Bytes()*9/10 {
		t.Errorf("%d of %d bytes were streamed", n, matrix.Bytes())
	}
	columns := op.Spec{DType: tensor.Uint64, Shape: matrix.Shape, Layout: op.ColumnMajor}
	if n := check(t, rng, columns, matrix); n < matrix.Bytes()*9/10 {
		t.Errorf("%d of %d transposed bytes were streamed", n, matrix.Bytes())
	}
	// These elements start 8 bytes into a line, so none is aligned.
	vector := op.Spec{DType: tensor.Complex128, Shape: tensor.Shape{streamBytes / 16}}
	if n := check(t, rng, vector, vector); n != 0 {
		t.Errorf("%d bytes were streamed from inside an element", n)
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	x := noise(rand.New(rand.NewPCG(7, 8)), op.Spec{DType: tensor.Uint8, Shape: tensor.Shape{1 << 20}})
	if err := Run(ctx, 2, false, difference{}, x, x, x); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}
