package topk

import (
	"context"
	"math/bits"
	"math/rand/v2"
)

// The standard library has no selection, and its sorts cannot be cancelled.

const (
	shortRun      = 12      // entries that insertion sorts faster than partitioning
	checkInterval = 1 << 16 // entries partitioned between looks at the context
)

// insertLast puts e in its place among the sorted entries before the last one,
// which is overwritten.
func insertLast(entries []Entry, e Entry) {
	i := len(entries) - 1
	for ; i > 0 && e.Beats(entries[i-1]); i-- {
		entries[i] = entries[i-1]
	}
	entries[i] = e
}

func sortEntries(ctx context.Context, entries []Entry) {
	for len(entries) > shortRun {
		at, ok := partition(ctx, entries)
		if !ok {
			return
		}
		sortEntries(ctx, entries[:at])
		entries = entries[at+1:]
	}
	for i := 1; i < len(entries); i++ {
		insertLast(entries[:i+1], entries[i])
	}
}

// selectNth puts entry n where sorting would, with the better ones before it.
func selectNth(ctx context.Context, entries []Entry, n int) {
	for len(entries) > shortRun {
		switch at, ok := partition(ctx, entries); {
		case !ok || at == n:
			return
		case n < at:
			entries = entries[:at]
		default:
			entries, n = entries[at+1:], n-at-1
		}
	}
	sortEntries(ctx, entries)
}

// partition moves a pivot to its sorted place, with the better entries before
// it, and returns that place, or false if it was cancelled. The pivot is the
// median of three drawn at random, so no input is reliably slow.
func partition(ctx context.Context, entries []Entry) (int, bool) {
	last := len(entries) - 1
	a, b, c := rand.IntN(last), rand.IntN(last), rand.IntN(last)
	if entries[b].Beats(entries[a]) {
		a, b = b, a
	}
	if entries[c].Beats(entries[b]) {
		b = c
		if entries[c].Beats(entries[a]) {
			b = a
		}
	}
	entries[b], entries[last] = entries[last], entries[b]
	at := 0
	for from := 0; from < last; from += checkInterval {
		if last-from > checkInterval && ctx.Err() != nil {
			return 0, false
		}
		at = moveBetter(entries[:min(from+checkInterval, last)], at, from, entries[last])
	}
	entries[at], entries[last] = entries[last], entries[at]
	return at, true
}

// moveBetter moves the entries of entries[from:] that beat pivot to at and
// onwards, and returns their end. No branch depends on the entries.
func moveBetter(entries []Entry, at, from int, pivot Entry) int {
	const sign = 1 << 63
	for i := from; i < len(entries); i++ {
		e := entries[i]
		entries[i], entries[at] = entries[at], e
		_, lower := bits.Sub64(uint64(e.Index), uint64(pivot.Index), 0)
		_, better := bits.Sub64(uint64(pivot.Key)^sign, uint64(e.Key)^sign, lower)
		at += int(better)
	}
	return at
}
