package gemm

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// A query is a row of A·B, and its candidates are the elements of that row.

// selection is what a worker has chosen so far for a block of queries.
type selection[T float] struct {
	first, queries int // the first of them, and how many
	selectors      []topk.Selector
	used           int // selectors that refer to this request's memory
	entries        []topk.Entry
	// thresholds holds the score that each query's next candidate must exceed, or NaN
	// while any will do. A tie loses, as a worker meets candidates in order.
	thresholds []T
	hits       []byte
	// With plan.topOne, thresholds holds each query's best score, and bestRows its
	// candidate. Only NaN and −Inf, which the argmax kernel skips, go to the selectors.
	bestRows  []int32
	someUnset bool // some query has met no score above −Inf yet
}

// offerWork is what offering a candidate to a selector costs, in multiplications.
const offerWork = 512

func (p *product[T]) search() error {
	queries, block, candidates, run := p.axes()
	if p.splitQueries {
		return p.runTasks(searchQueries, ceilDiv(queries, *block))
	}
	for p.firstQuery = 0; p.firstQuery < queries; p.firstQuery += *block {
		for i := range p.states {
			p.states[i].beginQueries(p.firstQuery)
		}
		if err := p.runTasks(searchCandidates, ceilDiv(candidates, run)); err != nil {
			return err
		}
		count := p.states[0].queries
		if count*p.top*p.workers*offerWork > 4*checkpointWork {
			if err := p.runTasks(mergeQuery, count); err != nil {
				return err
			}
			continue
		}
		for q := range count {
			p.states[0].mergeQuery(q)
		}
	}
	return p.ctx.Err()
}

// searchQueries does all the work for block n of the queries.
func (w *worker[T]) searchQueries(n int) {
	_, block, candidates, run := w.axes()
	w.beginQueries(n * *block)
	for i := range ceilDiv(candidates, run) {
		if !w.searchCandidates(i) {
			return
		}
	}
	w.endQueries()
}

// searchCandidates takes the worker's queries through block n of the candidates.
func (w *worker[T]) searchCandidates(n int) bool {
	_, _, candidates, run := w.axes()
	start, count := n*run, min(run, candidates-n*run)
	if start+count <= w.from {
		return true
	}
	if w.masked {
		if !w.checkpoint(count * w.queries) {
			return false
		}
		count = w.applyMask(start, count)
	}
	a := area{w.first, start, w.queries, count}
	if w.swapped {
		a = a.transposed()
	}
	return count == 0 || w.compute(a, 0, w.depth)
}

func (w *worker[T]) beginQueries(first int) {
	queries, block, _, _ := w.axes()
	w.first, w.queries = first, min(*block, queries-first)
	w.used = max(w.used, w.queries)
	w.selectors = slices.Grow(w.selectors[:0], w.used)[:w.used]
	room := w.room()
	w.someUnset = w.topOne
	for q := range w.queries {
		w.selectors[q].Reset(w.ctx, w.entries[q*room:][:room], w.top)
		if w.thresholds[q] = T(w.results.Floor(first + q)); w.topOne {
			w.thresholds[q] = T(math.Inf(-1))
		}
	}
	clear(w.bestRows)
	for q := w.queries; q < len(w.thresholds); q++ {
		w.thresholds[q] = T(math.Inf(1))
	}
}

func (w *worker[T]) endQueries() {
	for q := range w.queries {
		w.report(w.first+q, w.selector(q))
	}
}

func (p *product[T]) order() topk.Order {
	return topk.Order{Kind: p.reduce.Kind, SkipNaN: p.reduce.SkipNaN}
}

// selector returns query q's selector, once, when no more candidates will come.
func (w *worker[T]) selector(q int) *topk.Selector {
	s := &w.selectors[q]
	if score := float64(w.thresholds[q]); w.topOne && !math.IsInf(score, -1) {
		w.order().Offer(s, w.order().Score(score), int(w.bestRows[q*w.size/4])) // Score is its own inverse for Max and Min
	}
	return s
}

// selectFrom offers the selectors those results of a band that may be chosen.
func (w *worker[T]) selectFrom(results rowMajor[T], a area) {
	if w.half {
		all := results.data[:a.rows*results.stride]
		rounded := raw.As[uint16](raw.Bytes(w.wide))[:len(all)]
		w.narrow(rounded, all)
		w.widen(all, rounded)
	}
	if w.topOne {
		w.updateArgmax(results, a)
	} else {
		w.offerHits(results, a)
	}
}

// updateArgmax updates each query's best, and offers the NaNs and scores of −Inf if they matter.
func (w *worker[T]) updateArgmax(results rowMajor[T], a area) {
	order := w.order()
	sawNaN := w.argmax(w.thresholds, w.bestRows, results, a.rows, a.i, order.Kind == op.Min)
	w.someUnset = w.someUnset && slices.Contains(w.thresholds[:w.queries], T(math.Inf(-1)))
	if !w.someUnset && (!sawNaN || order.SkipNaN) {
		return
	}
	for i := range a.rows {
		for q, v := range results.row(i, a.cols) {
			if !(order.Score(float64(v)) > math.Inf(-1)) {
				order.Offer(&w.selectors[q], float64(v), a.i+i)
			}
		}
	}
	w.work += a.rows * a.cols * offerWork
}

func (w *worker[T]) offerHits(results rowMajor[T], a area) {
	thresholds, order := w.thresholds, w.order()
	if !w.swapped {
		thresholds = thresholds[a.i-w.first:]
	}
	n := a.rows * results.stride / group
	hits := w.hits[:roundUp(n, 8)]
	clear(hits[n:])
	w.markHits(hits, results, a.rows, thresholds, !w.swapped, order)
	for word := 0; word < n; word += 8 {
		for set := binary.LittleEndian.Uint64(hits[word:]); set != 0; set &= set - 1 {
			at := uint32(word*group + bits.TrailingZeros64(set))
			i, j := int(at/uint32(results.stride)), int(at%uint32(results.stride))
			q, candidate := a.i+i-w.first, a.j+j
			if w.swapped {
				q, candidate = j, a.i+i
			}
			// The threshold may have risen since the hits were marked.
			v := float64(results.data[at])
			if j >= a.cols || order.Score(v) <= float64(w.thresholds[q]) {
				continue
			}
			if candidate = w.candidate(candidate); w.mask.Hides(w.first+q, candidate) {
				continue
			}
			s := &w.selectors[q]
			order.Offer(s, v, candidate)
			if threshold := topk.Threshold(s); !math.IsNaN(threshold) {
				w.thresholds[q] = T(threshold)
			}
			w.work += offerWork
		}
	}
}

// mergeQuery reports the best that any worker found for query q of the round.
func (w *worker[T]) mergeQuery(q int) {
	best := w.states[0].selector(q)
	for other := 1; other < len(w.states); other++ {
		for _, e := range w.states[other].selector(q).Sorted() {
			if best.Add(e); !w.checkpoint(offerWork) {
				return
			}
		}
	}
	w.report(w.firstQuery+q, best)
}

// report writes one query's results.
func (w *worker[T]) report(query int, s *topk.Selector) {
	const piece = checkpointWork / offerWork
	chosen := s.Sorted()
	for rank := 0; rank < w.top && w.checkpoint(min(piece, w.top)*offerWork); rank += piece {
		w.results.Write(query, rank, min(rank+piece, w.top), chosen)
	}
}
