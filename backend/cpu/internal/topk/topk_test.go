package topk

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/internal/op"
)

func TestSplitSelectionsMergeToTheBestOfAll(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		n, parts := 1+rng.IntN(600), 1+rng.IntN(5)
		k, spread := 1+rng.IntN(1+rng.IntN(n)), uint(rng.IntN(64))
		all := make([]Entry, n)
		for i, index := range rng.Perm(n) {
			all[i] = Entry{Key: int64(rng.Uint64()) >> spread, Index: int64(index) << 30}
		}
		lists := make([][]Entry, parts)
		for p := range lists {
			part := all[p*n/parts : (p+1)*n/parts]
			var s Selector
			s.Reset(t.Context(), make([]Entry, Room(k, len(part))), k)
			for _, e := range part {
				s.Add(e)
			}
			lists[p] = s.Sorted()
		}
		got := Merge(make([]Entry, k/2), lists)
		got = append(got, Merge(make([]Entry, k-k/2), lists)...)
		slices.SortFunc(all, func(a, b Entry) int { return cmp.Or(cmp.Compare(b.Key, a.Key), cmp.Compare(a.Index, b.Index)) })
		if !slices.Equal(got, all[:k]) {
			t.Fatalf("best %d of %d in %d parts:\n got %v\nwant %v", k, n, parts, got, all[:k])
		}
	}
}

func TestCancelledSortMovesAlmostNothing(t *testing.T) {
	const n = 4 * checkInterval
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var s Selector
	s.Reset(ctx, make([]Entry, n), n)
	for i := range int64(n) {
		s.Add(Entry{Key: i, Index: i})
	}
	moved := 0
	for i, e := range s.Sorted() {
		if e.Index != int64(i) {
			moved++
		}
	}
	if moved > 2 {
		t.Errorf("%d entries moved, want only the pivot's exchange", moved)
	}
}

func TestFloatsKeepTheirValues(t *testing.T) {
	values := []float64{2, math.Copysign(0, -1), math.NaN(), -2, 0, math.Inf(-1), 1}
	for order, want := range map[Order][]int{
		{op.Max, false}:    {2, 0, 6, 1},
		{op.Max, true}:     {0, 6, 1, 4},
		{op.Min, false}:    {2, 5, 3, 1},
		{op.AbsMax, true}:  {5, 0, 3, 6},
		{op.AbsMin, false}: {2, 1, 4, 6},
	} {
		var s Selector
		s.Reset(t.Context(), make([]Entry, 4), 4)
		for index, v := range slices.Backward(values) {
			if !(order.Score(v) < Threshold(&s)) {
				order.Offer(&s, v, index)
			}
		}
		var got []int
		for _, e := range s.Sorted() {
			v, index := Decode(e)
			got = append(got, index)
			if x := values[index]; math.Float64bits(v) != math.Float64bits(x) && (!math.IsNaN(v) || !math.IsNaN(x)) {
				t.Errorf("%v: value %d is %v, want %v", order, index, v, x)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v chose %v, want %v", order, got, want)
		}
	}
}
