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

// ticket is a submitted task. Its lane owns it from enqueue until done is closed
// or it is withdrawn.
type ticket[T any] struct {
	Task[T]
	submitted time.Time
	cost      time.Duration // the corrected estimate
	// done is closed when the waiting is over: either the task has run, or runsBatch
	// is set and its goroutine must now run that flow's first batch.
	done      chan struct{}
	runsBatch *flow[T]
	outcome   Outcome
	err       error
}

// lane runs one batch at a time, or one for each of a few tenants if its device is
// time-shared. A batch is what gathered while the lane was busy, or during an [anticipation].
//
// It has no goroutine. Each batch runs on that of its first task, so a task that
// finds the lane idle is never handed from one goroutine to another.
type lane[T any] struct {
	device  *device[T]
	backlog atomic.Int64 // the cost of the batches queued and running
	batches atomic.Int64 // and their number

	mu           sync.Mutex
	flows        flows[T]
	anticipation anticipation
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

// enqueue reports whether t must wait for done. If not, it runs a batch.
func (l *lane[T]) enqueue(t *ticket[T]) (waits bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flows.charge(t.submitted)
	f := l.flows.activate(&t.Task)
	b := l.flows.batchFor(t, f)
	if b == nil {
		b = &batch[T]{key: t.Key}
		f.queue = append(f.queue, b)
		l.batches.Add(1)
	}
	l.backlog.Add(int64(b.add(t, &l.device.corrections)))
	l.anticipation.arrive(l.batches.Load() > 1)
	if l.dispatch(); t.runsBatch != nil {
		return false
	}
	t.done = make(chan struct{})
	return true
}

// dispatch wakes the first task of each batch that may start. The batch stays in
// its queue, open to more tasks, until that task's goroutine runs it.
func (l *lane[T]) dispatch() {
	for f := l.flows.next(l.device.TimeShared); f != nil; f = l.flows.next(l.device.TimeShared) {
		f.running = true
		l.flows.running++
		first := f.queue[0].tickets[0]
		if first.runsBatch = f; first.done != nil {
			close(first.done)
		}
	}
}

// withdraw reports false if t has started, or is due to run a batch.
func (l *lane[T]) withdraw(t *ticket[T]) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.runsBatch != nil {
		return false
	}
	for _, f := range l.flows.all {
		i := slices.IndexFunc(f.queue, func(b *batch[T]) bool { return slices.Contains(b.tickets, t) })
		if i < 0 {
			continue
		}
		b := f.queue[i]
		l.backlog.Add(-int64(b.cost))
		rest := slices.DeleteFunc(b.tickets, func(other *ticket[T]) bool { return other == t })
		*b = batch[T]{key: b.key}
		for _, other := range rest {
			l.backlog.Add(int64(b.add(other, &l.device.corrections)))
		}
		if len(rest) == 0 {
			f.queue = slices.Delete(f.queue, i, i+1)
			l.batches.Add(-1)
		}
		return true
	}
	return false
}

func (l *lane[T]) queued() (tasks int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flows.all {
		for _, b := range f.queue {
			tasks += len(b.tickets)
		}
	}
	return tasks
}

// runNext runs f's first batch, and passes the lane on. ctx is its first task's.
func (l *lane[T]) runNext(ctx context.Context, f *flow[T]) {
	l.mu.Lock()
	b := f.queue[0]
	l.anticipate(ctx, b)
	f.queue = slices.Delete(f.queue, 0, 1)
	l.mu.Unlock()

	start := time.Now()
	complete, err := l.run(f, b)
	took := time.Since(start)
	// A batch that stopped early can only raise an estimate.
	if (len(b.tickets) == 1 || b.key != nil) && err == nil && (took > b.cost || complete && ctx.Err() == nil) {
		class, estimate := b.estimate()
		l.device.corrections.observe(class, estimate, took, start)
	}
	l.backlog.Add(-int64(b.cost))
	l.batches.Add(-1)
	if b.key != nil {
		l.mu.Lock()
		l.anticipation.expect(b.key, b.share, len(b.tickets), min(took, b.tickets[0].cost))
		l.mu.Unlock()
	}
	for _, t := range b.tickets {
		t.outcome.BatchSize, t.outcome.Waited, t.err = len(b.tickets), start.Sub(t.submitted), err
		if t.runsBatch == nil {
			close(t.done)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.flows.charge(start.Add(took))
	f.running = false
	l.flows.running--
	l.dispatch()
}

func (l *lane[T]) run(f *flow[T], b *batch[T]) (complete bool, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("batch panicked: %v", p)
		}
		f.payloads = slices.Delete(f.payloads, 0, len(f.payloads))
	}()
	for _, t := range b.tickets {
		if f.payloads = append(f.payloads, t.Payload); t.Starting != nil {
			t.Starting(func() bool { return l.batches.Load() > 1 })
		}
	}
	l.device.Run(f.payloads)
	return l.device.StoppedEarly == nil || !slices.ContainsFunc(f.payloads, l.device.StoppedEarly), nil
}
