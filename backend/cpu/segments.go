package cpu

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// merger keeps each query's best entries among the segments searched so far.
type merger struct {
	queries, top, room int
	workers, each      int // each is the queries of one task

	best     []topk.Entry // top for each query
	counts   []int        // of those that are filled
	floors   []float64    // the K-th best score of each
	selector []topk.Entry // room for each worker
	latest   topk.Results // of the segment just searched
}

func newMerger(o op.SegmentedSearch, queries, threads int) merger {
	const taskEntries = 1 << 10
	m := merger{queries: queries, top: max(1, o.Reduce.Top)}
	m.room, m.each = topk.Room(m.top, 2*m.top), max(1, taskEntries/m.top)
	m.workers = min(threads, m.tasks())
	return m
}

func (m *merger) tasks() int { return (m.queries + m.each - 1) / m.each }

// bytes is the size of the merger's arrays, which are all of 8-byte words.
func (m *merger) bytes() int {
	n := m.queries*(m.top*(topk.EntryBytes+16)+16) + m.workers*m.room*topk.EntryBytes
	return (n + workAlignment - 1) &^ (workAlignment - 1)
}

func (m *merger) use(memory []byte) {
	take := func(n int) (taken []byte) {
		taken, memory = memory[:n], memory[n:]
		return taken
	}
	places := m.queries * m.top
	m.best, m.selector = raw.As[topk.Entry](take(places*topk.EntryBytes)), raw.As[topk.Entry](take(m.workers*m.room*topk.EntryBytes))
	m.latest = topk.Results{Int64s: raw.As[int64](take(8 * places)), Values: op.Value{Spec: op.Spec{DType: tensor.Float64}, Data: take(8 * places)}}
	m.counts = raw.As[int](take(8 * m.queries))
	m.floors = raw.As[float64](take(8 * m.queries))
	clear(m.counts)
}

func segmentsWorkspace(o op.SegmentedSearch, args []op.View, threads int, set isa.Set) int {
	m, most := newMerger(o, args[0].Shape[0], threads), 0
	for _, s := range o.Segments(args) {
		most = max(most, searchWorkspace(s.Search, s.Views, threads, set))
	}
	return m.bytes() + most
}

func runSegments(j *job, o op.SegmentedSearch) error {
	m, segments := newMerger(o, j.args[0].Shape[0], j.threads), o.Segments(j.step.Views())
	m.use(j.work)
	screens := make([]*screened, len(segments))
	for i, s := range segments {
		screens[i] = j.screenOf(s.Search, s.Views, s.Sources[1])
	}
	anyScreen := slices.ContainsFunc(screens, func(s *screened) bool { return s != nil })
	for i, s := range segments {
		args := make([]op.Operand, len(s.Views))
		for n, v := range s.Views {
			args[n] = op.Operand{View: v, Data: j.args[s.Sources[n]].Data}
		}
		m.latest.Top = max(1, s.Reduce.Top)
		rescored, err := j.search(s.Search, args, screens[i], m.latest, j.work[m.bytes():])
		if err != nil {
			return err
		}
		// Equal rows must tie although only some segments have screens, so all are scored alike.
		if !anyScreen || rescored || args[1].Strides()[0] != 1 {
			args = nil
		}
		if err := m.merge(j, s, args); err != nil {
			return err
		}
		m.latest.Floors = m.floors
	}
	out := topk.NewResults(o.Reduce, j.results)
	return parallel.For(j.ctx, m.workers, m.tasks(), func(_, task int) {
		for q := task * m.each; q < min((task+1)*m.each, m.queries); q++ {
			out.Write(q, 0, m.top, m.best[q*m.top:][:m.counts[q]])
		}
	})
}

// merge adds a segment's choices to the best. Given the segment's arguments, it first
// scores them again.
func (m *merger) merge(j *job, s op.Segment, args []op.Operand) error {
	order, values := topk.Order{Kind: s.Reduce.Kind}, raw.As[float64](m.latest.Values.Data)
	return parallel.For(j.ctx, m.workers, m.tasks(), func(worker, task int) {
		var selector topk.Selector
		var scorer gemm.Scorer
		if args != nil {
			scorer = gemm.Engine{Set: j.set}.NewScorer(s.Product, args)
		}
		for q := task * m.each; q < min((task+1)*m.each, m.queries); q++ {
			selector.Reset(j.ctx, m.selector[worker*m.room:][:m.room], m.top)
			for _, e := range m.best[q*m.top:][:m.counts[q]] {
				selector.Add(e)
			}
			for at := q * m.latest.Top; at < (q+1)*m.latest.Top && m.latest.Int64s[at] >= 0; at++ {
				value, row := values[at], int(m.latest.Int64s[at])
				if scorer != nil {
					value = gemm.Rescore(scorer, q, row, value)
				}
				order.Offer(&selector, value, s.First+row)
			}
			m.counts[q] = copy(m.best[q*m.top:], selector.Sorted())
			selector.Trim()
			m.floors[q] = topk.Threshold(&selector)
		}
	})
}
