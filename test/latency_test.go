//go:build unix && production

package test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/linalgd/linalgd/internal/daemontest"
)

func report(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	for unit, share := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99, "max-ms": 1} {
		b.ReportMetric(times[int(share*float64(len(times)-1))].Seconds()*1e3, unit)
	}
	b.ReportMetric(0, "ns/op")
}

// The target is a p99 under 100 ms.
func BenchmarkSmallCallBesideProducts(b *testing.B) {
	d := start(b, "--memory-limit", "2GiB")
	c := connect(b, d.Address)
	ctx, cancel := context.WithCancel(b.Context())
	products := make(chan error)
	for range 2 {
		go func() {
			var err error
			for err == nil {
				err = longProduct(ctx, c)
			}
			products <- err
		}()
	}
	daemontest.Eventually(b, "a product to start", func() bool { return d.Metric("linalgd_batch_size_count") > 0 })
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		check(b, smallCall(ctx, c))
		times = append(times, time.Since(began))
		time.Sleep(2 * time.Millisecond) // back-to-back calls would crowd into the fast moments
	}
	report(b, times)
	cancel()
	for range 2 {
		if err := <-products; !errors.Is(err, context.Canceled) {
			b.Error(err)
		}
	}
}

// The target is 100 ms. A call's memory is released only once every kernel
// thread has left it, so that marks the moment. Polling for it adds a few ms.
func BenchmarkCancelledProduct(b *testing.B) {
	d := start(b, "--memory-limit", "2GiB")
	c, random := connect(b, d.Address), seeded(0)
	var times []time.Duration
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		product := make(chan error, 1)
		go func() { product <- longProduct(ctx, c) }()
		awaitMetric(b, d, "linalgd_batch_size_count", float64(len(times)+1))
		time.Sleep(time.Duration(100+random.IntN(200)) * time.Millisecond)
		began := time.Now()
		cancel()
		awaitMetric(b, d, "linalgd_memory_reserved_bytes", 0)
		times = append(times, time.Since(began))
		if err := <-product; !errors.Is(err, context.Canceled) {
			b.Fatalf("the product ended before it was cancelled: %v", err)
		}
	}
	report(b, times)
}
