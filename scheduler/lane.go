package scheduler

import (
	"context"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxBatch bounds a batch of unrelated tasks, each of which waits for the last.
const maxBatch = 64

// ticket is a submitted task. Its lane owns it from enqueue until it is called
// or withdrawn.
type ticket[T any] struct {
	Task[T]
	submitted time.Time
	cost      time.Duration // the corrected estimate
	// called is closed when the task has run, or when it leads: it is first in the
	// lane's next batch, which its goroutine must now run.
	called  chan struct{}
	leads   bool
	outcome Outcome
	err     error
}

type batch[T any] struct {
	key     any
	tickets []*ticket[T]
	cost    time.Duration
	share   float64
}

// accepts reports whether t may join.
func (b *batch[T]) accepts(t *ticket[T]) bool {
	if b.key == nil {
		return t.Key == nil && len(b.tickets) < maxBatch && b.cost+t.cost <= short
	}
	return t.Key == b.key && b.share+t.Share <= 1
}

// count adds t to the batch's totals, and returns how much longer it became.
func (b *batch[T]) count(t *ticket[T]) time.Duration {
	before := b.cost
	if b.share += t.Share; b.key == nil {
		b.cost += t.cost
	} else {
		b.cost = max(b.cost, t.cost)
	}
	return b.cost - before
}

// lane runs one batch at a time. A batch is what gathered while it was busy.
//
// It has no goroutine. Each batch runs on that of its first task, so a task that
// finds the lane idle is never handed from one goroutine to another.
type lane[T any] struct {
	device   *device[T]
	backlog  atomic.Int64 // the cost of the batches queued and running
	payloads []T          // the leader's

	mu    sync.Mutex
	busy  bool // it has a leader
	queue []*batch[T]
}

var keySeed = maphash.MakeSeed()

// laneChoices is how many lanes a task compares. A few spread the load almost
// as well as all would, and the cost stays flat as cores are added.
const laneChoices = 4

// laneFor sends tasks with one key to one lane, where they meet, and any other
// to a lane with little backlog.
func (d *device[T]) laneFor(cost time.Duration, key any) *lane[T] {
	lanes := d.tiers[0]
	if cost >= long {
		lanes = d.tiers[2]
	} else if cost >= short {
		lanes = d.tiers[1]
	}
	if key != nil {
		return lanes[maphash.Comparable(keySeed, key)%uint64(len(lanes))]
	}
	start := rand.N(len(lanes))
	best := lanes[start]
	for i := 1; i < min(laneChoices, len(lanes)); i++ {
		if l := lanes[(start+i)%len(lanes)]; l.backlog.Load() < best.backlog.Load() {
			best = l
		}
	}
	return best
}

// enqueue reports whether t must wait to be called. If not, it leads.
func (l *lane[T]) enqueue(t *ticket[T]) (waits bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.queue, func(b *batch[T]) bool { return b.accepts(t) })
	if i < 0 {
		i, l.queue = len(l.queue), append(l.queue, &batch[T]{key: t.Key})
	}
	b := l.queue[i]
	b.tickets = append(b.tickets, t)
	l.backlog.Add(int64(b.count(t)))
	if l.busy {
		t.called = make(chan struct{})
		return true
	}
	l.busy, t.leads = true, true
	return false
}

// withdraw reports false if t leads or has started.
func (l *lane[T]) withdraw(t *ticket[T]) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.leads {
		return false
	}
	for i, b := range l.queue {
		at := slices.Index(b.tickets, t)
		if at < 0 {
			continue
		}
		l.backlog.Add(-int64(b.cost))
		*b = batch[T]{key: b.key, tickets: slices.Delete(b.tickets, at, at+1)}
		for _, other := range b.tickets {
			l.backlog.Add(int64(b.count(other)))
		}
		if len(b.tickets) == 0 {
			l.queue = slices.Delete(l.queue, i, i+1)
		}
		return true
	}
	return false
}

func (l *lane[T]) queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for _, b := range l.queue {
		n += len(b.tickets)
	}
	return n
}

// lead runs the first batch, and passes the lane on. ctx is the leader's.
func (l *lane[T]) lead(ctx context.Context) {
	l.mu.Lock()
	b := l.queue[0]
	l.queue = slices.Delete(l.queue, 0, 1)
	l.mu.Unlock()

	start := time.Now()
	err := l.run(b)
	// A cancelled task may have stopped early, so it can only raise an estimate.
	if t, took := b.tickets[0], time.Since(start); len(b.tickets) == 1 && err == nil && (took > t.cost || ctx.Err() == nil) {
		l.device.corrections.observe(t.Class, t.Estimates[t.outcome.Device], took, start)
	}
	l.backlog.Add(-int64(b.cost))
	for _, t := range b.tickets {
		t.outcome.BatchSize, t.outcome.Waited, t.err = len(b.tickets), start.Sub(t.submitted), err
		if !t.leads {
			close(t.called)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busy = len(l.queue) > 0; l.busy {
		next := l.queue[0].tickets[0]
		next.leads = true
		close(next.called)
	}
}

func (l *lane[T]) run(b *batch[T]) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("batch panicked: %v", p)
		}
		l.payloads = slices.Delete(l.payloads, 0, len(l.payloads))
	}()
	for _, t := range b.tickets {
		l.payloads = append(l.payloads, t.Payload)
	}
	l.device.run(l.payloads)
	return nil
}
