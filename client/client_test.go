package client_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector[T tensor.Element](values ...T) *tensor.Dense {
	return must(tensor.New(values, len(values)))
}

func expect[T tensor.Element](t *testing.T, got *tensor.Dense, want ...T) {
	t.Helper()
	if values, err := tensor.Values[T](got); err != nil || !slices.Equal(values, want) {
		t.Errorf("got %v, %v; want %v", values, err, want)
	}
}

func TestViewsInAndOut(t *testing.T) {
	c := linalgtest.New(t)
	const gap = -99
	a := must(tensor.Strided([]float64{1, 2, gap, 3, 4}, tensor.Shape{2, 2}, 3, 1)) // a leading dimension
	x := must(tensor.Strided([]float64{10, gap, 1}, tensor.Shape{2}, -2))           // a negative increment: 1, 10
	var stats client.Stats
	expect(t, must(c.AddMM(t.Context(), a, x, client.WithStats(&stats))), 21.0, 43)
	if stats.BytesSent != 6*8 {
		t.Errorf("%d bytes travelled, want only the viewed elements", stats.BytesSent)
	}
	expect(t, must(c.AddMM(t.Context(), a.Clone().T(), x)), 31.0, 42)

	square := a.Clone()
	expect(t, must(c.AddMM(t.Context(), square.T(), square, client.WithStats(&stats))), 10.0, 14, 14, 20)
	if stats.BytesSent != 4*8 {
		t.Errorf("%d bytes travelled for a matrix and its transpose, want one copy", stats.BytesSent)
	}

	memory := []float64{100, gap, 200}
	y := must(tensor.Strided(memory, tensor.Shape{2}, 2))
	if got := must(c.AddMM(t.Context(), a, x, client.Plus(y), client.Into(y))); got != y || !slices.Equal(memory, []float64{121, gap, 243}) {
		t.Errorf("in place gave %v", memory)
	}
}

func TestLargeResultsAndProgress(t *testing.T) {
	c := linalgtest.New(t)
	values := make([]int32, 600*500)
	for i := range values {
		values[i] = int32(i)
	}
	x := must(tensor.New(values, 600, 500))
	want := must(tensor.Values[int32](x.Clone()))
	for i := range want {
		want[i]++
	}
	for _, dst := range []*tensor.Dense{must(tensor.Zeros(tensor.Int32, 600, 500)), must(tensor.Zeros(tensor.Int32, 500, 600)).T(), x} {
		var done, total int64
		progress := client.WithProgress(func(d, n int64) { done, total = d, n })
		must(c.Add(t.Context(), x, vector[int32](1), client.Into(dst), progress))
		if !slices.Equal(must(tensor.Values[int32](dst)), want) || done != total || total != 2*4*600*500 {
			t.Errorf("strides %v: wrong result, or progress ended at %d of %d", dst.Strides(), done, total)
		}
	}
}

func TestSparseFormatsMixFreely(t *testing.T) {
	c := linalgtest.New(t)
	a := &tensor.COO{Rows: 2, Cols: 3, RowIndices: []int64{1, 0, 1, 1}, ColIndices: []int64{2, 1, 0, 2}, Values: vector(1.0, 2, 3, 4)}
	b := must(tensor.New([]float64{7, 2, 0, 0, 0, 1}, 2, 3))
	for _, other := range []client.Operand{
		must(tensor.ToCOO(b)), must(tensor.ToCSR(b)), must(tensor.ToDIA(b)), must(tensor.ToELL(b)), must(tensor.ToHYB(b)),
		client.Resident(must(tensor.ToELL(b))),
	} {
		got := must(c.SubtractSparse(t.Context(), client.Resident(a), other))
		if !reflect.DeepEqual([][]int64{got.RowOffsets, got.ColIndices}, [][]int64{{0, 1, 3}, {0, 0, 2}}) {
			t.Errorf("%T: offsets %v, columns %v", other, got.RowOffsets, got.ColIndices)
		}
		expect(t, got.Values, -7.0, 3, 4)
	}
	expect(t, must(c.AddSparse(t.Context(), a, a)).Values, 4.0, 6, 10)
	expect(t, must(c.Subtract(t.Context(), b, a)), 7.0, 0, 0, -3, 0, -4)
}

func TestEachConditionHasItsMeaning(t *testing.T) {
	c := linalgtest.New(t)
	x := vector(math.NaN(), math.Inf(-1), -3, -2, 0, 1.75, 2, 3)
	for condition, want := range map[client.Condition][2]int64{
		client.Near: {5, 6}, client.NotNear: {1, 7}, client.Less: {1, 5}, client.Greater: {7, 7},
		client.LessEqual: {1, 6}, client.GreaterEqual: {6, 7}, client.AbsLess: {4, 5}, client.AbsGreater: {1, 7},
		client.Inf: {1, 1}, client.NaN: {0, 0}, client.Equal: {6, 6}, client.NotEqual: {0, 7},
		client.AbsGreaterEqual: {1, 7}, client.AbsLessEqual: {3, 6}, client.Finite: {2, 7}, client.NotFinite: {0, 1},
	} {
		t.Run(string(condition), func(t *testing.T) {
			for i, kind := range []client.Kind{client.First, client.Last} {
				expect(t, must(c.IndexReduce(t.Context(), x, kind, client.Where(condition), client.Against(2), client.Eps(0.5))), want[i])
			}
		})
	}
	huge := vector[uint64](math.MaxUint64-1, math.MaxUint64)
	expect(t, must(c.IndexReduce(t.Context(), huge, client.First, client.Where(client.Equal), client.Against[uint64](math.MaxUint64))), int64(1))
}

func TestValuesDoNotFollowTheIndicesDestination(t *testing.T) {
	var chain client.Chain
	best := chain.IndexReduce(vector[int64](5, 70), client.Max).Into(must(tensor.Zeros(tensor.Int64)))
	results := must(linalgtest.New(t).Run(t.Context(), &chain, best, best.Values()))
	expect[int64](t, results[0].Dense, 1)
	expect[int64](t, results[1].Dense, 70)
}

type foreign struct{ tensor.Tensor }

// The target is never dialled: every one of these fails before anything is sent.
func TestMistakesAreNamedBeforeAnythingIsSent(t *testing.T) {
	c := must(client.New("unix:"+t.TempDir()+"/nobody", client.WithAttempts(1)))
	defer c.Close()
	ctx, x := t.Context(), vector[float32](1, 2)
	sparse := must(tensor.ToCSR(must(x.Reshape(1, 2))))
	broken := &tensor.CSR{Rows: 1, Cols: 2, RowOffsets: []int64{0, 1}, ColIndices: []int64{5}, Values: vector[float32](1)}
	failure := func(_ any, err error) error { return err }
	run := func(build func(*client.Chain) client.Ref) error {
		var chain client.Chain
		return failure(c.Run(ctx, &chain, build(&chain)))
	}
	for text, err := range map[string]error{
		"addmm: A is [2] but B is [3]":              failure(c.AddMM(ctx, x, vector[float32](1, 2, 3))),
		"add: A is float32 but B is float64":        failure(c.Add(ctx, x, vector(1.0))),
		"exp: the option Top does not apply":        failure(c.Exp(ctx, x, client.Top(1))),
		"exp: the option WithValues does not apply": failure(c.Exp(ctx, x, client.WithValues(new(*tensor.Dense)))),
		"exp: an operand is nil":                    failure(c.Exp(ctx, (*tensor.Dense)(nil))),
		"subtract: an operand is nil":               failure(c.Subtract(ctx, x, client.Resident(nil))),
		"must come from Resident":                   failure(c.Exp(ctx, client.Stored{})),
		"is not a tensor of package tensor":         failure(c.Exp(ctx, foreign{x})),
		`the kind "argmax" is not one of`:           failure(c.IndexReduce(ctx, x, "argmax")),
		"top is 0":                                  failure(c.IndexReduce(ctx, x, client.Max, client.Top(0))),
		"needs a condition":                         failure(c.IndexReduce(ctx, x, client.Max, client.Against(1))),
		"the destination is float64 [1]":            failure(c.Exp(ctx, x, client.Into(vector(1.0)))),
		"the destination is nil":                    failure(c.Exp(ctx, x, client.Into(nil))),
		"share memory":                              failure(c.Exp(ctx, x, client.Into(must(tensor.Strided([]float32{0}, tensor.Shape{2}, 0))))),
		"use AddSparse":                             failure(c.Add(ctx, sparse, sparse)),
		"use Add or Subtract":                       failure(c.AddSparse(ctx, sparse, x)),
		"add: B: ":                                  failure(c.AddSparse(ctx, sparse, broken)),
		"the chain is nil":                          failure(c.Run(ctx, nil)),
		"the option Alpha does not apply":           failure(c.Run(ctx, new(client.Chain), client.Alpha(2))),
		"step 2, add: A is [2] but B is [3]":        run(func(h *client.Chain) client.Ref { return h.Exp(h.Add(h.Exp(x), vector[float32](1, 2, 3))) }),
		"the option Into does not apply":            run(func(h *client.Chain) client.Ref { return h.Exp(x, client.Into(x)) }),
		"only index_reduce chooses values":          run(func(h *client.Chain) client.Ref { return h.Exp(x).Values() }),
		"another chain":                             run(func(h *client.Chain) client.Ref { return h.Exp(new(client.Chain).Exp(x)) }),
		"sparse and transposed":                     run(func(h *client.Chain) client.Ref { return h.Add(h.Add(sparse, sparse).T(), sparse) }),
		"strides [1 1]":                             failure(c.Exp(ctx, must(tensor.Zeros(tensor.Float32, 2, 2)), client.Into(must(tensor.Strided(make([]float32, 3), tensor.Shape{2, 2}, 1, 1))))),
		"would overwrite an earlier one": func() error {
			var h client.Chain
			return failure(c.Run(ctx, &h, h.Exp(x).Into(x), h.Exp(x).Into(x)))
		}(),
		"from 1 to 256": run(func(h *client.Chain) (last client.Ref) {
			for range 257 {
				last = h.Exp(x)
			}
			return last
		}),
	} {
		if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an ErrInvalid with %q", err, text)
		}
	}
}

// New does not connect, so none of these targets is contacted.
func TestErrReportsTheStepPastTheLimit(t *testing.T) {
	var chain client.Chain
	last := chain.Exp(must(tensor.Zeros(tensor.Float32)))
	for range 255 {
		last = chain.Exp(last)
	}
	if err := chain.Err(); err != nil {
		t.Fatal(err)
	}
	if chain.Exp(last); !errors.Is(chain.Err(), client.ErrInvalid) {
		t.Errorf("after 257 steps the error is %v", chain.Err())
	}
}

func TestATokenTravelsInClearTextOnlyOnThisHost(t *testing.T) {
	token := client.WithToken("secret")
	for target, local := range map[string]bool{
		"127.0.0.1:1": true, "localhost:1": true, "[::1]:1": true, "unix:/run/linalgd": true, "dns:///localhost:1": true,
		"127.0.0.1:1, 127.0.0.2:1": true, "linalgd.invalid:1": false, "localhost.invalid:1": false,
		"127.0.0.1:1,linalgd.invalid:1": false, "dns://127.0.0.1:53/localhost:1": false,
	} {
		for i, options := range [][]client.Option{{token}, {token, client.WithCleartextToken()}, {token, client.WithTLS(nil)}} {
			c, err := client.New(target, options...)
			if (err == nil) != (local || i > 0) {
				t.Errorf("%s, case %d: %v", target, i, err)
			}
			if err == nil {
				c.Close()
			}
		}
	}
	if _, err := client.New("localhost:1", client.WithToken("secret\n")); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a token with a line end gave %v", err)
	}
}
