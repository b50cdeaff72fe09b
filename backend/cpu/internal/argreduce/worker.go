package argreduce

import (
	"slices"
	"sync"

	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/raw"
)

// buffers is a thread's memory of fixed size. Its arrays of int64 may hold int32.
type buffers struct {
	keyMemory               [blockKeys + 2*Slack]int64
	bestMemory, placeMemory [maxColumns]int64
	gathered                [gatheredBytes / 8]uint64
	columns                 [blockKeys]int
	localEntries            [maxLocalEntries]topk.Entry
	selectors               [maxGathered]topk.Selector
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// worker runs one task.
type worker[K Key] struct {
	*search[K]
	*buffers
	keys, best, bestPlaces []K
	number                 int // among the threads
	partNumber             int
	unchecked              int // elements since the last look at the context
	pacer                  parallel.Pacer
}

func (s *search[K]) newWorker(number int) worker[K] {
	b := bufferPool.Get().(*buffers)
	keys := func(memory []int64) []K { return raw.As[K](raw.Bytes(memory)) }
	return worker[K]{
		search: s, buffers: b, number: number,
		keys: keys(b.keyMemory[:]), best: keys(b.bestMemory[:]), bestPlaces: keys(b.placeMemory[:]),
	}
}

func (w *worker[K]) release() {
	clear(w.selectors[:min(w.group, maxGathered)]) // they point into the call's memory
	bufferPool.Put(w.buffers)
}

// checkElements take the slowest selection about 20 ms, and the fastest 0.1 ms.
const checkElements = 1 << 19

// checkpoint counts work, yields the processor now and then, and returns false once
// the call is cancelled.
func (w *worker[K]) checkpoint(elements int) bool {
	if w.unchecked += elements; w.unchecked < checkElements {
		return true
	}
	if w.ctx.Err() != nil {
		return false
	}
	w.unchecked = 0
	w.pacer.Pause()
	return true
}

// span is the part of a group that a worker searches.
type span struct {
	group        int
	first, count int // slices
	from, to     int // elements of each
}

func (w *worker[K]) searchGroup(group int) {
	s := span{group: group, from: w.partNumber * w.part, to: min((w.partNumber+1)*w.part, w.length)}
	s.first, s.count = w.slicesOf(group)
	switch w.method {
	case byRows:
		w.searchRows(s)
	case byLongRows:
		w.searchLongRows(s)
	case byColumns:
		w.searchColumns(s)
	default:
		w.selectTop(s)
	}
}

// markDecided records that no later element can change the span's choices.
func (w *worker[K]) markDecided(s span) {
	if w.parts > 1 && !w.decidedEarlier(s) {
		w.decided[s.group].Store(int64(w.partNumber + 1))
	}
}

// decidedEarlier reports whether an earlier part has decided the span's choices.
func (w *worker[K]) decidedEarlier(s span) bool {
	if w.parts == 1 {
		return false
	}
	by := int(w.decided[s.group].Load())
	return by != 0 && by <= w.partNumber
}

// firstBlock returns the size of a slice's first block of keys. It is small if the
// search is likely to end early. Each later block doubles, up to most.
func (w *worker[K]) firstBlock(most int) int {
	if w.EndsEarly {
		return 64
	}
	return most
}

// streamAhead is how many bytes ahead a sequential read prefetches: enough to
// keep memory busy while a block of keys is searched.
const streamAhead = 4096

// load fills keys from the elements at offset, and returns the greatest.
func (w *worker[K]) load(keys []K, offset int) K {
	if !w.reversed {
		return w.Keys(keys, w.x[offset*w.size:], streamAhead)
	}
	top := w.Keys(keys, w.x[len(w.x)-(offset+len(keys))*w.size:], -len(keys)*w.size)
	if top >= w.Floor { // or else all are equal
		slices.Reverse(keys)
	}
	return top
}
