package argreduce

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
)

// searchRows finds the best of each of a block of short slices.
func (w *worker[K]) searchRows(s span) {
	keys := w.keys[:s.count*w.length]
	if w.contiguous() {
		w.load(keys, s.first*w.length)
	} else {
		w.Keys(keys, w.gather(s, 0, w.length, w.length), 0)
	}
	w.Rows(w.best[:s.count], w.bestPlaces, keys, w.length)
	w.recordBest(s)
}

// searchLongRows finds the best of each of some rows. It keeps the block that has
// the greatest key so far, and looks for that key's place only at the end.
func (w *worker[K]) searchLongRows(s span) {
	const block = blockKeys / 2
	keys, kept := w.keys[:block], w.keys[block+Slack:][:block]
	for i := range s.count {
		start, best, bestAt, n := (s.first+i)*w.length, w.Least(), s.from, w.firstBlock(block)
		for at := s.from; at < s.to && best < w.Ceiling && !w.decidedEarlier(s); at, n = at+n, min(2*n, block) {
			if n = min(n, s.to-at); !w.checkpoint(n) {
				return
			}
			if top := w.load(keys[:n], start+at); top > best {
				best, bestAt, keys, kept = top, at, kept, keys
			}
		}
		w.best[i], w.bestPlaces[i] = best, 0
		if best > w.Least() {
			w.bestPlaces[i] = K(bestAt - s.from + w.Find(kept, best))
		}
	}
	if !slices.ContainsFunc(w.best[:s.count], func(key K) bool { return key < w.Ceiling }) {
		w.markDecided(s)
	}
	w.recordBest(s)
}

const (
	// blockRows are read side by side, and all share a set of an 8-way L1 cache
	// if their pitch is a power of two.
	blockRows = 4
	// foldedWidth is what several narrow rows are joined into, to fill vectors.
	foldedWidth = 128
	// A block of more bytes than this would be evicted before its turn, so the
	// prefetch goes a little way along each row instead.
	maxBlockAhead, rowAhead = 32 << 10, 384
)

// searchColumns finds the best of each of some adjacent columns.
func (w *worker[K]) searchColumns(s span) {
	fold := 1
	if s.count == w.lane {
		fold = min(ceilDiv(foldedWidth, s.count), ceilDiv(s.to-s.from, 16))
	}
	best, places := w.best[:fold*s.count], w.bestPlaces[:fold*s.count]
	least := w.Least()
	for i := range best {
		best[i], places[i] = least, 0
	}
	if !w.scanColumns(s, fold) {
		return
	}
	if w.reversed {
		slices.Reverse(best)
		slices.Reverse(places)
	}
	for f := 0; f < fold && fold > 1; f++ {
		for i := range s.count {
			key, row := best[f*s.count+i], places[f*s.count+i]*K(fold)+K(f)
			if f == 0 || key > best[i] || key == best[i] && row < places[i] {
				best[i], places[i] = key, row
			}
		}
	}
	w.recordBest(s)
}

// scanColumns updates the worker's best keys and places, in the order of memory,
// from a span's rows, each fold of which it takes as one. It returns false if
// the call is cancelled.
func (w *worker[K]) scanColumns(s span, fold int) bool {
	width, pitch := fold*s.count, fold*w.lane
	start, whole, rest := w.starts.at(s.first)+s.from*w.lane, (s.to-s.from)/fold, (s.to-s.from)%fold
	each := max(blockRows, blockKeys/width)
	step := pitch
	if w.reversed {
		step = -pitch
	}
	ahead := each * step * w.size // the next block
	if each*pitch*w.size > maxBlockAhead {
		ahead = rowAhead
	}
	scan := func(row, rows, n int) {
		at, first := start+row*pitch, 0
		if w.reversed {
			at, first = w.slices*w.length-at-n, width-n
		}
		w.Columns(w.best[first:][:n], w.bestPlaces[first:], K(row), rows, w.x, at, step, ahead)
	}
	for row, open := 0, 0; row < whole; row += each {
		if !w.checkpoint(each * width) {
			return false
		}
		scan(row, min(each, whole-row), width)
		if open = w.firstOpen(open, s.count, width); open == s.count {
			w.markDecided(s)
		}
		if open == s.count || w.decidedEarlier(s) {
			return true
		}
	}
	if rest > 0 {
		scan(whole, 1, rest*s.count)
	}
	return true
}

// firstOpen returns the first of count columns, from the given one on, whose best
// may still be beaten, or count. Each column recurs through the width.
func (w *worker[K]) firstOpen(column, count, width int) int {
	for at := column; at < width && column < count; {
		if w.best[at] == w.Ceiling {
			column++
			at = column
		} else {
			at += count
		}
	}
	return column
}

// recordBest records the worker's best keys and places as the span's choices.
func (w *worker[K]) recordBest(s span) {
	best, places := w.best[:s.count], w.bestPlaces[:s.count]
	if w.parts == 1 && w.int64s != nil && w.values == nil && !w.reversed && len(w.places) == 1 {
		indices, floor := w.int64s[s.first:][:len(best)], w.Floor
		for i, key := range best {
			if indices[i] = int64(places[i]); key < floor {
				indices[i] = -1
			}
		}
		return
	}
	for i, key := range best {
		e := noEntry
		if key >= w.Floor {
			e = topk.Entry{Key: int64(key), Index: int64(s.from) + int64(places[i])}
		}
		if w.parts == 1 {
			w.write(s.first+i, 0, e)
		} else {
			w.selection(s.first+i, w.partNumber)[0] = e
		}
	}
}
