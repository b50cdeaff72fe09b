// Package argreduce runs [op.IndexReduce] over any axes of a tensor in either order.
// It reads memory in order and maps each element to an integer key, greater for a
// better element, so every kind becomes a search for the first greatest key. Last is
// computed as First with the memory read backwards.
package argreduce

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// Workspace returns the bytes that [Run] needs.
func Workspace(o op.IndexReduce, x op.Spec, threads int) int {
	p := newPlan(o, x, threads)
	return p.entries() * topk.EntryBytes
}

// Run fills the results of o.
func Run(ctx context.Context, threads int, set isa.Set, o op.IndexReduce, args []op.Operand, results []op.Value, work []byte) error {
	if args[0].DType.Size() == 8 {
		return newSearch[int64](ctx, threads, set, o, args, results, work).run()
	}
	return newSearch[int32](ctx, threads, set, o, args, results, work).run()
}

// noEntry stands for a missing choice. Every real entry beats it.
var noEntry = topk.Entry{Key: math.MinInt64, Index: math.MaxInt64}

// search is one reduction under way.
type search[K Key] struct {
	output
	*Ranker[K]
	mask     mask
	gatherer elementwise.Gatherer
	ctx      context.Context
	work     []topk.Entry
	// decided has, for each group that is split, 1 + the number of a part whose
	// choices no later part can beat, or 0.
	decided []atomic.Int64
}

func newSearch[K Key](ctx context.Context, threads int, set isa.Set, o op.IndexReduce, args []op.Operand, results []op.Value, work []byte) *search[K] {
	x := args[0].Packed()
	s := &search[K]{
		output: newOutput(newPlan(o, x.Spec, threads), o, x, results),
		Ranker: newRanker[K](o, x.DType, set), gatherer: elementwise.NewGatherer(x.DType.Size(), set),
		ctx: ctx, work: raw.As[topk.Entry](work),
	}
	if o.Among && s.slices*s.length > 0 {
		s.mask = newMask(o, x.Shape, args[1])
	}
	if s.parts > 1 {
		s.decided = make([]atomic.Int64, s.groups)
	}
	return s
}

func (s *search[K]) run() error {
	if s.slices*s.length == 0 {
		return s.forSlices(taskElements, func(_ *worker[K], slice int) { s.writeAt(slice, -1, 0) })
	}
	err := parallel.For(s.ctx, s.workers, s.batches*s.parts, func(number, task int) {
		w := s.newWorker(number)
		defer w.release()
		w.partNumber = task / s.batches
		first := task % s.batches * s.batch
		for group := first; group < min(first+s.batch, s.groups); group++ {
			w.searchGroup(group)
		}
	})
	if err != nil || s.parts == 1 {
		return err
	}
	return s.forSlices(ceilDiv(taskElements, s.parts*s.k), (*worker[K]).mergeParts)
}

// forSlices calls body for every slice, in tasks of so many.
func (s *search[K]) forSlices(each int, body func(w *worker[K], slice int)) error {
	return parallel.For(s.ctx, s.workers, ceilDiv(s.slices, each), func(number, task int) {
		w := s.newWorker(number)
		defer w.release()
		for slice := task * each; slice < min((task+1)*each, s.slices); slice++ {
			body(&w, slice)
		}
	})
}

// selection returns the workspace for one part of a slice that is split.
func (s *search[K]) selection(slice, part int) []topk.Entry {
	return s.work[(slice*s.parts+part)*s.room:][:s.room]
}

// mergeParts writes the best of what a slice's parts chose.
func (w *worker[K]) mergeParts(slice int) {
	if w.k == 1 {
		best := noEntry
		for _, e := range w.work[slice*w.parts:][:w.parts] {
			if e.Beats(best) {
				best = e
			}
		}
		w.write(slice, 0, best)
		return
	}
	lists := make([][]topk.Entry, w.parts)
	for part := range lists {
		lists[part] = w.selection(slice, part)[:min(w.k, w.room)]
	}
	for place := 0; place < w.k && w.checkpoint(maxLocalEntries); place += maxLocalEntries {
		for i, e := range topk.Merge(w.localEntries[:min(maxLocalEntries, w.k-place)], lists) {
			w.write(slice, place+i, e)
		}
	}
}
