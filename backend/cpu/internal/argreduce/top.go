package argreduce

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
)

// sortCost is what sorting an entry costs, in elements offered.
const sortCost = 4

// linePad is the bytes between gathered rows, which spread them over the cache.
const linePad = 64

// selectTop finds the best K of each slice in a span.
func (w *worker[K]) selectTop(s span) {
	selectors := w.selectors[:s.count]
	for i := range selectors {
		selectors[i].Reset(w.ctx, w.memoryFor(s, i), w.k)
	}
	most := min(blockKeys, (gatheredBytes/s.count-linePad)/w.size)
	for at, block := s.from, w.firstBlock(most); at < s.to && !w.decidedEarlier(s); block = min(2*block, most) {
		n := min(block, s.to-at)
		if !w.checkpoint(n * s.count) {
			return
		}
		n, decided := w.offerBlock(s, at, n)
		if at += n; decided {
			w.markDecided(s)
			break
		}
	}
	for i := 0; i < len(selectors) && w.checkpoint(sortCost*w.room); i++ {
		w.recordTop(s.first+i, selectors[i].Sorted())
	}
}

// memoryFor returns the selection memory of a span's slice i.
func (w *worker[K]) memoryFor(s span, i int) []topk.Entry {
	switch {
	case w.parts > 1:
		return w.selection(s.first+i, w.partNumber)
	case w.group*w.room > maxLocalEntries:
		return w.work[(w.number*w.group+i)*w.room:][:w.room]
	}
	return w.localEntries[i*w.room:][:w.room]
}

// offerBlock offers at most n elements of each slice. It returns how many, and
// whether no later ones can be chosen.
func (w *worker[K]) offerBlock(s span, at, n int) (offered int, decided bool) {
	if w.method == byRuns {
		if run := w.offsets[0].Size; run < w.length {
			n = min(n, run-at%run)
		}
		top := w.load(w.keys[:n], w.starts.at(s.first)+w.offsets.at(at))
		return n, w.offer(&w.selectors[0], w.keys[:n], top, s.first, at)
	}
	pitch := n + linePad/w.size
	gathered := w.gather(s, at, n, pitch)
	decided = true
	for i := range s.count {
		top := w.Keys(w.keys[:n], gathered[i*pitch*w.size:], 0)
		decided = w.offer(&w.selectors[i], w.keys[:n], top, s.first+i, at) && decided
	}
	return n, decided
}

// offer gives a selector those that may be chosen of a slice's keys, which start at
// element at and of which top is the greatest. It reports whether no later
// element can be chosen.
func (w *worker[K]) offer(selector *topk.Selector, keys []K, top K, slice, at int) bool {
	masked := w.mask.data != nil
	if masked {
		top = w.hide(keys, slice, at)
	}
	floor := w.Floor
	if w.k == 1 {
		floor = max(floor, top)
	}
	for i := 0; ; i++ {
		if threshold, full := selector.Threshold(); full && K(threshold.Key) >= floor {
			floor = K(threshold.Key)
			if w.ordered() { // a tie loses to the threshold
				if floor >= top {
					return floor == w.Ceiling
				}
				floor++
			}
		}
		if i < len(keys) && keys[i] < floor && floor <= top {
			i += w.Find(keys[i:], floor)
		}
		if i >= len(keys) || floor > top {
			return false
		}
		if masked && keys[i] == w.Least() && w.mask.data[w.maskOffset(slice, at+i)] == 0 {
			continue // the least integer has the key of a hidden element
		}
		e := topk.Entry{Key: int64(keys[i]), Index: int64(w.indices.at(at + i))}
		selector.Add(e)
		if threshold, full := selector.Threshold(); full && K(threshold.Key) == top && !w.ordered() && e.Index >= threshold.Index {
			// Indices rise along the fastest axis, so the rest of it loses too.
			run := w.indices[0].Size
			i += run - 1 - (at+i)%run
		}
	}
}

// recordTop records a slice's choices, which may be too few.
func (w *worker[K]) recordTop(slice int, chosen []topk.Entry) {
	if w.parts > 1 {
		rest := w.selection(slice, w.partNumber)[len(chosen):min(w.k, w.room)]
		for i := 0; i < len(rest) && w.checkpoint(1); i++ {
			rest[i] = noEntry
		}
		return
	}
	for place := 0; place < w.k && w.checkpoint(1); place++ {
		if place < len(chosen) {
			w.write(slice, place, chosen[place])
		} else {
			w.write(slice, place, noEntry)
		}
	}
}
