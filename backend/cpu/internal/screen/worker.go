package screen

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
)

// hit is a row that the threshold did not rule out when it was screened. Rescoring a
// row reads it from memory, so hits wait, and a higher threshold rules most of them out.
type hit struct {
	bound float32
	row   int32 // or −1 once it is rescored
}

const hitBytes = 8

// worker is one thread's state.
type worker struct {
	*search
	tile      tile
	addends   [maxRows]float32
	quantizer quantizer
	scorer    gemm.Scorer
	pending   []pending // for each query of the round
	best      []topk.Entry
	scored    []scored
	rescored  int
	touched   byte // keeps the compiler from dropping the reads of [worker.touch]

	_ [2 * lineBytes]byte // keeps the next worker off these cache lines
}

// pending is one worker's hits for one query.
type pending struct {
	hits    []hit
	shown   int // how many of the first hits the mask is known to show
	flushes int
}

type scored struct {
	value float64
	row   int
}

func (w *worker) start(s *search, hits []hit) {
	w.search, w.quantizer, w.scorer = s, s.newQuantizer(), s.engine.NewScorer(s.op.Product, s.args)
	w.tile.panelRows, w.tile.steps, w.tile.columns, w.tile.c = s.kernel.panelRows, s.steps, s.columns, w.addends[:]
	w.pending, w.best = make([]pending, s.round), make([]topk.Entry, s.room())
	for q := range w.pending {
		w.pending[q].hits = hits[q*s.capacity:][:0:s.capacity]
	}
}

func (w *worker) beginQuery(q int) {
	a, query := w.args[0], &w.queries[q]
	strides := a.BroadcastStrides(2)
	load(w.quantizer.values[:w.width], a, a.Offset+(w.first+q)*strides[0], strides[1])
	codes, weights := w.tileOf(q)
	query.offset = w.encodeQuery(&w.quantizer, w.alpha, codes, weights)
	query.threshold.Store(math.Float32bits(threshold(w.out.Floor(w.first+q), query.offset, w.matrix.DType)))
	query.selector.Reset(w.ctx, w.entries[q*w.room():][:w.room()], w.top)
	for i := range w.states {
		p := &w.states[i].pending[q]
		p.hits, p.shown, p.flushes = p.hits[:0], 0, 0
	}
}

// endQuery rescores what is left of every worker's hits.
func (w *worker) endQuery(q int) {
	if w.abandoned.Load() {
		w.queries[q].selector.Reset(w.ctx, w.entries[q*w.room():][:w.room()], w.top)
		return
	}
	for i := range w.states {
		w.dropHidden(q, &w.states[i].pending[q])
		w.rescoreBest(q, &w.states[i].pending[q])
	}
	for i := range w.states {
		w.rescoreAll(q, &w.states[i].pending[q])
	}
}

// scan screens chunks until none is left or screening no longer pays. It claims each
// run one chunk early, to prefetch it, so the runs screened are always the first ones.
func (w *worker) scan() {
	var pacer parallel.Pacer
	for from, next, turn := w.claim(), 0, 0; from < w.rows && !w.abandoned.Load(); from, turn = next, turn+len(w.queries) {
		if next = from + w.chunk; next%w.run == 0 {
			next = w.claim()
		}
		w.screen(from, next)
		if turn >= 16 {
			if turn = 0; w.ctx.Err() != nil {
				return
			}
			pacer.Pause()
		}
	}
}

// claim returns the first row of a new run, or a number past the last row.
func (w *worker) claim() int {
	if w.overBudget() {
		return w.rows
	}
	return int(w.nextRun.Add(1)-1) * w.run
}

// screen takes every query through the chunk that starts at a row.
func (w *worker) screen(from, next int) {
	t, rows := &w.tile, min(w.chunk, w.rows-from)
	t.panels, t.count = w.panels[from*w.rowBytes():], ceilDiv(rows, t.panelRows)
	if w.beta != 0 {
		w.loadAddends(from, rows)
	}
	if next >= w.rows {
		next = from
	}
	// Each tile of queries prefetches its share of the next chunk.
	tiles := ceilDiv(len(w.queries), tileQueries)
	t.aheadStep = ceilDiv(stepCodes*t.panelRows, tiles)
	ahead, share := next*w.rowBytes(), w.chunk*w.rowBytes()/tiles
	for first := 0; first < len(w.queries); first, ahead = first+tileQueries, ahead+share {
		queries := w.queries[first:min(first+tileQueries, len(w.queries))]
		t.queries, t.ahead = len(queries), w.panels[min(ahead, len(w.panels)-1):]
		t.codes, t.weights = w.tileOf(first)
		for q := range queries {
			t.thresholds[q] = queries[q].loadThreshold()
		}
		w.kernel.bounds(t)
		for q := range queries {
			if t.hits[q] != [maxRows / 8]byte{} {
				w.keep(first+q, from, &t.hits[q], t.bounds[q][:rows])
			}
		}
	}
}

func (w *worker) loadAddends(from, rows int) {
	c, stride := w.args[2], min(1, w.args[2].Shape[1]-1)
	var values [maxRows]float64
	load(values[:rows], c, c.Offset+from*stride, stride)
	for i, v := range values[:rows] {
		w.addends[i] = addend(w.beta * v)
	}
}

// keep records query q's hits among the rows of a chunk, and clears their bits. Those past
// the bounds mean nothing.
func (w *worker) keep(q, from int, hits *[maxRows / 8]byte, bounds []float32) {
	p := &w.pending[q]
	for word := 0; word < len(bounds); word += 64 {
		for set := binary.LittleEndian.Uint64(hits[word/8:]); set != 0; set &= set - 1 {
			i := word + bits.TrailingZeros64(set)
			if i >= len(bounds) {
				break
			}
			if p.hits = append(p.hits, hit{bounds[i], int32(from + i)}); len(p.hits) < cap(p.hits) {
				continue
			}
			if w.dropHidden(q, p); len(p.hits) > cap(p.hits)*7/8 {
				w.flush(q, p)
				p.shown = len(p.hits)
			}
		}
	}
	clear(hits[:])
}

// dropHidden removes the hits that the mask hides. Each is a cache miss in the mask, and
// the processor overlaps those only in a loop such as this, with no branch on the result.
func (w *worker) dropHidden(q int, p *pending) {
	n := p.shown
	for _, h := range p.hits[n:] {
		p.hits[n] = h
		n += w.mask.Count(w.first+q, int(h.row))
	}
	p.hits, p.shown = p.hits[:n], n
}

// usualFlushes is more than rows in random order need: each flush comes after several
// times as many rows as the one before.
const usualFlushes = 12

// flush makes room for more hits.
func (w *worker) flush(q int, p *pending) {
	if w.abandoned.Load() {
		p.hits = p.hits[:0]
		return
	}
	w.rescoreBest(q, p)
	rescoring, crowded := w.top, len(p.hits) > cap(p.hits)*3/4
	if crowded {
		rescoring += len(p.hits)
	}
	if p.flushes++; crowded || p.flushes > usualFlushes {
		w.waste(float64(rescoring)*w.costs.rescore + float64(cap(p.hits))*w.costs.hit)
	}
	if crowded {
		w.rescoreAll(q, p)
	}
}

// rescoreBest rescores the K hits with the greatest bounds, which raises the threshold
// nearly as far as rescoring them all would, and drops the hits that are then ruled out.
func (w *worker) rescoreBest(q int, p *pending) {
	var best topk.Selector
	best.Reset(w.ctx, w.best, w.top)
	limit := w.queries[q].loadThreshold()
	for i, h := range p.hits {
		if !(h.bound < limit) {
			topk.Order{}.Offer(&best, float64(h.bound), i)
			if least := float32(topk.Threshold(&best)); least > limit {
				limit = least
			}
		}
	}
	chosen := best.Sorted()
	for _, e := range chosen {
		_, i := topk.Decode(e)
		w.touch(p.hits[i])
	}
	for _, e := range chosen {
		_, i := topk.Decode(e)
		w.rescore(q, &p.hits[i])
	}
	limit = w.publish(q)
	kept := p.hits[:0]
	for _, h := range p.hits {
		if !(h.bound < limit) && h.row >= 0 {
			kept = append(kept, h)
		}
	}
	p.hits = kept
}

// touch reads a byte from each of the first cache lines of a hit's row. The processor
// fetches several rows at once for such a loop, and only one at a time while it scores them.
func (w *worker) touch(h hit) {
	const touchBytes = 1 << 10
	b, sum := &w.args[1], w.touched
	size := b.DType.Size()
	row := b.Data[(b.Offset+int(h.row)*w.rowStride)*size:][:min(w.width*size, touchBytes)]
	for at := 0; at < len(row); at += lineBytes {
		sum += row[at]
	}
	w.touched = sum
}

func (w *worker) rescoreAll(q int, p *pending) {
	limit := w.queries[q].loadThreshold()
	for i := range p.hits {
		if !(p.hits[i].bound < limit) {
			w.rescore(q, &p.hits[i])
		}
	}
	p.hits = p.hits[:0]
	w.publish(q)
}

func (w *worker) rescore(q int, h *hit) {
	w.scored = append(w.scored, scored{w.scorer.Score(w.first+q, int(h.row)), int(h.row)})
	h.row = -1
}

// publish offers the worker's new scores to query q, and returns its new threshold.
func (w *worker) publish(q int) float32 {
	query := &w.queries[q]
	query.mutex.Lock()
	defer query.mutex.Unlock()
	for _, s := range w.scored {
		w.order.Offer(&query.selector, s.value, s.row)
	}
	w.rescored += len(w.scored)
	w.scored = w.scored[:0]
	query.selector.Trim()
	limit := max(query.loadThreshold(), threshold(topk.Threshold(&query.selector), query.offset, w.matrix.DType))
	query.threshold.Store(math.Float32bits(limit))
	return limit
}
