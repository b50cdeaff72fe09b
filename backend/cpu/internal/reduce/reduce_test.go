package reduce

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

type float interface{ float32 | float64 }

func operand[T tensor.Element](x []T, shape ...int) op.Operand {
	return op.Value{Spec: op.Spec{DType: tensor.DTypeOf[T](), Shape: shape}, Data: raw.Bytes(x)}.Operand()
}

// dirty returns memory that is full of NaNs.
func dirty(n int) []byte { return raw.Bytes(slices.Repeat([]int64{-1}, n/8+1))[:n:n] }

func run[T tensor.Element](t *testing.T, threads int, set isa.Set, o op.MapReduce, args ...op.Operand) []T {
	t.Helper()
	var specs []op.Spec
	for _, x := range args {
		specs = append(specs, x.Spec)
	}
	results, err := o.Results(specs)
	if err != nil {
		t.Fatal(err)
	}
	result := op.Value{Spec: results[0], Data: dirty(results[0].Bytes())}
	if err := Run(t.Context(), threads, set, o, result, args, dirty(Workspace(o, specs, threads))); err != nil {
		t.Fatal(err)
	}
	return raw.As[T](result.Data)
}

func plain(f op.ReduceFunc, axes ...int) op.MapReduce {
	return op.MapReduce{Expr: op.Expr{Inputs: 1}, Reduce: op.Reduce{Func: f, Axes: axes}}
}

// slicesOf returns the elements of each slice of a row-major tensor.
func slicesOf[T any](x []T, shape tensor.Shape, axes []int) (all [][]T) {
	for i, v := range x {
		slice, weight := 0, 1
		for axis, n := range slices.Backward(shape) {
			if !slices.Contains(axes, axis) {
				slice, weight = slice+i%n*weight, weight*n
			}
			i /= n
		}
		if all == nil {
			all = make([][]T, weight)
		}
		all[slice] = append(all[slice], v)
	}
	return all
}

// columnMajor returns the same tensor, stored in the other order.
func columnMajor[T float](x []T, shape tensor.Shape) op.Operand {
	y := make([]T, len(x))
	o := operand(y, shape...)
	o.Layout = op.ColumnMajor
	strides := o.Strides()
	for i, v := range x {
		at := 0
		for axis, n := range slices.Backward(shape) {
			at, i = at+i%n*strides[axis], i/n
		}
		y[at] = v
	}
	return o
}

// cases reach every method, on both sides of its limits.
var cases = []struct{ shape, axes []int }{
	{[]int{5}, []int{0}}, {[]int{700, 1}, []int{1}}, {[]int{3000, 3}, []int{1}}, {[]int{150, 1024}, []int{1}}, {[]int{131, 1025}, []int{1}},
	{[]int{3, 70_001}, []int{1}}, {[]int{500, 301}, []int{0, 1}}, {[]int{50, 5, 3}, []int{1}}, {[]int{70_001, 3}, []int{0}},
	{[]int{2, 2000, 37}, []int{1}}, {[]int{5, 3, 100}, []int{1}}, {[]int{3, 99, 513}, []int{1}}, {[]int{35, 4200}, []int{0}},
	{[]int{13, 31, 19}, []int{0, 2}}, {[]int{2, 9, 4, 11, 70}, []int{1, 3}},
}

func testSums[T float](t *testing.T, set isa.Set) {
	rng, dtype := rand.New(rand.NewPCG(1, 2)), tensor.DTypeOf[T]()
	for _, c := range cases {
		shape := tensor.Shape(c.shape)
		whole, x := make([]T, shape.Count()), make([]T, shape.Count())
		for i := range x {
			whole[i], x[i] = T(1+rng.IntN(50)), T(rng.NormFloat64())
		}
		sum := plain(op.Sum, c.axes...)
		got := run[T](t, 2, set, sum, operand(whole, shape...))
		for i, slice := range slicesOf(whole, shape, c.axes) {
			var want T
			for _, v := range slice {
				want += v
			}
			if got[i] != want {
				t.Fatalf("%v: sum %d is %v, want %v", c, i, got[i], want)
			}
		}

		want := run[T](t, 1, set, sum, operand(x, shape...))
		fused := sum
		fused.Expr = op.Multiply.Map().Expr([]op.Spec{{DType: dtype}, {DType: dtype}})
		ones := operand(slices.Repeat([]T{1}, shape[len(shape)-1]), shape[len(shape)-1])
		for change, got := range map[string][]T{
			"threads": run[T](t, 7, set, sum, operand(x, shape...)),
			"strides": run[T](t, 2, set, sum, columnMajor(x, shape)),
			"fusion":  run[T](t, 2, set, fused, operand(x, shape...), ones),
		} {
			if !slices.Equal(got, want) {
				t.Errorf("%v: the bits change with %s", c, change)
			}
		}
		if c.axes[0] > 0 {
			got := run[T](t, 2, set, sum, operand(x[:len(x)/shape[0]], slices.Concat([]int{1}, shape[1:])...))
			if !slices.Equal(got, want[:len(got)]) {
				t.Errorf("%v: the bits change with the length of the first axis", c)
			}
		}
	}
}

func TestEveryMethod(t *testing.T) {
	for _, set := range isa.Supported() {
		t.Run(set.String(), func(t *testing.T) {
			testSums[float32](t, set)
			testSums[float64](t, set)
			testExtremesAndMeans[float32](t, set)
			testExtremesAndMeans[float64](t, set)
			testSoftmax[float32](t, set, 0x1p-23)
			testSoftmax[float64](t, set, 0x1p-52)
		})
	}
}

func testExtremesAndMeans[T float](t *testing.T, set isa.Set) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, c := range cases {
		x := make([]T, tensor.Shape(c.shape).Count())
		for i := range x {
			x[i] = T(rng.IntN(101) - 50)
		}
		x[rng.IntN(len(x))] = T(math.NaN())
		all := slicesOf(x, c.shape, c.axes)
		mean := func(slice []T) T {
			sum := 0.0
			for _, v := range slice {
				sum += float64(v)
			}
			return T(sum / float64(len(slice)))
		}
		for f, want := range map[op.ReduceFunc]func([]T) T{op.MaxValue: slices.Max[[]T], op.MinValue: slices.Min[[]T], op.Mean: mean} {
			for i, got := range run[T](t, 3, set, plain(f, c.axes...), operand(x, c.shape...)) {
				if cmp.Compare(got, want(all[i])) != 0 {
					t.Fatalf("%v: %v %d is %v, want %v", c, f, i, got, want(all[i]))
				}
			}
		}
	}
}

func testSoftmax[T float](t *testing.T, set isa.Set, eps float64) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, shape := range []tensor.Shape{{9, 1, 1}, {4000, 10, 1}, {50, 64, 1}, {9, 1999, 1}, {1, maxSoftmaxRow + 1, 1}, {3, 70, 5}, {2, 9, 600}} {
		x := make([]T, shape.Count())
		for i := range x {
			if x[i] = T(1000 + 20*rng.Float64()); shape[1] > 9 && rng.IntN(20) == 0 {
				x[i] = T(math.Inf(-1))
			}
		}
		o, in := op.Softmax{Axis: 1}, operand(x, shape...).Packed()
		result := op.Value{Spec: in.Spec, Data: dirty(in.Bytes())}
		if err := Softmax(t.Context(), 2, set, o, result, in, dirty(SoftmaxWorkspace(o, in.Spec, 2))); err != nil {
			t.Fatal(err)
		}
		got := slicesOf(raw.As[T](result.Data), shape, []int{1})
		for i, slice := range slicesOf(x, shape, []int{1}) {
			var sum, excess float64
			for _, v := range slice {
				term := math.Exp(float64(v)-1020) - excess
				sum, excess = sum+term, (sum+term-sum)-term
			}
			for j, v := range slice {
				if want := math.Exp(float64(v)-1020) / sum; !(math.Abs(float64(got[i][j])-want) <= 16*eps*want) {
					t.Fatalf("%v: element %d of slice %d is %v, want %v", shape, j, i, got[i][j], want)
				}
			}
		}
	}
}

// Equal terms all round the same way, which a running sum cannot survive.
func TestLongSumsStayAccurate(t *testing.T) {
	const n = 1 << 22
	for _, set := range isa.Supported() {
		for _, width := range []int{1, 2, 600} {
			length := n / width
			x := op.Operand{View: op.NewView(tensor.Float32, tensor.Shape{length, width}, []int{0, 0}, 0), Data: raw.Bytes([]float32{0.1})}
			got, want := run[float32](t, 2, set, plain(op.Sum, 0), x)[0], float64(length)*float64(float32(0.1))
			if math.Abs(float64(got)-want) > 16*0x1p-23*want {
				t.Errorf("%v, width %d: got %v, want %v", set, width, got, want)
			}
		}
	}
}
