// Package topk keeps the best K of a stream of ranked elements, in memory that
// the caller provides. The choice does not depend on the order of the stream,
// nor on how it is split among selectors.
package topk

import "context"

// Entry is a ranked element. The greater key is better, and then the lower index.
type Entry struct {
	Key, Index int64
}

// EntryBytes is the size of an [Entry].
const EntryBytes = 16

// Beats reports whether e is better than o.
func (e Entry) Beats(o Entry) bool {
	return e.Key > o.Key || e.Key == o.Key && e.Index < o.Index
}

// maxInserted is the greatest K for which keeping the entries sorted costs less
// than collecting 2K of them and dropping the worse half.
const maxInserted = 32

// Room returns the entries of memory needed to choose k of at most n elements.
func Room(k, n int) int {
	if k > maxInserted {
		k *= 2
	}
	return min(k, n)
}

// Selector chooses the best K entries, in amortised constant time for each one
// offered. Once its context is done it gives up long work, and its choice means
// nothing.
type Selector struct {
	ctx       context.Context
	entries   []Entry
	k         int
	threshold Entry // at least k entries are this good, if full
	full      bool
}

// Reset starts a new choice of k entries, k ≥ 1, in memory of length [Room].
func (s *Selector) Reset(ctx context.Context, memory []Entry, k int) {
	*s = Selector{ctx: ctx, entries: memory[:0:len(memory)], k: k}
}

// Threshold returns an entry that a new one must beat, if there is one yet.
func (s *Selector) Threshold() (Entry, bool) { return s.threshold, s.full }

// Add offers an entry. No index may be offered twice.
func (s *Selector) Add(e Entry) {
	switch {
	case s.full && !e.Beats(s.threshold):
	case s.k <= maxInserted:
		s.insert(e)
	default:
		if len(s.entries) == cap(s.entries) {
			s.dropWorst()
		}
		s.entries = append(s.entries, e)
	}
}

func (s *Selector) insert(e Entry) {
	if !s.full {
		s.entries = s.entries[:len(s.entries)+1]
	}
	insertLast(s.entries, e)
	if len(s.entries) == s.k {
		s.threshold, s.full = s.entries[s.k-1], true
	}
}

func (s *Selector) dropWorst() {
	selectNth(s.ctx, s.entries, s.k-1)
	s.entries = s.entries[:s.k]
	s.threshold, s.full = s.entries[s.k-1], true
}

// Trim drops all but the best K entries, which makes the threshold exact.
func (s *Selector) Trim() {
	if len(s.entries) > s.k || len(s.entries) == s.k && !s.full {
		s.dropWorst()
	}
}

// Sorted returns the chosen entries, best first, at the start of the selector's
// memory. They are fewer than K only if fewer were offered.
func (s *Selector) Sorted() []Entry {
	if s.k > maxInserted {
		if len(s.entries) > s.k {
			s.dropWorst()
		}
		sortEntries(s.ctx, s.entries)
	}
	return s.entries
}

// Merge moves the best entries of sorted lists into dst, best first, and returns
// the part of dst that it filled. It shortens and reorders the lists, so that
// another call continues the merge.
func Merge(dst []Entry, lists [][]Entry) []Entry {
	for i := len(lists)/2 - 1; i >= 0; i-- {
		siftDown(lists, i)
	}
	for i := range dst {
		if len(lists[0]) == 0 {
			return dst[:i]
		}
		dst[i], lists[0] = lists[0][0], lists[0][1:]
		siftDown(lists, 0)
	}
	return dst
}

// siftDown restores a heap of lists, ordered by their first entries.
func siftDown(heap [][]Entry, i int) {
	ahead := func(a, b []Entry) bool { return len(a) > 0 && (len(b) == 0 || a[0].Beats(b[0])) }
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && ahead(heap[child+1], heap[child]) {
			child++
		}
		if !ahead(heap[child], heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
