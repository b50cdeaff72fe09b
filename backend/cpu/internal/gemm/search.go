package gemm

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/pick"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// A query is a row of A·B, and its candidates are the elements of that row.

// selection is what a worker has chosen so far for a block of queries.
type selection[T float] struct {
	first, count int // the queries
	selectors    []pick.Selector
	used         int // selectors that refer to this request's memory
	entries      []pick.Entry
	// bars holds the score that each query's next candidate must exceed, or NaN
	// while any will do. A tie loses, as a worker meets candidates in order.
	bars []T
	hits []byte
	// With plan.leaders, bars holds each query's best score above −Inf and best its
	// candidate. Only what a vector's maximum cannot rank goes to the selectors.
	best  []int32
	unled bool // some query has no such score yet
}

// offerWork is what offering a candidate to a selector costs, in multiplications.
const offerWork = 512

func (p *product[T]) search() error {
	queries, block, candidates, run := p.axes()
	if p.ownQueries {
		return p.share(searchQueries, ceilDiv(queries, *block))
	}
	for p.round = 0; p.round < queries; p.round += *block {
		for i := range p.crew {
			p.crew[i].beginQueries(p.round)
		}
		if err := p.share(searchCandidates, ceilDiv(candidates, run)); err != nil {
			return err
		}
		count := p.crew[0].count
		if count*p.top*p.workers*offerWork > 4*pauseEvery {
			if err := p.share(mergeQuery, count); err != nil {
				return err
			}
			continue
		}
		for q := range count {
			p.crew[0].mergeQuery(q)
		}
	}
	return p.ctx.Err()
}

// searchQueries does all the work for block n of the queries.
func (w *worker[T]) searchQueries(n int) {
	_, block, candidates, run := w.axes()
	w.beginQueries(n * *block)
	for i := range ceilDiv(candidates, run) {
		if !w.searchCandidates(w.first, i) {
			return
		}
	}
	w.endQueries()
}

// searchCandidates takes the queries from first through block n of the candidates.
func (w *worker[T]) searchCandidates(first, n int) bool {
	if w.swapped {
		return w.compute(w.blockAt(n*w.mc, first), 0, w.depth)
	}
	return w.compute(w.blockAt(first, n*w.nc), 0, w.depth)
}

func (w *worker[T]) beginQueries(first int) {
	queries, block, _, _ := w.axes()
	w.first, w.count = first, min(*block, queries-first)
	w.used = max(w.used, w.count)
	w.selectors = slices.Grow(w.selectors[:0], w.used)[:w.used]
	room, none := w.room(), T(math.NaN())
	if w.leaders {
		none = T(math.Inf(-1))
	}
	w.unled = w.leaders
	for q := range w.count {
		w.selectors[q].Reset(w.ctx, w.entries[q*room:][:room], w.top)
		w.bars[q] = none
	}
	clear(w.best)
	for q := w.count; q < len(w.bars); q++ {
		w.bars[q] = T(math.Inf(1))
	}
}

func (w *worker[T]) endQueries() {
	for q := range w.count {
		w.report(w.first+q, w.selector(q))
	}
}

func (p *product[T]) order() pick.Order {
	return pick.Order{Kind: p.reduce.Kind, SkipNaN: p.reduce.SkipNaN}
}

// selector returns query q's selector, once, when no more candidates will come.
func (w *worker[T]) selector(q int) *pick.Selector {
	s := &w.selectors[q]
	if score := float64(w.bars[q]); w.leaders && !math.IsInf(score, -1) {
		w.order().Offer(s, w.order().Score(score), int(w.best[q*w.size/4])) // a score's score is the value
	}
	return s
}

// consider offers the selectors those results of a band that may be chosen.
func (w *worker[T]) consider(results view[T], a area) {
	if w.half {
		all := results.data[:a.rows*results.stride]
		rounded := raw.As[uint16](raw.Bytes(w.wide))[:len(all)]
		w.narrow(rounded, all)
		w.widen(all, rounded)
	}
	if w.leaders {
		w.follow(results, a)
	} else {
		w.offerHits(results, a)
	}
}

// follow updates the leaders, and offers the NaNs and scores of −Inf if they matter.
func (w *worker[T]) follow(results view[T], a area) {
	order := w.order()
	sawNaN := w.lead(w.bars, w.best, results, a.rows, a.i, order.Kind == op.Min)
	w.unled = w.unled && slices.Contains(w.bars[:w.count], T(math.Inf(-1)))
	if !w.unled && (!sawNaN || order.SkipNaN) {
		return
	}
	for i := range a.rows {
		for q, v := range results.row(i, a.cols) {
			if !(order.Score(float64(v)) > math.Inf(-1)) {
				order.Offer(&w.selectors[q], float64(v), a.i+i)
			}
		}
	}
	w.spent += a.rows * a.cols * offerWork
}

func (w *worker[T]) offerHits(results view[T], a area) {
	bars, order := w.bars, w.order()
	if !w.swapped {
		bars = bars[a.i-w.first:]
	}
	n := a.rows * results.stride / group
	hits := w.hits[:roundUp(n, 8)]
	clear(hits[n:])
	w.sift(hits, results, a.rows, bars, !w.swapped, order)
	for word := 0; word < n; word += 8 {
		for set := binary.LittleEndian.Uint64(hits[word:]); set != 0; set &= set - 1 {
			at := uint32(word*group + bits.TrailingZeros64(set))
			i, j := int(at/uint32(results.stride)), int(at%uint32(results.stride))
			q, candidate := a.i+i-w.first, a.j+j
			if w.swapped {
				q, candidate = j, a.i+i
			}
			// The bar may have risen since the sifting.
			v := float64(results.data[at])
			if j >= a.cols || order.Score(v) <= float64(w.bars[q]) {
				continue
			}
			s := &w.selectors[q]
			order.Offer(s, v, candidate)
			w.bars[q] = T(pick.Threshold(s))
			w.spent += offerWork
		}
	}
}

// mergeQuery reports the best that any worker found for query q of the round.
func (w *worker[T]) mergeQuery(q int) {
	best := w.crew[0].selector(q)
	for other := 1; other < len(w.crew); other++ {
		for _, e := range w.crew[other].selector(q).Sorted() {
			if best.Add(e); !w.pause(offerWork) {
				return
			}
		}
	}
	w.report(w.round+q, best)
}

// report writes one query's results.
func (w *worker[T]) report(query int, s *pick.Selector) {
	chosen := s.Sorted()
	for rank := 0; rank < w.top && w.pause(offerWork); rank++ {
		value, index := math.NaN(), -1
		if rank < len(chosen) {
			value, index = pick.Decode(chosen[rank])
		}
		at := query*w.top + rank
		if w.reduce.Int32 {
			raw.As[int32](w.indices)[at] = int32(index)
		} else {
			raw.As[int64](w.indices)[at] = int64(index)
		}
		switch {
		case !w.reduce.Values:
		case w.half:
			w.wide[0] = T(value)
			w.narrow(raw.As[uint16](w.out)[at:], w.wide[:1])
		default:
			raw.As[T](w.out)[at] = T(value)
		}
	}
}
