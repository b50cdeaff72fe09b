package argreduce

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// run returns the results, which start dirty, as does the workspace.
func run(ctx context.Context, threads int, set isa.Set, o op.IndexReduce, x op.Value, mask ...op.Value) ([]op.Value, error) {
	dirty := func(n int) []byte { return raw.Bytes(slices.Repeat([]uint64{0x7f7f7f7f7f7f7f7f}, n/8+1))[:n:n] }
	args, specs := []op.Operand{x.Operand()}, []op.Spec{x.Spec}
	for _, m := range mask {
		args, specs, o.Among = append(args, m.Operand()), append(specs, m.Spec), true
	}
	specs, err := o.Results(specs)
	if err != nil {
		return nil, err
	}
	var results []op.Value
	for _, s := range specs {
		results = append(results, op.Value{Spec: s, Data: dirty(s.Bytes())})
	}
	return results, Run(ctx, threads, set, o, args, results, dirty(Workspace(o, x.Spec, threads)))
}

// offsetsOf lists a grid's offsets in row-major order.
func offsetsOf(dims []op.Dim) []int {
	offsets := []int{0}
	for _, d := range dims {
		next := make([]int, 0, len(offsets)*d.Size)
		for _, at := range offsets {
			for i := range d.Size {
				next = append(next, at+i*d.Stride)
			}
		}
		offsets = next
	}
	return offsets
}

// choose ranks a whole slice. First and last look for what is at least Where.Value.
func choose(o op.IndexReduce, slice []float64, shown []bool) []int {
	k, scores := max(o.Top, 1), make([]float64, len(slice))
	var candidates []int
	for i, x := range slice {
		scores[i] = [...]float64{op.Max: x, op.Min: -x, op.AbsMax: math.Abs(x), op.AbsMin: -math.Abs(x), op.First: 0, op.Last: float64(i)}[o.Kind]
		if math.IsNaN(x) {
			scores[i] = math.Inf(1)
		}
		if !shown[i] {
			continue
		}
		if o.Kind.Extreme() && (!o.SkipNaN || !math.IsNaN(x)) || !o.Kind.Extreme() && x >= o.Where.Value.(float64) {
			candidates = append(candidates, i)
		}
	}
	better := func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) }
	if k == 1 && len(candidates) > 0 {
		return []int{slices.MinFunc(candidates, better)}
	}
	slices.SortFunc(candidates, better)
	return append(candidates, slices.Repeat([]int{-1}, k)...)[:k]
}

// randomCase returns a reduction of up to so many elements, and its data, which
// is full of ties.
func randomCase(rng *rand.Rand, room int, float bool) (op.IndexReduce, op.Spec, []float64) {
	o := op.IndexReduce{Kind: op.Kind(1 + rng.IntN(6)), Values: rng.IntN(2) == 0}
	x := op.Spec{Layout: op.Layout(rng.IntN(2))}
	for left := rng.IntN(4); left >= 0; left-- {
		n := room
		if left > 0 {
			n = 1 + rng.IntN(min(room, []int{4, 70, 3000}[rng.IntN(3)]))
		}
		x.Shape, room = slices.Insert(x.Shape, rng.IntN(len(x.Shape)+1), n), room/n
	}
	o.Axes = rng.Perm(len(x.Shape))[:rng.IntN(len(x.Shape)+1)]
	spread := []float64{0, 1, 25}[rng.IntN(3)]
	if o.Kind.Extreme() {
		o.SkipNaN = rng.IntN(2) == 0
		length := o.Reduction(x).Length
		o.Top = rng.IntN(1 + min(length, []int{0, 0, 8, 100, length}[rng.IntN(5)]))
	} else {
		o.Where = op.Where{Condition: op.GreaterEqual, Value: spread * 5 * rng.Float64()}
	}
	data, nans := make([]float64, x.Shape.Count()), []float64{0, 0, 1e-4, 0.95}[rng.IntN(4)]
	for i := range data {
		data[i] = max(-128, min(127, math.Round(spread*rng.NormFloat64())))
		if float && rng.Float64() < nans {
			data[i] = math.NaN()
		}
	}
	return o, x, data
}

// randomMask returns a mask that broadcasts to x, and sets shown, which is laid out as x is.
func randomMask(rng *rand.Rand, x op.Spec, shown []bool) op.Value {
	mask := op.Value{Spec: op.Spec{DType: tensor.Bool, Shape: slices.Clone(x.Shape), Layout: op.Layout(rng.IntN(2))}}
	for axis := range mask.Shape {
		if rng.IntN(3) == 0 {
			mask.Shape[axis] = 1
		}
	}
	mask.Data = make([]byte, mask.Bytes())
	density := []float64{0.01, 0.5, 0.9}[rng.IntN(3)]
	for i := range mask.Data {
		if rng.Float64() < density {
			mask.Data[i] = 1
		}
	}
	own, broadcast := x.View().Strides(), mask.View().BroadcastStrides(len(x.Shape))
	for i := range shown {
		at := 0
		for axis, n := range x.Shape {
			at += i / own[axis] % n * broadcast[axis]
		}
		shown[i] = mask.Data[at] == 1
	}
	return mask
}

func TestTheLeastIntegerIsChosenOnlyWhereShown(t *testing.T) {
	x := op.Value{Spec: op.Spec{DType: tensor.Int64, Shape: tensor.Shape{4}}, Data: raw.Bytes([]int64{5, math.MinInt64, math.MinInt64, 7})}
	mask := op.Value{Spec: op.Spec{DType: tensor.Bool, Shape: x.Shape}, Data: []byte{0, 0, 1, 0}}
	for _, want := range [][]int64{{2}, {2, -1}} {
		results, err := run(t.Context(), 1, isa.Best(), op.IndexReduce{Kind: op.Max, Top: len(want)}, x, mask)
		if err != nil || !slices.Equal(raw.As[int64](results[0].Data), want) {
			t.Errorf("got %v (error: %v), want %v", results, err, want)
		}
	}
}

func testGeometry[T int8 | float32 | float64](t *testing.T) {
	t.Parallel()
	dtype := tensor.DTypeOf[T]()
	rng := rand.New(rand.NewPCG(uint64(dtype), 1))
	trials := 360
	if testing.Short() {
		trials /= 4
	}
	for trial := range trials {
		room := 1 + rng.IntN(8000)
		if trial%20 == 0 { // enough to be split
			room = (2 + rng.IntN(3)) * (taskElements + 999)
		}
		o, spec, data := randomCase(rng, room, dtype.IsFloat())
		elements := make([]T, len(data))
		for i, x := range data {
			elements[i] = T(x)
		}
		spec.DType = dtype
		sets := isa.Supported()
		threads, set := 1+rng.IntN(6), sets[min(rng.IntN(4), len(sets)-1)]
		masks, shown := []op.Value(nil), slices.Repeat([]bool{true}, len(data))
		if trial%3 == 0 {
			masks = append(masks, randomMask(rng, spec, shown))
		}
		results, err := run(t.Context(), threads, set, o, op.Value{Spec: spec, Data: raw.Bytes(elements)}, masks...)
		if err != nil {
			t.Fatalf("%+v of %#v: %v", o, spec, err)
		}
		r, at := o.Reduction(spec), 0
		offsets, slice, among := offsetsOf(r.Reduced), make([]float64, r.Length), make([]bool, r.Length)
		for _, start := range offsetsOf(r.Kept) {
			for i, offset := range offsets {
				slice[i], among[i] = data[start+offset], shown[start+offset]
			}
			for _, want := range choose(o, slice, among) {
				if got := raw.As[int64](results[0].Data)[at]; got != int64(want) {
					t.Fatalf("%+v of %#v, %d threads, %v: index %d is %d, want %d", o, spec, threads, set, at, got, want)
				}
				if o.Values && want >= 0 && cmp.Compare(float64(raw.As[T](results[1].Data)[at]), slice[want]) != 0 {
					t.Fatalf("%+v of %#v: value %d is not element %d", o, spec, at, want)
				}
				at++
			}
		}
	}
}

func TestAnyGeometry(t *testing.T) {
	t.Run("int8", testGeometry[int8])
	t.Run("float32", testGeometry[float32])
	t.Run("float64", testGeometry[float64])
}

// countdown is a context that counts how often it is asked, and is cancelled
// after a given number of times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestOneLongTaskSeesCancellationUnlessItEndsEarly(t *testing.T) {
	x := op.Value{Spec: op.Spec{DType: tensor.Int8, Shape: tensor.Shape{checkElements, 16}}, Data: raw.Make(16 * checkElements)}
	zero := op.Where{Condition: op.Equal}
	for _, c := range []struct {
		o    op.IndexReduce
		want error
	}{
		{op.IndexReduce{Kind: op.Max}, context.Canceled},
		{op.IndexReduce{Kind: op.Max, Axes: []int{0}}, context.Canceled},
		{op.IndexReduce{Kind: op.Max, Axes: []int{0}, Top: 2}, context.Canceled},
		{op.IndexReduce{Kind: op.First, Where: zero}, nil},
		{op.IndexReduce{Kind: op.Last, Where: zero}, nil},
		{op.IndexReduce{Kind: op.Last, Where: zero, Axes: []int{0}}, nil},
	} {
		ctx := &countdown{Context: t.Context()}
		ctx.left.Store(8)
		if _, err := run(ctx, 1, isa.Best(), c.o, x); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v, want %v", c.o, err, c.want)
		}
	}
}

func TestWorkspaceFollowsTheWork(t *testing.T) {
	for _, c := range []struct {
		shape     tensor.Shape
		top, most int
	}{
		{tensor.Shape{30, 30}, 5, 0},
		{tensor.Shape{1 << 20, 1 << 10}, 0, 0},
		{tensor.Shape{1, 1 << 30}, 10, 1 << 20},
		{tensor.Shape{1, 1 << 24}, 1 << 24, 16 << 24},
	} {
		o := op.IndexReduce{Kind: op.Max, Axes: []int{1}, Top: c.top}
		if n := Workspace(o, op.Spec{DType: tensor.Float32, Shape: c.shape}, 64); n > c.most {
			t.Errorf("top %d of %v takes %d bytes, want at most %d", c.top, c.shape, n, c.most)
		}
	}
}
