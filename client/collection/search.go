package collection

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// Hit is a row that a search found.
type Hit struct {
	ID    int64
	Score float32 // by the collection's [Metric]
}

// Search returns, for each row of queries, the k best rows that pass every filter, best
// first. If fewer pass, it returns fewer. Queries are rounded to float32, and a vector is
// one query. k is at most 16,384, filters at most 32, and hits at most 2^26 in all.
// With [L2] or 16-bit vectors, a query fails with [client.ErrTooLarge] if the replicas'
// rounding leaves over 2^20 rows in doubt.
//
// Replicas that lack a segment are sent it first, so the first search takes longer. The
// server stacks concurrent searches into one, so there is no need to batch them by hand.
func (c *Collection) Search(ctx context.Context, queries *tensor.Dense, k int, filters ...Filter) ([][]Hit, error) {
	state, err := c.acquire()
	if err != nil {
		return nil, err
	}
	defer state.users.Done()
	n, err := state.space.countRows("queries", queries)
	switch {
	case err != nil:
		return nil, err
	case c.client == nil:
		return nil, invalidf("the collection was opened with no client, so it cannot search")
	case k < 1 || k > maxTop:
		return nil, invalidf("k is %d, and must be from 1 to %d", k, maxTop)
	case n > maxHits/max(min(k, state.live()), 1):
		return nil, invalidf("%d queries with k = %d pass the limit of %d hits", n, k, maxHits)
	}
	s := &search{Collection: c, state: state, k: k, hits: make([][]Hit, n), meter: c.newMeter(0)}
	var possible bool
	if s.tests, possible, err = state.space.compileFilters(filters); err != nil {
		return nil, err
	}
	if err := s.setQueries(queries); err != nil {
		return nil, err
	}
	if possible && len(state.segments) > 0 {
		err = s.run(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.hits, nil
}

// search is one call of [Collection.Search].
type search struct {
	*Collection
	state   *snapshot
	k       int
	tests   []test
	queries []float32
	hits    [][]Hit
	meter   *meter

	// longest bounds the length of the matrix's rows, for the metrics with no bias. alpha
	// scales a 16-bit product to under 1, so that it cannot overflow.
	longest, alpha float64
}

func (s *search) setQueries(queries *tensor.Dense) (err error) {
	if queries, err = tensor.Convert(queries, tensor.Float32); err != nil {
		return invalidf("the queries: %w", err)
	}
	s.queries = raw.As[float32](queries.Bytes())
	for i := range s.hits {
		if fault := lengthFault(s.query(i)); fault != "" {
			return invalidf("query %d %s", i, fault)
		}
	}
	s.longest, s.alpha = 1, 1
	if s.state.Metric == Dot && s.rescores() {
		s.longest = 0x1p-60
		for _, seg := range s.state.segments {
			s.longest = max(s.longest, seg.MaxLength)
		}
		_, exponent := math.Frexp(s.longest)
		s.alpha = math.Ldexp(1, -exponent)
	}
	return nil
}

func (s *search) query(i int) []float32 { return s.queries[i*s.state.Width:][:s.state.Width] }

// rescores reports whether the replicas' scores only nominate rows, which are then read and
// scored here. A 16-bit product is too coarse to rank by, and a distance found from a
// product loses its digits when it is small.
func (s *search) rescores() bool {
	return s.state.Metric == L2 || s.state.space.DType != tensor.Float32
}

const (
	// maxNominees bounds the rows that a call returns for one query.
	maxNominees = 1 << 20
	// roundNominees and roundElements bound the results and the queries of one round of calls.
	roundNominees = 1 << 19
	roundElements = 1 << 20
)

// run asks the replicas for their best rows, and again for more of them for each query
// whose answer could still change.
func (s *search) run(ctx context.Context) error {
	pending := make([]int, len(s.hits))
	for i := range pending {
		pending[i] = i
	}
	top := s.k
	if s.rescores() {
		top += 4 + s.k/8
		if s.state.space.matrixType() == tensor.BFloat16 {
			top *= 2
		}
	}
	for ; len(pending) > 0; top = min(8*top, maxNominees) {
		var unsure []int
		for round := range slices.Chunk(pending, min(max(roundNominees/top, 1), roundElements/s.state.Width)) {
			probes, queries := s.probes(round)
			lists, err := s.scan(ctx, queries, top)
			if err != nil {
				return err
			}
			for i, query := range round {
				nominees, bar := merge(lists, i)
				sure := true
				if s.rescores() {
					s.hits[query], sure, err = s.rescore(probes[i], nominees, bar)
				} else {
					s.hits[query], err = s.identify(nominees)
				}
				if err = cmp.Or(err, ctx.Err()); err != nil {
					return err
				}
				if !sure && top == maxNominees {
					return fmt.Errorf("%w: for query %d, more than %d rows score too nearly alike to be ranked exactly", client.ErrTooLarge, query, maxNominees)
				} else if !sure {
					unsure = append(unsure, query)
				}
			}
		}
		pending = unsure
	}
	return nil
}

// nominee is a row that a replica chose, and the score that it gave.
type nominee struct {
	segment *segment
	row     int
	score   float32
}

// merge returns one query's nominees, best first, and a score that no other row exceeds.
func merge(lists []*shortlist, query int) (nominees []nominee, bar float64) {
	bar = math.Inf(-1)
	for _, l := range lists {
		var complete bool
		if nominees, complete = l.appendTo(nominees, query); !complete {
			bar = max(bar, float64(nominees[len(nominees)-1].score))
		}
	}
	if len(lists) > 1 {
		slices.SortStableFunc(nominees, func(a, b nominee) int { return cmp.Compare(b.score, a.score) })
	}
	return nominees, bar
}

// identify gives the best nominees their ids.
func (s *search) identify(nominees []nominee) ([]Hit, error) {
	hits, k := make([]Hit, min(s.k, len(nominees))), make([]key, 1)
	for i, n := range nominees[:len(hits)] {
		if err := n.segment.readKeys(n.row, k); err != nil {
			return nil, err
		}
		if hits[i] = (Hit{k[0].id, n.score}); s.state.Metric == Cosine {
			hits[i].Score = min(max(n.score, -1), 1)
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.ID, b.ID)) })
	return hits, nil
}
