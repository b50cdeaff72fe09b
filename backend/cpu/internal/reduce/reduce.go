// Package reduce runs [op.IndexReduce] over any axes of a tensor in either order.
// It reads memory in order, as keys of package rank. Last is first in the tensor
// with all its axes reversed, which is its memory read backwards.
package reduce

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/linalgd/linalgd/backend/cpu/internal/gather"
	"github.com/linalgd/linalgd/backend/cpu/internal/pick"
	"github.com/linalgd/linalgd/backend/cpu/internal/rank"
	"github.com/linalgd/linalgd/backend/cpu/internal/team"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// Workspace returns the bytes that [Run] needs.
func Workspace(o op.IndexReduce, x op.Spec, threads int) int {
	p := newPlan(o, x, threads)
	return p.entries() * pick.EntryBytes
}

// Run fills the results of o.
func Run(ctx context.Context, threads int, simd bool, o op.IndexReduce, x op.Value, results []op.Value, work []byte) error {
	if x.DType.Size() == 8 {
		return newSearch[int64](ctx, threads, simd, o, x, results, work).run()
	}
	return newSearch[int32](ctx, threads, simd, o, x, results, work).run()
}

// nothing is the choice of no element, which every other beats.
var nothing = pick.Entry{Key: math.MinInt64, Index: math.MaxInt64}

// search is one reduction under way.
type search[K rank.Key] struct {
	output
	*rank.Ranker[K]
	gatherer gather.Gatherer
	ctx      context.Context
	work     []pick.Entry
	// settled has, for each group that is split, 1 + the number of a part whose
	// choices no later part can beat, or 0.
	settled []atomic.Int64
}

func newSearch[K rank.Key](ctx context.Context, threads int, simd bool, o op.IndexReduce, x op.Value, results []op.Value, work []byte) *search[K] {
	s := &search[K]{
		output: newOutput(newPlan(o, x.Spec, threads), o, x, results),
		Ranker: rank.New[K](o, x.DType, simd), gatherer: gather.New(x.DType.Size(), simd),
		ctx: ctx, work: raw.As[pick.Entry](work),
	}
	if s.parts > 1 {
		s.settled = make([]atomic.Int64, s.groups)
	}
	return s
}

func (s *search[K]) run() error {
	if s.slices*s.length == 0 {
		return s.forSlices(taskElements, func(_ *worker[K], slice int) { s.writeAt(slice, -1, 0) })
	}
	err := team.For(s.ctx, s.workers, s.batches*s.parts, func(number, task int) {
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
	return team.For(s.ctx, s.workers, ceilDiv(s.slices, each), func(number, task int) {
		w := s.newWorker(number)
		defer w.release()
		for slice := task * each; slice < min((task+1)*each, s.slices); slice++ {
			body(&w, slice)
		}
	})
}

// selection returns the workspace for one part of a slice that is split.
func (s *search[K]) selection(slice, part int) []pick.Entry {
	return s.work[(slice*s.parts+part)*s.room:][:s.room]
}

// mergeParts writes the best of what a slice's parts chose.
func (w *worker[K]) mergeParts(slice int) {
	if w.k == 1 {
		best := nothing
		for _, e := range w.work[slice*w.parts:][:w.parts] {
			if e.Beats(best) {
				best = e
			}
		}
		w.write(slice, 0, best)
		return
	}
	lists := make([][]pick.Entry, w.parts)
	for part := range lists {
		lists[part] = w.selection(slice, part)[:min(w.k, w.room)]
	}
	for place := 0; place < w.k && w.proceed(ownEntries); place += ownEntries {
		for i, e := range pick.Merge(w.own[:min(ownEntries, w.k-place)], lists) {
			w.write(slice, place+i, e)
		}
	}
}
