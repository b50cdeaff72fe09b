package op

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/tensor"
)

func dense(dtype tensor.DType, shape ...int) Spec { return Spec{DType: dtype, Shape: shape} }

func f32(shape ...int) Spec { return dense(tensor.Float32, shape...) }

func sparse(rows, cols, entries int) Spec {
	return Spec{DType: tensor.Float32, Shape: tensor.Shape{rows, cols}, Layout: CSR, Entries: entries}
}

func columnMajor(s Spec) Spec {
	s.Layout = ColumnMajor
	return s
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

var product = AddMM{Alpha: 1, Beta: 1}

func TestResults(t *testing.T) {
	i64 := func(shape ...int) Spec { return dense(tensor.Int64, shape...) }
	for _, c := range []struct {
		op             Op
		operands, want []Spec
	}{
		{product, []Spec{columnMajor(f32(3, 4)), f32(4, 5), f32(3, 1)}, []Spec{f32(3, 5)}},
		{product, []Spec{f32(4), f32(4, 5), f32(5)}, []Spec{f32(5)}},
		{product, []Spec{f32(3, 4), f32(4), f32(3)}, []Spec{f32(3)}},
		{product, []Spec{f32(4), f32(4), f32()}, []Spec{f32()}},
		{product, []Spec{f32(3, 0), f32(0, 5)}, []Spec{f32(3, 5)}},
		{Add.Map(), []Spec{f32(3, 1, 5), columnMajor(f32(4, 1))}, []Spec{f32(3, 4, 5)}},
		{Add.Map(), []Spec{f32(1), f32(2, 0)}, []Spec{f32(2, 0)}},
		{Add.Map(), []Spec{sparse(1<<40, 1<<40, 3), sparse(1<<40, 1<<40, 4)}, []Spec{sparse(1<<40, 1<<40, 7)}},
		{Add.Map(), []Spec{f32(4), sparse(3, 4, 2)}, []Spec{f32(3, 4)}},
		{Map{Func: Exp, Alpha: 1i}, []Spec{columnMajor(dense(tensor.Complex64, 2, 3))}, []Spec{dense(tensor.Complex64, 2, 3)}},
		{IndexReduce{Kind: Max}, []Spec{f32(2, 3)}, []Spec{i64()}},
		{IndexReduce{Kind: Max, KeepDims: true}, []Spec{f32(2, 3)}, []Spec{i64(1, 1)}},
		{IndexReduce{Kind: Min, Axes: []int{-1, 0}, Top: 8, Values: true}, []Spec{f32(2, 3, 4)}, []Spec{i64(3, 8), f32(3, 8)}},
		{IndexReduce{Kind: Min, Axes: []int{1}}, []Spec{f32(0, 3)}, []Spec{i64(0)}},
		{IndexReduce{Kind: AbsMax, Int32: true}, []Spec{dense(tensor.Bool, 1<<31)}, []Spec{dense(tensor.Int32)}},
		{IndexReduce{Kind: Last, Axes: []int{1}, Where: Where{Condition: NaN}}, []Spec{f32(2, 0)}, []Spec{i64(2)}},
	} {
		got, err := c.op.Results(c.operands)
		if err != nil || !slices.EqualFunc(got, c.want, Spec.Equal) {
			t.Errorf("%+v of %v gives %v, %v; want %v", c.op, c.operands, got, err, c.want)
		}
	}
}

func TestErrorsNameOperandAndCause(t *testing.T) {
	f64, x := dense(tensor.Float64, 2, 2), []Spec{f32(2, 3)}
	first := func(w Where) IndexReduce { return IndexReduce{Kind: First, Where: w} }
	for _, c := range []struct {
		op       Op
		operands []Spec
		want     string
	}{
		{product, []Spec{f32(3, 4), f32(5, 2)}, "addmm: A is 3×4 but B is 5×2: inner sizes differ"},
		{product, x, "addmm: B is missing"},
		{product, []Spec{f64, f64, f64, f64}, "there are 4 operands, and it takes at most 3"},
		{product, []Spec{f64, f64, f32(2, 2)}, "A is float64 but C is float32"},
		{product, []Spec{sparse(2, 2, 1), sparse(2, 2, 1)}, "A and B are both sparse"},
		{product, []Spec{f32(2, 2), f32(2, 2), sparse(2, 2, 1)}, "C is sparse"},
		{product, []Spec{dense(tensor.Int32, 2), dense(tensor.Int32, 2)}, "A is int32, and a floating or complex type"},
		{product, []Spec{f32(), f32(2)}, "A is a scalar, and a matrix or a vector is needed"},
		{product, []Spec{f32(13, 2, 2), f32(17, 2, 2)}, "A is 13×2×2 but B is 17×2×2: the batches do not broadcast"},
		{product, []Spec{f32(1, 2), f32(2, 3), f32(2, 3)}, "C is 2×3, which does not broadcast to the product, 1×3"},
		{product, []Spec{f32(3, 2), f32(2), f32(3, 1)}, "C is 3×1, which does not broadcast to the product, [3]"},
		{AddMM{Alpha: 1}, []Spec{f32(2), f32(2), f32(9)}, "C is [9]"},
		{AddMM{TF32: true}, []Spec{f64, f64}, "A is float64, and TF32 applies to float32 only"},
		{Add.Map(), nil, "add: A is missing"},
		{Subtract.Map(), []Spec{f32(2, 3), f32(2)}, "subtract: A is 2×3 but B is [2]: the shapes do not broadcast"},
		{Add.Map(), []Spec{f32(0), f32(2)}, "do not broadcast"},
		{Add.Map(), []Spec{dense(tensor.Bool), dense(tensor.Bool)}, "A is bool"},
		{Add.Map(), []Spec{sparse(1, 3, 0), sparse(2, 3, 0)}, "A is 1×3 but B is 2×3: sparse operands need equal shapes"},
		{Add.Map(), []Spec{f32(2, 3), sparse(1, 3, 0)}, "a sparse operand does not broadcast"},
		{Exp.Map(), []Spec{dense(tensor.Uint8)}, "exp: X is uint8"},
		{Exp.Map(), []Spec{sparse(1, 1, 1)}, "X is sparse"},
		{Map{Func: Exp, Alpha: 1i}, x, "a complex alpha needs complex data"},
		{IndexReduce{}, x, "index_reduce: the kind is missing"},
		{IndexReduce{Kind: Last + 1}, x, "the kind is missing or unknown"},
		{IndexReduce{Kind: Max}, []Spec{dense(tensor.Complex64, 2)}, "X is complex64"},
		{IndexReduce{Kind: Max, Axes: []int{2}}, x, "X is 2×3, which has no axis 2"},
		{IndexReduce{Kind: Max, Axes: []int{math.MinInt}}, x, "which has no axis -"},
		{IndexReduce{Kind: Max, Axes: []int{0}}, []Spec{f32()}, "X is a scalar, which has no axis 0"},
		{IndexReduce{Kind: Max, Axes: []int{1, -1}}, x, "axis 1 is named twice"},
		{IndexReduce{Kind: Max, Axes: []int{1}}, []Spec{f32(2, 0)}, "X is 2×0: an empty slice has no extreme"},
		{IndexReduce{Kind: Max, Top: 7}, x, "top 7 is asked of slices of 6 elements"},
		{IndexReduce{Kind: Max, Top: -1}, x, "top is -1"},
		{IndexReduce{Kind: Max, Top: 1, KeepDims: true}, x, "keeping axes"},
		{IndexReduce{Kind: Max, Where: Where{Condition: NaN}}, x, "a condition applies to first and last only"},
		{IndexReduce{Kind: First, Top: 1}, x, "top K applies to max"},
		{IndexReduce{Kind: First, SkipNaN: true}, x, "skipping NaN applies to max"},
		{first(Where{}), x, "need a condition"},
		{first(Where{Condition: NotFinite + 1}), x, "condition 17 is unknown"},
		{first(Where{Condition: Near, Eps: -1}), x, "eps is -1"},
		{first(Where{Condition: Near, Eps: math.NaN()}), x, "eps is NaN"},
		{first(Where{Condition: Near, Eps: math.Inf(1)}), x, "eps is +Inf"},
		{first(Where{Condition: Equal, Value: 7}), x, "the value is of type int"},
		{IndexReduce{Kind: Max, Among: true}, x, "MASK is missing"},
		{IndexReduce{Kind: Max, Among: true}, []Spec{f32(2), f32(2)}, "MASK is float32, and bool is needed"},
		{IndexReduce{Kind: Max, Among: true}, []Spec{f32(2), dense(tensor.Bool, 3, 2)}, "MASK is 3×2, which does not broadcast to X, [2]"},
		{Func(200).Map(), x, "map: function 200 is unknown"},
		{Select.Map(), []Spec{f32(), f32(), f32()}, "where: COND is float32, and bool is needed"},
		{Select.Map(), []Spec{dense(tensor.Bool), f32(), f64}, "A is float32 but B is float64"},
		{Select.Map(), []Spec{dense(tensor.Bool, 3), f32(), f32(2)}, "COND is [3] but B is [2]"},
		{Multiply.Map(), []Spec{f32(), sparse(1, 1, 1)}, "multiply: B is sparse"},
		{Cast.Map(), x, "the type to convert to is missing"},
		{Map{Func: Cast, To: tensor.Float32}, []Spec{dense(tensor.Complex64)}, "X is complex64, and a cast to float32 would drop"},
		{Map{Func: Abs, To: tensor.Int8}, x, "applies to cast only"},
		{Reduce{}, x, "reduce: reduction 0 is unknown"},
		{Reduce{Func: MaxValue, Axes: []int{1}}, []Spec{f32(2, 0)}, "X is 2×0: an empty slice has no max"},
		{Reduce{Func: MinValue}, []Spec{dense(tensor.Complex64, 2)}, "X is complex64, and a real type is needed"},
		{Softmax{Axis: -1}, []Spec{f32()}, "softmax: X is a scalar, which has no axis -1"},
		{Reshape{Shape: []int{2, 10}}, []Spec{f32(3, 7)}, "X is 3×7, and its 21 elements do not fill the shape 2×10"},
		{Reshape{Shape: []int{4, -1}}, x, "its 6 elements do not fill the shape 4×-1"},
		{Reshape{Shape: []int{-1, -1}}, x, "only one length"},
		{Reshape{Shape: []int{-2, -3}}, x, "negative length"},
		{Reshape{Shape: []int{0, -1}}, []Spec{f32(0)}, "ambiguous"},
		{Permute{Axes: []int{0}}, x, "X is 2×3, so 2 axes must be named, not 1"},
		{Permute{Axes: []int{1, -1}}, x, "axis 1 is named twice"},
		{Slice{}, x, "slice: the step is 0"},
		{Concat{}, nil, "there are 0 operands"},
		{Concat{Axis: 1}, []Spec{f32(2, 3), f32(2, 1), f32(3, 3)}, "operand 1 is 2×3 but operand 3 is 3×3: they may differ only along axis 1"},
		{Take{}, []Spec{f32(2), f32(2)}, "take: INDICES is float32, and int32 or int64 is needed"},
		{Take{Fill: true}, []Spec{f32(2), dense(tensor.Int32), f32(2)}, "FILL is [2], and one element is needed"},
		{IndexAdd{}, []Spec{f32(4, 3), dense(tensor.Int32, 5), f32(5)}, "VALUES is [5], which does not broadcast to the indexed slices, 5×3"},
		{IndexAdd{}, []Spec{f32(4), dense(tensor.Int32, 5), f64}, "X is float32 but VALUES is float64"},

		// Counts that would overflow.
		{product, []Spec{f32(1<<32, 0), f32(0, 1<<32)}, "the result's shape 4294967296×4294967296 has more than"},
		{Add.Map(), []Spec{f32(1<<40, 1), f32(1 << 40)}, "the result's shape"},
		{Add.Map(), []Spec{sparse(1<<40, 1<<40, 1), f32()}, "the result's shape"},
		{Add.Map(), []Spec{sparse(1, 1, 1<<48), sparse(1, 1, 1)}, "each count must be from 0 to 2^48"},
		{IndexReduce{Kind: Max, Int32: true}, []Spec{f32(1<<31 + 1)}, "slices of 2147483649 elements do not fit int32"},
	} {
		_, err := c.op.Results(c.operands)
		wantError(t, Chain{Links: []Link{{Op: c.op}}}.StepError(0, err), c.want)
	}
}

func TestSpecValidate(t *testing.T) {
	for want, s := range map[string]Spec{
		"type is missing":      {},
		"layout is unknown":    {DType: tensor.Bool, Layout: CSR + 1},
		"no count of entries":  {DType: tensor.Bool, Entries: 1},
		"has 2 axes, not 1":    {DType: tensor.Bool, Layout: CSR, Shape: tensor.Shape{1}},
		"negative length":      f32(2, -1),
		"more than":            f32(1<<32, 1<<32, 0),
		"limit is 16":          f32(make([]int, 17)...),
		"with -1 entries":      sparse(1, 1, -1),
		"must be from 0 to 2^": sparse(math.MaxInt, 1, 0),
	} {
		wantError(t, s.Validate(), want)
	}
	for want, s := range map[int]Spec{4: f32(), 0: f32(3, 0), 1 << 50: f32(1 << 48), 8*4 + 12*5: sparse(3, 1<<48, 5)} {
		if err := s.Validate(); err != nil || s.Bytes() != want {
			t.Errorf("%v has %d bytes and the error %v, want %d bytes", s, s.Bytes(), err, want)
		}
	}
}

func TestCost(t *testing.T) {
	if got, want := product.Cost([]Spec{f32(3, 4), f32(4, 5), f32(5)}, []Spec{f32(3, 5)}), (Cost{Flops: 2 * 3 * 4 * 5, Bytes: 4 * (12 + 20 + 5 + 15)}); got != want {
		t.Errorf("the cost is %+v, want %+v", got, want)
	}
	if got := product.Cost([]Spec{f32(1<<24, 1<<24), f32(1<<24, 1<<24)}, nil).Flops; got != 0x1p73 {
		t.Errorf("a huge product costs %v flops, want 2^73", got)
	}
}

func randomSpec(r *rand.Rand) Spec {
	s := Spec{DType: tensor.Float32, Shape: make(tensor.Shape, r.IntN(6)), Layout: Layout(r.IntN(2))}
	for axis := range s.Shape {
		s.Shape[axis] = 1 + r.IntN(3)
	}
	return s
}

// coordinates returns the i-th index of a shape in row-major order.
func coordinates(shape tensor.Shape, i int) []int {
	index := make([]int, len(shape))
	for axis, n := range slices.Backward(shape) {
		index[axis], i = i%n, i/n
	}
	return index
}

// offset returns where an element is stored, broadcasting as NumPy does.
func offset(s Spec, index []int) int {
	walk := slices.All[tensor.Shape]
	if s.Layout == ColumnMajor {
		walk = slices.Backward
	}
	at := 0
	for axis, n := range walk(s.Shape) {
		at = at*n + index[len(index)-len(s.Shape)+axis]%n
	}
	return at
}

// visit returns the i-th offset of a walk.
func visit(dims []Dim, i int) int {
	at := 0
	for _, d := range slices.Backward(dims) {
		at, i = at+i%d.Size*d.Stride, i/d.Size
	}
	return at
}

func TestLoopsVisitEveryElementInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for tried := 0; tried < 2000; {
		operands := []Spec{randomSpec(r), randomSpec(r)}
		shape, ok := broadcast(operands[0].Shape, operands[1].Shape)
		if !ok {
			continue
		}
		tried++
		for which, s := range operands {
			var dims []Dim
			count := 1
			for _, loop := range Loops(shape, operands[0].View(), operands[1].View()) {
				dims, count = append(dims, Dim{loop.Size, loop.Strides[which]}), count*loop.Size
			}
			for i := range shape.Count() {
				if got, want := visit(dims, i), offset(s, coordinates(shape, i)); got != want || count != shape.Count() {
					t.Fatalf("%#v: the loops %v read operand %d's element %d at %d, want %d", operands, dims, which, i, got, want)
				}
			}
		}
	}
	got, want := Loops(tensor.Shape{2, 3, 1, 4, 5}, f32(2, 3, 1, 4, 5).View(), f32(4, 5).View()), []Loop{{6, []int{20, 0}}, {20, []int{1, 1}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the loops are %v, want the fewest, %v", got, want)
	}
}

func TestReductionFindsEverySlice(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		x, o := randomSpec(r), IndexReduce{Kind: Max}
		o.Axes = r.Perm(len(x.Shape))[:r.IntN(len(x.Shape)+1)]
		got := o.Reduction(x)
		if got.Slices*got.Length != x.Shape.Count() {
			t.Fatalf("axes %v of %#v: %+v has the wrong count", o.Axes, x, got)
		}
		for i := range x.Shape.Count() {
			index, slice, within := coordinates(x.Shape, i), 0, 0
			for axis, n := range x.Shape {
				if len(o.Axes) == 0 || slices.Contains(o.Axes, axis) {
					within = within*n + index[axis]
				} else {
					slice = slice*n + index[axis]
				}
			}
			if visit(got.Kept, slice)+visit(got.Reduced, within) != offset(x, index) {
				t.Fatalf("axes %v of %#v: %+v misplaces the element at %v", o.Axes, x, got, index)
			}
		}
	}
	got := IndexReduce{Axes: []int{2, 4}}.Reduction(f32(2, 3, 4, 1, 5))
	if !slices.Equal(got.Kept, []Dim{{6, 20}}) || !slices.Equal(got.Reduced, []Dim{{20, 1}}) {
		t.Errorf("%+v does not merge adjacent axes", got)
	}
}
