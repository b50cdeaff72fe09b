package gemm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// paths records which kinds of plan a test has run.
type paths map[string]bool

func (seen paths) note(e Engine, p *problem, reduce *op.IndexReduce) {
	var pl plan
	pl.choose(e, p.views(), 1, reduce)
	form := fmt.Sprintf("method %d, swapped %t, ", pl.method, pl.swapped)
	seen[form+"deep"] = seen[form+"deep"] || pl.kc < pl.depth
	seen[form+"split"] = seen[form+"split"] || pl.parts > 0
	seen[form+"shared"] = seen[form+"shared"] || pl.workers > 1 && pl.parts == 0
}

func (seen paths) requireAll(t *testing.T) {
	t.Helper()
	if want := 4 * 2 * 3; len(seen) != want {
		t.Errorf("%d kinds of plan were met, want %d", len(seen), want)
	}
	for path, ran := range seen {
		if !ran {
			t.Errorf("no product had the plan: %s", path)
		}
	}
}

func checkProduct(t *testing.T, e Engine, p *problem) {
	t.Helper()
	out := dirty(p.m * p.n * p.dtype.Size())
	if err := e.Multiply(t.Context(), p.AddMM, p.args, out, dirty(e.Workspace(p.views(), nil)), nil); err != nil {
		t.Fatalf("%+v, %v: %v", e, p, err)
	}
	for at, want := range p.want {
		if got := get(p.dtype, out, at); !same(got, want) {
			t.Fatalf("%+v, %v: element (%d, %d) is %v, want %v", e, p, at/p.n, at%p.n, got, want)
		}
	}
}

func TestEveryTileEdge(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for m := 1; m <= 2*mr+1; m++ {
		widest := 33 // two AVX2 tiles and an edge
		if m <= mr+1 {
			widest = 129 // and two of AVX-512
		}
		for n := 1; n <= widest; n++ {
			for _, k := range []int{0, 1, 7, 16, 25, 67} {
				p := drawProblem(rng, m, k, n, rng.IntN(4))
				for _, set := range isa.Supported() {
					checkProduct(t, Engine{Threads: 1, Set: set}, p)
				}
			}
		}
	}
}

func TestProductsOfEveryPlan(t *testing.T) {
	t.Parallel()
	rng, seen := rand.New(rand.NewPCG(2, 1)), paths{}
	for p, threads := range problems(rng, 300) {
		for _, set := range isa.Supported() {
			e := Engine{Threads: threads, Set: set}
			seen.note(e, p, nil)
			checkProduct(t, e, p)
		}
	}
	seen.requireAll(t)
}

func TestProductsWithTheLastBlocksCut(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 1))
	for _, m := range []int{4999, 6001} {
		p := drawProblem(rng, m, 5, 70, 0)
		for _, set := range isa.Supported() {
			e, pl := Engine{Threads: 2, Set: set}, plan{}
			if pl.choose(e, p.views(), 1, nil); pl.tail() == 0 {
				t.Errorf("%v: no block is cut", p)
			}
			checkProduct(t, e, p)
		}
	}
}

func TestFewRowsAgainstALargeY(t *testing.T) {
	t.Parallel()
	shapes := [][3]int{{9, 1030, 521}, {50, 130, 4100}, {7, 530, 2051}, {97, 130, 4100}, {20, 3001, 200}}
	for m := mr + 1; m <= streamRows; m++ {
		shapes = append(shapes, [3]int{m, 27, 2048 + m})
	}
	rng, r := rand.New(rand.NewPCG(7, 1)), op.IndexReduce{Kind: op.Min, Top: 3}
	var streamed, fetched, byTiles bool
	for i, s := range shapes {
		p := drawProblem(rng, s[0], s[1], s[2], 0)
		want := bestOfRows(r, p)
		for _, set := range isa.Supported() {
			e, pl := Engine{Threads: 1 + i%3, Set: set}, plan{}
			pl.choose(e, p.views(), 1, nil)
			streamed, fetched, byTiles = streamed || pl.streams(), fetched || pl.prefetch && pl.method == packed, byTiles || pl.method == tilePacked
			checkProduct(t, e, p)
			checkSearch(t, e, p, r, want)
		}
	}
	if !streamed || !fetched || byTiles != (isa.Best() >= isa.AVX2) {
		t.Errorf("with %v, Y was streamed: %t, prefetched for packing: %t, and packed by tiles: %t", isa.Best(), streamed, fetched, byTiles)
	}
}

func TestPackingByTilesChangesNoBit(t *testing.T) {
	for _, set := range isa.Supported()[1:] {
		checkPacking(t, set, Engine{Set: set}.kernels(tensor.Float32).(*kernels[float32]))
		checkPacking(t, set, Engine{Set: set}.kernels(tensor.Float64).(*kernels[float64]))
	}
}

func checkPacking[T float](t *testing.T, set isa.Set, k *kernels[T]) {
	const stride = 203
	rng := rand.New(rand.NewPCG(9, 1))
	draw := func(rows int) rowMajor[T] {
		m := rowMajor[T]{make([]T, rows*stride), stride}
		for i := range m.data {
			m.data[i] = T(rng.NormFloat64())
		}
		return m
	}
	for rows := 1; rows <= 5*mr; rows++ {
		for _, depth := range []int{4, 7, 32} {
			b := block[T]{
				rows: rows, cols: 1 + rng.IntN(stride), depth: depth, out: draw(rows + 1), x: draw(rows), y: draw(depth),
				panel: lineBytes / sizeOf[T](), flags: accumulate, next: draw(depth), nextRows: rng.IntN(depth + 1),
			}
			want := b
			want.out.data = slices.Clone(b.out.data)
			k.multiply(&want)
			if k.multiplyPacking(&b, make([]T, depth*tiles[set].bytes()/sizeOf[T]())); !slices.Equal(b.out.data, want.out.data) {
				t.Errorf("%v, %T: %d×%d×%d differs from multiply", set, T(0), rows, depth, b.cols)
			}
		}
	}
}

// Duplicate candidates must tie, whether they fall in a whole tile or at an edge.
func TestEqualColumnsGiveEqualBits(t *testing.T) {
	const k, n = 100, 2051
	rng := rand.New(rand.NewPCG(8, 1))
	for _, m := range []int{1, 5, 16, 40} {
		a, b := make([]float32, m*k), make([]float32, 0, k*n)
		for i := range a {
			a[i] = rng.Float32()
		}
		for range k {
			b = append(b, slices.Repeat([]float32{rng.Float32()}, n)...)
		}
		views := []op.View{matrix(tensor.Float32, m, k, op.RowMajor), matrix(tensor.Float32, k, n, op.RowMajor)}
		args := []op.Operand{{View: views[0], Data: raw.Bytes(a)}, {View: views[1], Data: raw.Bytes(b)}}
		for _, set := range isa.Supported() {
			e, out := Engine{Threads: 1, Set: set}, dirty(4*m*n)
			if err := e.Multiply(t.Context(), op.AddMM{Alpha: 1}, args, out, dirty(e.Workspace(views, nil)), nil); err != nil {
				t.Fatal(err)
			}
			for row := range slices.Chunk(raw.As[float32](out), n) {
				if low, high := slices.Min(row), slices.Max(row); low != high {
					t.Fatalf("%s, %d rows: equal columns give %v to %v", set, m, low, high)
				}
			}
		}
	}
}

// best returns the indices that a reduction chooses from a row, by sorting it.
func best(r op.IndexReduce, row []float64, shown func(int) bool) []int {
	score := func(i int) float64 {
		v := row[i]
		if r.Kind == op.AbsMax || r.Kind == op.AbsMin {
			v = math.Abs(v)
		}
		if r.Kind == op.Max || r.Kind == op.AbsMax {
			v = -v
		}
		return v
	}
	var chosen []int
	for i, v := range row {
		if (!r.SkipNaN || !math.IsNaN(v)) && shown(i) {
			chosen = append(chosen, i)
		}
	}
	slices.SortFunc(chosen, func(a, b int) int { return cmp.Or(cmp.Compare(score(a), score(b)), a-b) }) // NaN is least
	for len(chosen) < max(1, r.Top) {
		chosen = append(chosen, -1)
	}
	return chosen[:max(1, r.Top)]
}

func bestOfRows(r op.IndexReduce, p *problem) (chosen [][]int) {
	mask := topk.MaskOf(r, p.args)
	for row := range slices.Chunk(p.want, p.n) {
		chosen = append(chosen, best(r, row, func(j int) bool { return !mask.Hides(len(chosen), j) }))
	}
	return chosen
}

func checkSearch(t *testing.T, e Engine, p *problem, r op.IndexReduce, want [][]int) {
	t.Helper()
	top := max(1, r.Top)
	indices, values := dirty(p.m*top*r.IndexType().Size()), dirty(p.m*top*p.dtype.Size())
	out := topk.NewResults(r, []op.Value{{Data: indices}, {Spec: op.Spec{DType: p.dtype}, Data: values}})
	err := e.Search(t.Context(), op.Search{Product: p.AddMM, Reduce: r}, p.args, 0, out, dirty(e.Workspace(p.views(), &r)))
	if err != nil {
		t.Fatalf("%+v, %v, %+v: %v", e, p, r, err)
	}
	for at := range p.m * top {
		var got int
		if r.Int32 {
			got = int(raw.As[int32](indices)[at])
		} else {
			got = int(raw.As[int64](indices)[at])
		}
		index, value := want[at/top][at%top], math.NaN()
		if index >= 0 && r.Values {
			value = p.want[at/top*p.n+index]
		}
		if got != index || !same(get(p.dtype, values, at), value) {
			t.Fatalf("%+v, %v, %+v: row %d, rank %d is %v at %d, want %v at %d",
				e, p, r, at/top, at%top, get(p.dtype, values, at), got, value, index)
		}
	}
}

func TestSearchesOfEveryPlan(t *testing.T) {
	t.Parallel()
	rng, seen := rand.New(rand.NewPCG(4, 1)), paths{}
	for p, threads := range problems(rng, 200) {
		r := op.IndexReduce{
			Kind: op.Max + op.Kind(rng.IntN(4)), Top: min(p.n, []int{0, 0, 1, 3, 10, 40, 700, p.n}[rng.IntN(8)]),
			SkipNaN: rng.IntN(2) == 0, Int32: rng.IntN(2) == 0, Values: rng.IntN(2) == 0,
		}
		want := bestOfRows(r, p)
		for _, set := range isa.Supported() {
			e := Engine{Threads: threads, Set: set}
			seen.note(e, p, &r)
			checkSearch(t, e, p, r, want)
		}
	}
	seen.requireAll(t)
}

func matrix(dtype tensor.DType, rows, cols int, layout op.Layout) op.View {
	return op.Spec{DType: dtype, Shape: tensor.Shape{rows, cols}, Layout: layout}.View()
}

func TestWorkspaceStaysSmall(t *testing.T) {
	for _, c := range []struct {
		m, k, n, top, limit int
		b                   op.Layout
	}{
		{m: 16, k: 16, n: 16, limit: 0},
		{m: 1, k: 4096, n: 4096, b: op.ColumnMajor, limit: 0},
		{m: 20_000, k: 20_000, n: 20_000, limit: 1 << 20},
		{m: 200_000, k: 16, n: 4096, b: op.ColumnMajor, top: 1, limit: 1 << 20},
		{m: 1024, k: 1536, n: 10_000_000, b: op.ColumnMajor, top: 10, limit: 2 << 20},
		{m: 1024, k: 256, n: 200_000, b: op.ColumnMajor, top: 10_000, limit: 8 << 20},
	} {
		var reduce *op.IndexReduce
		if c.top > 0 {
			reduce = &op.IndexReduce{Kind: op.Max, Top: c.top}
		}
		args := []op.View{matrix(tensor.Float32, c.m, c.k, op.RowMajor), matrix(tensor.Float32, c.k, c.n, c.b)}
		for _, set := range everySet {
			if got := (Engine{Threads: 2, Set: set}).Workspace(args, reduce); got > c.limit {
				t.Errorf("%s: %+v needs %d bytes", set, c, got)
			}
		}
	}
}

func TestTopOneWhereNoScoreExceedsMinusInfinity(t *testing.T) {
	const m, n = 70, 60
	inf, nan := math.Inf(1), math.NaN()
	p := &problem{AddMM: op.AddMM{Alpha: 1, Beta: 1}, dtype: tensor.Float32, m: m, k: 1, n: n}
	rng, c := rand.New(rand.NewPCG(5, 1)), make([]float32, m*n)
	for at := range c {
		// Rows are of one or two values, with any other only near the end.
		values := [][]float64{{-inf}, {inf}, {nan}, {nan, -inf}, {nan, inf}}[at/n%5]
		if at%n > 50 && at/n%2 == 0 {
			values = []float64{nan, 1, -inf, inf}
		}
		p.want = append(p.want, values[rng.IntN(len(values))])
		c[at] = float32(p.want[at])
	}
	for _, s := range []op.View{matrix(p.dtype, m, 1, op.RowMajor), matrix(p.dtype, 1, n, op.RowMajor)} {
		p.args = append(p.args, op.Operand{View: s, Data: raw.Make(s.Bytes())})
	}
	p.args = append(p.args, op.Operand{View: matrix(p.dtype, m, n, op.RowMajor), Data: raw.Bytes(c)})
	for _, kind := range []op.Kind{op.Max, op.Min, op.AbsMin} {
		for _, skip := range []bool{false, true} {
			r := op.IndexReduce{Kind: kind, SkipNaN: skip, Values: true}
			for _, set := range isa.Supported() {
				checkSearch(t, Engine{Threads: 1, Set: set}, p, r, bestOfRows(r, p))
			}
		}
	}
}

func TestSmallCallsAllocateNothing(t *testing.T) {
	p, e := drawProblem(rand.New(rand.NewPCG(6, 1)), 9, 9, 9, 1), Engine{Threads: 4, Set: isa.Best()}
	for i, arg := range p.args {
		p.args[i].View = matrix(p.dtype, arg.Shape[0], arg.Shape[1], op.Layout(i%2)) // a view with gaps allocates its strides
	}
	out, work, ctx := dirty(81*8), dirty(e.Workspace(p.views(), nil)), t.Context()
	// The least of several runs, as the race detector makes a pool drop things.
	least := math.Inf(1)
	for range 20 {
		least = min(least, testing.AllocsPerRun(1, func() {
			if err := e.Multiply(ctx, p.AddMM, p.args, out, work, nil); err != nil {
				t.Fatal(err)
			}
		}))
	}
	if least > 0 {
		t.Errorf("a product allocates %v times", least)
	}
}

// expiring is a context that is cancelled once it has been asked some times.
type expiring struct {
	context.Context
	left atomic.Int64
}

func (c *expiring) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellationStopsInsideABlock(t *testing.T) {
	const m, k, n = 1500, 500, 100
	a, b := matrix(tensor.Float32, m, k, op.RowMajor), matrix(tensor.Float32, k, n, op.RowMajor)
	args := []op.Operand{{View: a, Data: raw.Make(a.Bytes())}, {View: b, Data: raw.Make(b.Bytes())}}
	e, out := Engine{Threads: 1, Set: isa.Best()}, dirty(4*m*n)
	ctx := &expiring{Context: t.Context()}
	ctx.left.Store(2)
	err := e.Multiply(ctx, op.AddMM{Alpha: 1}, args, out, dirty(e.Workspace([]op.View{a, b}, nil)), nil)
	reached := slices.IndexFunc(raw.As[float32](out), func(v float32) bool { return v != 0 }) / n
	if !errors.Is(err, context.Canceled) || reached == 0 || reached > m/4 {
		t.Errorf("stopped at row %d of %d with %v, want an early row and the cancellation", reached, m, err)
	}
}
