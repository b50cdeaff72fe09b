// Package parallel splits a kernel's work over threads. It keeps no goroutines and
// no queue between calls, so an idle process does nothing and concurrent calls
// share no lock.
package parallel

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// For runs body(worker, i) once for each i in [0, n), on at most workers
// goroutines, the caller's among them, and returns when all have stopped. worker
// is below workers, and no two bodies with the same worker run at once. Each
// worker gets its values of i in rising order.
//
// Each i is a slice of work, best between 20 µs and 2 ms: between slices other
// goroutines get the processor and ctx is checked. A longer slice needs a
// [Pacer] of its own. A panic in body is returned as an error.
func For(ctx context.Context, workers, n int, body func(worker, i int)) error {
	if workers = min(workers, n); workers <= 1 {
		var alone queue
		return cmp.Or(alone.drain(ctx, 0, n, body), ctx.Err())
	}
	var shared queue
	var helpers sync.WaitGroup
	var cpus affinity
	failures, spread := make([]error, workers), ctx.Value(affinityKey{}) != nil
	work := func(worker int) {
		if spread {
			cpus.take(workers)
		}
		failures[worker] = shared.drain(ctx, worker, n, body)
	}
	for worker := 1; worker < workers; worker++ {
		helpers.Go(func() { work(worker) })
	}
	// The newest goroutine is reserved for this processor, and an idle one sleeps
	// before it steals it. Yielding starts that goroutine here and now, and puts
	// the caller where an idle processor takes it at once.
	runtime.Gosched()
	work(0)
	helpers.Wait()
	return cmp.Or(cmp.Or(failures...), ctx.Err())
}

type affinityKey struct{}

// WithAffinity returns a context under which [For] may move its threads apart, where
// the operating system starts two on one CPU.
func WithAffinity(ctx context.Context) context.Context {
	return context.WithValue(ctx, affinityKey{}, true)
}

// queue hands out the numbers of the slices.
type queue struct{ taken atomic.Int64 }

func (q *queue) drain(ctx context.Context, worker, n int, body func(worker, i int)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			q.taken.Store(int64(n))
			err = fmt.Errorf("kernel panic: %v", cause)
		}
	}()
	var pacer Pacer
	for {
		i := int(q.taken.Add(1)) - 1
		if i >= n || ctx.Err() != nil {
			return nil
		}
		if n > 1 {
			pacer.Pause()
		}
		body(worker, i)
	}
}

// timeSlice is how long a worker keeps its processor. Yielding goes through the Go
// scheduler's one shared queue, so it must stay rare.
const timeSlice = 500 * time.Microsecond

// Pacer lets other goroutines run during long work. The zero value is ready.
type Pacer struct{ since time.Time }

// Pause yields the processor if this worker has kept it for a time slice.
func (p *Pacer) Pause() {
	switch {
	case p.since.IsZero():
	case time.Since(p.since) < timeSlice:
		return
	default:
		// One turn for each time slice used, so that work in long slices gets no more
		// of the processor than work in short ones.
		for range min(time.Since(p.since)/timeSlice, 16) {
			runtime.Gosched()
		}
	}
	p.since = time.Now()
}
