package screen

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// trial is one search, and the memory for it.
type trial struct {
	gemm.Engine
	op   op.Search
	args []op.Operand
	out  topk.Results
	work []byte
}

func newTrial(threads int, o op.Search, args ...op.Operand) *trial {
	s := &trial{Engine: gemm.Engine{Threads: threads, Set: isa.Best()}, op: o, args: args}
	var views []op.View
	for _, arg := range args {
		views = append(views, arg.View)
	}
	n := args[0].Shape[0] * o.Reduce.Top
	s.work = dirty(Workspace(s.Engine, o, views))
	s.out = topk.Results{Top: o.Reduce.Top, Int64s: make([]int64, n), Values: op.Value{Spec: op.Spec{DType: tensor.Float64}, Data: dirty(8 * n)}}
	return s
}

func (s *trial) run(ctx context.Context, c *Copy) (Counts, error) {
	return c.Search(ctx, s.Engine, s.op, s.args, s.out, s.work)
}

// check compares the results with those of scoring every row. Where the plain search took
// part, a row may stand for one whose score differs only by rounding.
func (s *trial) check(exact bool) error {
	scorer, mask, top := s.NewScorer(s.op.Product, s.args), topk.MaskOf(s.op.Reduce, s.args), s.out.Top
	order := topk.Order{Kind: s.op.Reduce.Kind, SkipNaN: s.op.Reduce.SkipNaN}
	for q := range s.args[0].Shape[0] {
		var all topk.Selector
		all.Reset(context.Background(), make([]topk.Entry, 2*top), top)
		for row := range s.args[1].Shape[1] {
			if !mask.Hides(q, row) {
				order.Offer(&all, scorer.Score(q, row), row)
			}
		}
		for rank, best := 0, all.Sorted(); rank < top; rank++ {
			got, value, want, score := int(s.out.Int64s[q*top+rank]), raw.As[float64](s.out.Values.Data)[q*top+rank], -1, math.NaN()
			if rank < len(best) {
				score, want = topk.Decode(best[rank])
			}
			near := !exact && got >= 0 && !mask.Hides(q, got) && math.Abs(value-score) <= 0.01*math.Abs(score)
			if !near && (got != want || value != score && !(math.IsNaN(value) && math.IsNaN(score))) {
				return fmt.Errorf("query %d, rank %d is row %d with %v, want row %d with %v", q, rank, got, value, want, score)
			}
		}
	}
	return nil
}

func drawMask(rng *rand.Rand, queries, rows int, density float64) op.Operand {
	mask := op.Value{Spec: op.Spec{DType: tensor.Bool, Shape: []int{queries, rows}}, Data: make([]byte, queries*rows)}
	for i := range mask.Data {
		mask.Data[i] = byte(is(rng.Float64() < density))
	}
	return mask.Operand()
}

func TestSearchesMatchScoringEveryRow(t *testing.T) {
	t.Parallel()
	rng, kinds, all := rand.New(rand.NewPCG(4, 1)), slices.Sorted(maps.Keys(hostile)), kernels(isa.Best())
	var whole, partial int
	for i := range 4 * len(kinds) {
		k, kind, dtype := all[len(all)-1-i%4%len(all)], kinds[i/4], dtypes[i%3*rng.IntN(4)%4]
		n, width, queries := 3000+rng.IntN(9000), minWidth+rng.IntN(40), []int{1, 2, 7, 20}[rng.IntN(4)]
		rows := draw(rng, kind, dtype, n, width)
		o := op.Search{
			Product: op.AddMM{Alpha: []float64{1, -2, 0.3}[rng.IntN(3)], Beta: []float64{0, 0, 1, -0.7}[rng.IntN(4)]},
			Reduce:  op.IndexReduce{Kind: op.Max + op.Kind(rng.IntN(2)), Top: []int{1, 5, 40}[rng.IntN(3)], SkipNaN: rng.IntN(2) == 0, Among: rng.IntN(3) == 0},
		}
		args := []op.Operand{draw(rng, kind, dtype, queries, width), transposed(rows)}
		if queries > 1 && rng.IntN(3) == 0 {
			args[0] = transposed(draw(rng, "plain", dtype, width, queries))
		}
		if o.Product.Beta != 0 {
			args = append(args, vectors(dtype, 1, n, func(_, j int) float64 { return rng.NormFloat64() + math.Log(is(j%500 != 7)) }))
		}
		if o.Reduce.Among {
			args = append(args, drawMask(rng, []int{1, queries}[rng.IntN(2)], n, []float64{0.001, 0.4, 0.9}[rng.IntN(3)]))
		}
		s := newTrial(1+rng.IntN(3), o, args...)
		counts, err := s.run(t.Context(), build(t, k, rows))
		// The plain search adds in another order, and so overflows on other huge rows.
		if exact := counts.Screened == n*queries; err == nil && (exact || kind != "huge") {
			err = s.check(exact)
		}
		if err != nil {
			t.Errorf("%s, %s, %d queries of %v, %+v, %+v: %v", k.name, kind, queries, dtype, o, counts, err)
		}
		whole, partial = whole+int(is(counts.Screened == n*queries)), partial+int(is(counts.Screened%(n*queries) > 0))
	}
	if whole < 5 || partial < 5 {
		t.Errorf("%d searches were screened wholly and %d in part, want several of each", whole, partial)
	}
}

func topTen() op.Search {
	return op.Search{Product: op.AddMM{Alpha: 1}, Reduce: op.IndexReduce{Kind: op.Max, Top: 10}}
}

func TestFewRowsAreRescoredAndHostileDataIsLeftEarly(t *testing.T) {
	t.Parallel()
	const n, width, queries = 50_000, 32, maxRound + 7
	rng, all := rand.New(rand.NewPCG(5, 1)), kernels(isa.Best())
	for _, kind := range []string{"plain", "near-duplicates"} {
		rows, m := draw(rng, kind, tensor.Float32, n, width), queries
		if len(all) == 1 {
			m = 3 // the portable kernel is slow
		}
		s := newTrial(2, topTen(), draw(rng, kind, tensor.Float32, m, width), transposed(rows))
		counts, err := s.run(t.Context(), build(t, all[len(all)-1], rows))
		if err := errors.Join(err, s.check(kind == "plain")); err != nil {
			t.Fatalf("%s: %v", kind, err)
		}
		if kind == "plain" && counts.Screened != m*n || kind != "plain" && counts.Screened > m*n/10 || counts.Rescored > m*n/20 {
			t.Errorf("%s: %+v of %d", kind, counts, m*n)
		}
	}
}

func TestOneQueryTakesRunsOfChunks(t *testing.T) {
	t.Parallel()
	const n = 76_001
	rng, all := rand.New(rand.NewPCG(8, 1)), kernels(isa.Best())
	query := draw(rng, "plain", tensor.Float32, 1, minWidth)
	q := rowOf(query, 0)
	// From row `from` on, every row ties with the best.
	for _, from := range []int{n, n / 2} {
		rows := vectors(tensor.Float32, n, minWidth, func(i, j int) float64 {
			return rng.NormFloat64()*is(i < from) + math.Copysign(3, q[j])*is(i >= from)
		})
		s, c := newTrial(2, topTen(), query, transposed(rows)), build(t, all[len(all)-1], rows)
		if p := newPlan(s.Engine, s.op, []op.View{query.View, c.matrix}); p.run == p.chunk {
			t.Fatalf("%+v has runs of one chunk", p)
		}
		counts, err := s.run(t.Context(), c)
		if err := errors.Join(err, s.check(from == n)); err != nil || counts.Screened < from || (counts.Screened == n) != (from == n) {
			t.Errorf("with ties from row %d: %+v, %v", from, counts, err)
		}
	}
}

func TestCancellation(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 1))
	rows := draw(rng, "plain", tensor.Float32, 500, minWidth)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c := build(t, portable, rows)
	_, err := newTrial(1, topTen(), draw(rng, "plain", tensor.Float32, 1, minWidth), transposed(rows)).run(ctx, c)
	if filled := c.Fill(ctx, transposed(rows), c.panels); !errors.Is(err, context.Canceled) || !errors.Is(filled, context.Canceled) {
		t.Errorf("a search gave %v and a copy %v, want the cancellation", err, filled)
	}
}

// BenchmarkSearch times each search with the copy and without it.
func BenchmarkSearch(b *testing.B) {
	for _, c := range []struct {
		kind          string
		dtype         tensor.DType
		n, width, top int
	}{
		{"plain", tensor.Float32, 200_000, 256, 10}, {"plain", tensor.Float32, 200_000, 256, 100}, {"plain", tensor.Float16, 200_000, 256, 10},
		{"plain", tensor.Float32, 800_000, 64, 10}, {"plain", tensor.Float32, 66_000, 768, 10}, {"plain", tensor.Float32, 100_000, 1536, 10},
		{"plain", tensor.Float32, 2_000_000, 256, 10}, {"plain", tensor.Float32, 8000, 256, 10},
		{"outlying columns", tensor.Float32, 200_000, 256, 10}, {"near-duplicates", tensor.Float32, 200_000, 256, 10},
		{"rising", tensor.Float32, 200_000, 256, 10},
	} {
		b.Run(fmt.Sprintf("%s-%v-%dx%d-top%d", c.kind, c.dtype, c.n, c.width, c.top), func(b *testing.B) {
			rng, all, o := rand.New(rand.NewPCG(7, 1)), kernels(isa.Best()), topTen()
			rows := draw(rng, c.kind, c.dtype, c.n, c.width)
			copied := build(b, all[len(all)-1], rows)
			o.Reduce.Top = c.top
			for _, m := range []int{1, 64, 256} {
				s := newTrial(runtime.GOMAXPROCS(0), o, draw(rng, c.kind, c.dtype, m, c.width), transposed(rows))
				b.Run(fmt.Sprint(m, "-screen"), func(b *testing.B) {
					var counts Counts
					for b.Loop() {
						counts, _ = s.run(b.Context(), copied)
					}
					b.ReportMetric(float64(counts.Rescored)/float64(m), "rescored/query")
					b.ReportMetric(float64(counts.Screened)/float64(m*c.n), "screened")
				})
				b.Run(fmt.Sprint(m, "-plain"), func(b *testing.B) {
					for b.Loop() {
						_ = s.Search(b.Context(), o, s.args, 0, s.out, s.work)
					}
				})
			}
		})
	}
}
