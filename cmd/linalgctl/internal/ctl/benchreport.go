package ctl

import (
	"fmt"
	"maps"
	"math"
	"math/bits"
	"os"
	"slices"
	"strings"
	"time"
)

// A histogram counts latencies, each rounded down to its first
// histogramBits bits. Its size does not grow with the number of calls.
type histogram map[time.Duration]int64

// histogramBits keeps a latency within 0.4%.
const histogramBits = 9

func (h histogram) add(d time.Duration) { h[leadingBits(d, histogramBits)]++ }

func leadingBits(d time.Duration, n int) time.Duration {
	drop := max(bits.Len64(uint64(d))-n, 0)
	return d >> drop << drop
}

// quantile returns the least latency that a share q of the calls did not
// exceed, or 0 if there were none.
func (h histogram) quantile(q float64, calls int64) time.Duration {
	left := int64(math.Ceil(q * float64(calls)))
	for _, d := range slices.Sorted(maps.Keys(h)) {
		if left -= h[d]; left <= 0 {
			return d
		}
	}
	return 0
}

// A bar counts the calls that took from From up to To seconds.
type bar struct {
	From  float64 `json:"from_seconds"`
	To    float64 `json:"to_seconds"`
	Calls int64   `json:"calls"`
}

// bars returns two bars for each doubling, from the fastest call to the slowest.
func (h histogram) bars() []bar {
	bars := []bar{}
	var to time.Duration
	for i, d := range slices.Sorted(maps.Keys(h)) {
		if i == 0 {
			to = leadingBits(d, 2)
		}
		for to <= d {
			from := to
			to += max(leadingBits(from, 1)/2, 1)
			bars = append(bars, bar{From: from.Seconds(), To: to.Seconds()})
		}
		bars[len(bars)-1].Calls += h[d]
	}
	return bars
}

// A report is what bench prints.
type report struct {
	Callers   int     `json:"callers"`
	Calls     int64   `json:"calls"`
	Errors    int64   `json:"errors"`
	Seconds   float64 `json:"seconds"`
	Rate      float64 `json:"calls_per_second"`
	Sent      float64 `json:"sent_bytes_per_second"`
	Received  float64 `json:"received_bytes_per_second"`
	Batch     float64 `json:"mean_batch_size"`
	P50       float64 `json:"p50_seconds"`
	P90       float64 `json:"p90_seconds"`
	P99       float64 `json:"p99_seconds"`
	Max       float64 `json:"max_seconds"`
	Histogram []bar   `json:"histogram"`
}

func (t *tally) report(callers int, elapsed time.Duration) report {
	seconds := max(elapsed, 1).Seconds()
	quantile := func(q float64) float64 { return t.latencies.quantile(q, t.calls).Seconds() }
	return report{
		Callers: callers, Calls: t.calls, Errors: t.errors, Seconds: seconds,
		Rate: float64(t.calls) / seconds, Sent: float64(t.sent) / seconds, Received: float64(t.received) / seconds,
		Batch: float64(t.batched) / float64(max(t.calls, 1)),
		P50:   quantile(0.5), P90: quantile(0.9), P99: quantile(0.99), Max: quantile(1),
		Histogram: t.latencies.bars(),
	}
}

// barWidth is the length of the longest bar that is drawn.
const barWidth = 40

func (r report) print(json bool) error {
	if json {
		return printJSON(r)
	}
	duration := func(seconds float64) time.Duration { return brief(time.Duration(seconds * float64(time.Second))) }
	var text strings.Builder
	fmt.Fprintf(&text, "calls       %d succeeded and %d failed in %v, %d at a time\n", r.Calls, r.Errors, duration(r.Seconds), r.Callers)
	fmt.Fprintf(&text, "rate        %.1f calls/s, in batches of %.1f\n", r.Rate, r.Batch)
	fmt.Fprintf(&text, "throughput  %s/s sent, %s/s received\n", byteCount(int64(r.Sent)), byteCount(int64(r.Received)))
	fmt.Fprintf(&text, "latency     p50 %v, p90 %v, p99 %v, max %v\n", duration(r.P50), duration(r.P90), duration(r.P99), duration(r.Max))
	var most int64
	for _, b := range r.Histogram {
		most = max(most, b.Calls)
	}
	for _, b := range r.Histogram {
		length := int((barWidth*b.Calls + most - 1) / most)
		fmt.Fprintf(&text, "%10v to %-8v %9d %s\n", duration(b.From), duration(b.To), b.Calls, strings.Repeat("█", length))
	}
	_, err := os.Stdout.WriteString(text.String())
	return err
}
