//go:build unix && production

package test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

// These benchmarks give the figures of docs/performance.md. Each runs once, for a fixed time.

// crowd is callers that repeat a call with a deadline, and count what comes of it.
type crowd struct {
	succeeded, failed atomic.Int64
	stop              func()
}

func startCrowd(tb testing.TB, callers int, deadline time.Duration, call func(ctx context.Context) error) *crowd {
	c := new(crowd)
	running, stop := context.WithCancel(context.Background())
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for running.Err() == nil {
				ctx, cancel := context.WithTimeout(running, deadline)
				switch err := call(ctx); {
				case err == nil:
					c.succeeded.Add(1)
				case errors.Is(err, client.ErrBusy), errors.Is(err, context.DeadlineExceeded), running.Err() != nil:
					c.failed.Add(1)
				default:
					tb.Error(err)
					stop()
				}
				cancel()
			}
		})
	}
	c.stop = func() { stop(); all.Wait() }
	tb.Cleanup(c.stop)
	return c
}

// rate returns the successes a second over the next d.
func (c *crowd) rate(d time.Duration) float64 {
	before := c.succeeded.Load()
	time.Sleep(d)
	return float64(c.succeeded.Load()-before) / d.Seconds()
}

func matrix(seed, rows, columns int) *tensor.Dense {
	return must(tensor.New(wholes(seeded(seed), rows*columns), rows, columns))
}

// nearest is a top-10 search of a resident matrix.
func nearest(c *client.Client, base client.Stored, options ...client.RunArg) func(context.Context) error {
	query := matrix(0, 1, base.Shape()[1])
	return func(ctx context.Context) error {
		var chain client.Chain
		best := chain.IndexReduce(chain.AddMM(query, base.T()), client.Max, client.Axes(1), client.Top(10))
		_, err := c.Run(ctx, &chain, append(slices.Clip(options), best)...)
		return err
	}
}

func product(c *client.Client, n int) func(context.Context) error {
	a, b := matrix(1, n, n), matrix(2, n, n)
	into := matrix(0, n, n) // shared, since nobody reads it
	return func(ctx context.Context) error {
		_, err := c.AddMM(ctx, a, b, client.Into(into))
		return err
	}
}

func BenchmarkLiveFrozenReplica(b *testing.B) {
	r := startReplicas(b)
	c := connect(b, r.list())
	callers := startCrowd(b, 16, time.Minute, func(ctx context.Context) error { return smallCall(ctx, c) })
	time.Sleep(2 * time.Second)
	before := callers.rate(time.Second)
	r.daemons[0].Signal(syscall.SIGSTOP)
	b.ReportMetric(callers.rate(time.Second)/before, "rate-in-1st-s")
	time.Sleep(time.Second)
	b.ReportMetric(callers.rate(time.Second)/before, "rate-in-3rd-s")
}

func BenchmarkLiveDeadlines(b *testing.B) {
	d := start(b, "--memory-limit", "4GiB")
	for _, n := range []int{4, 64, 640} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			callers := startCrowd(b, n, 200*time.Millisecond, product(connect(b, d.Address), 512))
			time.Sleep(time.Second)
			calls, attempts := callers.succeeded.Load()+callers.failed.Load(), d.Metric("grpc_server_started_total", `"AddMM"`)
			b.ReportMetric(callers.rate(2*time.Second), "successes/s")
			calls, attempts = callers.succeeded.Load()+callers.failed.Load()-calls, d.Metric("grpc_server_started_total", `"AddMM"`)-attempts
			b.ReportMetric(attempts/float64(calls), "attempts/call")
		})
	}
}

func BenchmarkLiveRotation(b *testing.B) {
	d := start(b, "--memory-limit", "256MiB")
	c := connect(b, d.Address)
	var searches []func(context.Context) error
	for i := range 48 {
		searches = append(searches, nearest(c, client.Resident(matrix(i, 8192, 256))))
	}
	var turn atomic.Int64
	callers := startCrowd(b, 2, time.Minute, func(ctx context.Context) error { return searches[turn.Add(1)%48](ctx) })
	for callers.succeeded.Load() < 2*48 && !b.Failed() {
		time.Sleep(10 * time.Millisecond)
	}
	hits, misses := d.Metric("linalgd_resident_hits_total"), d.Metric("linalgd_resident_misses_total")
	b.ReportMetric(callers.rate(2*time.Second), "calls/s")
	hits, misses = d.Metric("linalgd_resident_hits_total")-hits, d.Metric("linalgd_resident_misses_total")-misses
	b.ReportMetric(hits/(hits+misses), "hits/call")
}

func BenchmarkLiveColdReplica(b *testing.B) {
	base := client.Resident(matrix(1, 100_000, 256))
	check(b, nearest(connect(b, start(b).Address), base)(patient(b))) // which hashes it
	d := start(b)
	c, began := connect(b, d.Address), time.Now()
	var sent atomic.Int64
	callers := startCrowd(b, 32, 50*time.Millisecond, func(ctx context.Context) error {
		var stats client.Stats
		err := nearest(c, base, client.WithStats(&stats))(ctx)
		sent.Add(stats.BytesSent)
		return err
	})
	for callers.succeeded.Load() == 0 && time.Since(began) < 10*time.Second {
		time.Sleep(time.Millisecond)
	}
	b.ReportMetric(time.Since(began).Seconds(), "s-to-serve")
	b.ReportMetric(float64(sent.Load())/(4*100_000*256), "sent/size")
}

func BenchmarkLiveNeighbour(b *testing.B) {
	d := start(b, "--memory-limit", "512MiB", "--token-file", tempFile(b, "tokens", "search:s\nbatch:b"))
	c, other := connect(b, d.Address, client.WithToken("s")), connect(b, d.Address, client.WithToken("b"))
	var stats client.Stats
	search := nearest(c, client.Resident(matrix(1, 150_000, 256)), client.WithStats(&stats))
	check(b, search(patient(b)))
	var uploads []func(context.Context) error
	for i := range 12 {
		uploads = append(uploads, nearest(other, client.Resident(matrix(i, 50_000, 256))))
	}
	var turn atomic.Int64
	for _, flood := range []struct {
		name    string
		callers int
		call    func(context.Context) error
	}{
		{"alone", 0, nil}, {"products-1024", 16, product(other, 1024)}, {"products-2048", 16, product(other, 2048)},
		{"uploads", 8, func(ctx context.Context) error { return uploads[turn.Add(1)%12](ctx) }},
	} {
		b.Run(flood.name, func(b *testing.B) {
			startCrowd(b, flood.callers, time.Minute, flood.call)
			time.Sleep(time.Second)
			var took []time.Duration
			for began := time.Now(); time.Since(began) < 3*time.Second; {
				before := time.Now()
				if check(b, search(patient(b))); stats.BytesSent > mib {
					b.Fatal("the search's data was evicted")
				}
				took = append(took, time.Since(before))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1e3, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1e3, "p99-ms")
		})
	}
}
