package ctl

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestReportAgreesWithTheLatencies(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	total := tally{latencies: histogram{}}
	var all []float64
	for range 4 {
		part := tally{latencies: histogram{}, calls: 250, sent: 500}
		for range part.calls {
			d := time.Duration(rng.Int64N(1 << rng.IntN(36)))
			part.latencies.add(d)
			all = append(all, d.Seconds())
		}
		total.merge(&part)
	}
	slices.Sort(all)
	r := total.report(4, 2*time.Second)
	if r.Rate != 500 || r.Sent != 1000 {
		t.Errorf("%v calls and %v bytes a second, want 500 and 1000", r.Rate, r.Sent)
	}
	for rank, got := range map[int]float64{500: r.P50, 900: r.P90, 990: r.P99, 1000: r.Max} {
		if want := all[rank-1]; got > want || got < 0.996*want {
			t.Errorf("latency %d of 1000 is %v, want %v", rank, got, want)
		}
	}
	for _, b := range r.Histogram {
		n, _ := slices.BinarySearch(all, b.To)
		if b.Calls != int64(n) || n > 0 && all[0] < b.From {
			t.Errorf("bar %+v should count %d calls, from %v", b, n, all[0])
		}
		all = all[n:]
	}
	if len(all) > 0 {
		t.Errorf("%d calls are in no bar", len(all))
	}
}
