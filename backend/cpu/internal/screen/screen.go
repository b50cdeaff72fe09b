// Package screen speeds up exact top-K searches of a matrix with an 8-bit copy of it.
// The copy only rules rows out. The rows that it cannot rule out are scored from the
// matrix itself, as package gemm would score them.
//
// With μ the mean row, write a row as x = μ + x̂ + e and a query as q = q̂ + f, where
// x̂ and q̂ are int8 vectors times a scale. Then
//
//	q·x ≤ q·μ + q̂·x̂ + ‖q‖·‖e‖ + ‖f‖·‖x̂‖,
//
// and a row whose bound is below the K-th best score so far is not in the answer. The
// copy keeps ‖e‖ and ‖x̂‖ as float32 columns beside the codes, and likewise the few
// columns of the matrix that are much larger than the rest. The bound is widened by
// the most that floating-point rounding can add to a score.
package screen

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// Counts says how many rows a search screened and how many it rescored. A row counts
// once for each query.
type Counts struct{ Screened, Rescored int }

// Covers reports whether b, a view of the tensor that was copied, is the copied matrix.
func (c *Copy) Covers(b op.View) bool { return c.matrix.Equal(b) }

// search is one call of [Copy.Search].
type search struct {
	*Copy
	plan
	ctx    context.Context
	engine gemm.Engine
	op     op.Search
	args   []op.Operand
	out    topk.Results
	mask   topk.Mask
	order  topk.Order
	// alpha and beta are rounded as the product rounds them, and negated if the least
	// score is the best.
	alpha, beta float64

	queryWords int // of one query's codes
	rowStride  int // of B

	codes   []int32
	weights []float32
	entries []topk.Entry
	plain   topk.Results // of the plain search
	shared  []byte       // the workers' hits, and then the plain search's workspace
	states  []worker

	// The round under way.
	first     int
	queries   []query
	costs     costs
	nextRun   atomic.Int64
	wasted    atomic.Int64 // nanoseconds spent on rows that a useful bound would have ruled out
	abandoned atomic.Bool  // the plain search will start again from the first row
}

// query is the best rows found for one query. All workers share it.
type query struct {
	offset    float64       // see [Copy.encodeQuery]
	threshold atomic.Uint32 // the bits of a float32, which only rises
	mutex     sync.Mutex
	selector  topk.Selector
}

// Search is [gemm.Engine.Search] for arguments that [Suits] accepts, whose B the copy
// covers. Where too many rows survive, it leaves the remaining rows to e.
func (c *Copy) Search(ctx context.Context, e gemm.Engine, o op.Search, args []op.Operand, out topk.Results, work []byte) (Counts, error) {
	s := c.newSearch(ctx, e, o, args, work)
	s.out = out
	queries := args[0].Shape[0]
	// The plain search gathers the rows that a mask shows, which about doubles their cost.
	if all := newCosts(e.Set, c.matrix, s.round); 2*s.mask.Density(queries, c.rows)*all.plain < all.screen {
		return Counts{}, e.Search(ctx, o, args, 0, out, work)
	}
	var counts Counts
	for s.first = 0; s.first < queries; s.first += s.round {
		s.queries = s.queries[:min(s.round, queries-s.first)]
		if err := s.searchRound(); err != nil {
			return counts, err
		}
		for q := range s.queries {
			out.Write(s.first+q, 0, s.top, s.queries[q].selector.Sorted())
		}
		counts.Screened += s.claimed() * len(s.queries)
	}
	for i := range s.states {
		counts.Rescored += s.states[i].rescored
	}
	return counts, ctx.Err()
}

func (c *Copy) newSearch(ctx context.Context, e gemm.Engine, o op.Search, args []op.Operand, work []byte) *search {
	views := make([]op.View, len(args))
	for i, arg := range args {
		views[i] = arg.View
	}
	s := &search{
		Copy: c, plan: newPlan(e, o, views), ctx: ctx, engine: e, op: o, args: args, mask: topk.MaskOf(o.Reduce, args),
		order: topk.Order{Kind: o.Reduce.Kind, SkipNaN: o.Reduce.SkipNaN}, alpha: o.Product.Alpha, beta: o.Product.Beta,
	}
	s.rowStride, s.queryWords = c.matrix.Strides()[1], c.kernel.queryWords(c.steps)
	if c.matrix.DType != tensor.Float64 {
		s.alpha, s.beta = float64(float32(s.alpha)), float64(float32(s.beta))
	}
	s.alpha, s.beta = s.order.Score(s.alpha), s.order.Score(s.beta)

	take := func(n int) (taken []byte) {
		taken, work = work[:n], work[n:]
		return taken
	}
	sizes := s.buffers(c.width)
	s.codes, s.weights = raw.As[int32](take(sizes.codes)), raw.As[float32](take(sizes.weights))
	s.entries = raw.As[topk.Entry](take(sizes.entries))
	s.plain = topk.Results{Top: s.top, Int64s: raw.As[int64](take(sizes.indices))}
	s.plain.Values = op.Value{Spec: op.Spec{DType: tensor.Float64}, Data: take(sizes.values)}
	s.shared, s.queries, s.states = work, make([]query, s.round), make([]worker, s.workers)
	for i := range s.states {
		s.states[i].start(s, raw.As[hit](take(sizes.hits/s.workers)))
	}
	return s
}

// searchRound fills the selectors of the round's queries.
func (s *search) searchRound() error {
	s.costs = newCosts(s.engine.Set, s.matrix, len(s.queries))
	s.nextRun.Store(0)
	s.wasted.Store(0)
	s.abandoned.Store(false)
	if err := s.eachQuery((*worker).beginQuery); err != nil {
		return err
	}
	if err := parallel.For(s.ctx, s.workers, s.workers, func(_, i int) { s.states[i].scan() }); err != nil {
		return err
	}
	screened := s.claimed()
	if s.abandoned.Load() {
		screened = 0
	}
	if err := s.eachQuery((*worker).endQuery); err != nil || screened == s.rows {
		return err
	}
	return s.searchPlainly(screened)
}

func (s *search) claimed() int { return min(int(s.nextRun.Load())*s.run, s.rows) }

// overBudget reports whether the remaining rows should be searched plainly. A search may
// waste half of what screening has saved it so far, and a little more.
func (s *search) overBudget() bool {
	const allowance = 0.04
	return float64(s.wasted.Load()) > allowance*s.costs.plain*float64(s.rows)+(s.costs.plain-s.costs.screen)*float64(s.claimed())/2
}

// waste counts time spent in vain. If the budget runs out within the first rows, searching
// those again costs less than rescoring the hits among them.
func (s *search) waste(nanos float64) {
	if s.wasted.Add(int64(nanos)); s.overBudget() && s.claimed() <= s.rows/20 {
		s.abandoned.Store(true)
	}
}

// eachQuery runs body for each query of the round. A few are not worth a second thread.
func (s *search) eachQuery(body func(w *worker, q int)) error {
	const queriesPerWorker = 8
	workers := max(1, min(s.workers, len(s.queries)*max(1, s.top/10)/queriesPerWorker))
	return parallel.For(s.ctx, workers, len(s.queries), func(worker, q int) { body(&s.states[worker], q) })
}

// searchPlainly adds the best of the rows from the given one on. It scores those again,
// so that equal rows have equal scores wherever they lie.
func (s *search) searchPlainly(from int) error {
	args := slices.Clone(s.args)
	for i := range args {
		args[i].View = queriesOf(args[i].View, i, s.first, len(s.queries))
	}
	if err := s.engine.Search(s.ctx, s.op, args, from, s.plain, s.shared); err != nil {
		return err
	}
	return s.eachQuery(func(w *worker, q int) {
		for at := q * s.top; at < (q+1)*s.top; at++ {
			if row := int(s.plain.Int64s[at]); row >= from {
				s.order.Offer(&s.queries[q].selector, gemm.Rescore(w.scorer, s.first+q, row, raw.As[float64](s.plain.Values.Data)[at]), row)
			}
		}
	})
}

// tileOf returns the codes and the weights that start with query q's.
func (s *search) tileOf(q int) ([]int32, []float32) {
	first := q / tileQueries * tileQueries
	return s.codes[first*s.queryWords+q-first:], s.weights[first*s.columns+q-first:]
}

func (q *query) loadThreshold() float32 { return math.Float32frombits(q.threshold.Load()) }
