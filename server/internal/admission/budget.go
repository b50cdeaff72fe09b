// Package admission lets calls in by bytes, fairly and with bounded waiting.
package admission

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ErrBusy is a call that found the waiting room full or waited too long.
var ErrBusy = errors.New("busy")

// Budget admits calls by bytes, each tenant's in order of arrival. Among tenants, the
// one that would then hold the least for its weight goes first. While nobody waits
// it takes no lock.
type Budget struct {
	limit   int64
	room    int
	maxWait time.Duration

	used    atomic.Int64
	waiting atomic.Int64 // in all of the queues
	first   atomic.Pointer[entry]

	mu            sync.Mutex
	queues        map[queueKey][]*entry
	heldBy        map[*Account]int
	present, held int // the waiters in the room, and their bytes
}

type queueKey struct {
	account    *Account
	background bool
}

// NewBudget returns a budget of limit bytes. Callers wait for at most maxWait,
// and together hold at most room bytes while they do.
func NewBudget(limit, room int, maxWait time.Duration) *Budget {
	return &Budget{limit: int64(limit), room: room, maxWait: maxWait, queues: map[queueKey][]*entry{}, heldBy: map[*Account]int{}}
}

// Take reserves n bytes if they are free now, whoever is waiting.
func (b *Budget) Take(n int) bool {
	for {
		used := b.used.Load()
		if int64(n) > b.limit-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+int64(n)) {
			return true
		}
	}
}

// Release returns n bytes, and has the first waiter try again. Call it with 0
// when something else has changed that may let the waiter in.
func (b *Budget) Release(n int) {
	b.used.Add(-int64(n))
	if b.waiting.Load() > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.signal()
	}
}

// Used returns the bytes reserved.
func (b *Budget) Used() int { return int(b.used.Load()) }

// Free returns the bytes not reserved.
func (b *Budget) Free() int { return int(b.limit) - b.Used() }

// Waiting returns the number of callers in Admit's queue.
func (b *Budget) Waiting() int { return int(b.waiting.Load()) }

// NeededBefore returns the Need of the first waiter, or 0 if there is none or w would go before it.
func (b *Budget) NeededBefore(w Waiter) int {
	if first := b.first.Load(); first != nil && !w.goesBefore(first.Waiter) {
		return first.Need
	}
	return 0
}

// Waiter describes a caller that may have to wait.
type Waiter struct {
	Account    *Account
	Background bool // it goes after all that are not
	Need       int  // the bytes that it will use once it is let in
	Adds       int  // the part of those that its account does not hold yet
	Held       int  // the memory that it occupies while it waits
}

func (w Waiter) goesBefore(other Waiter) bool {
	if w.Background != other.Background {
		return other.Background
	}
	return w.Account != other.Account && w.Account.Load(w.Adds) < other.Account.Load(other.Adds)
}

// Admit blocks until try returns true. It calls try, which should Take what the
// caller needs, only when nobody who goes before it is waiting: that is why a tenant's
// small calls cannot starve its large one. The error is [ErrBusy] or the context's.
func (b *Budget) Admit(ctx context.Context, w Waiter, try func() bool) error {
	if b.waiting.Load() == 0 && try() {
		return nil
	}
	e := &entry{w, make(chan struct{}, 1)}
	if !b.enter(e) {
		return ErrBusy
	}
	defer b.leave(e)
	return wait(ctx, b.maxWait, e.turn, try)
}

// awaitFactor is how much longer Await waits than Admit. What it waits for is an
// upload, which may honestly take many seconds.
const awaitFactor = 6

// Await blocks in the waiting room, outside the queue, until done is closed.
// The error is [ErrBusy] or the context's.
func (b *Budget) Await(ctx context.Context, w Waiter, done <-chan struct{}) error {
	e := &entry{Waiter: w}
	if !b.enter(e) {
		return ErrBusy
	}
	defer b.leave(e)
	return wait(ctx, awaitFactor*b.maxWait, done, func() bool { return true })
}

func wait(ctx context.Context, limit time.Duration, signal <-chan struct{}, try func() bool) error {
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for {
		select {
		case <-signal:
			if try() {
				return nil
			}
		case <-timeout.C:
			return ErrBusy
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// entry is a waiter in the room and, if it has a turn, in a queue.
type entry struct {
	Waiter
	turn chan struct{} // the signal to try again
}

func (b *Budget) enter(e *entry) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	// Small waiters refill every gap, so one that is well above their average may
	// overfill the room. So may a tenant that has little of it, by a quarter.
	large := b.present > 0 && e.Held >= 2*b.held/b.present && b.held <= b.room
	modest := b.heldBy[e.Account] < b.room/8 && b.held+e.Held <= b.room+b.room/4
	if b.held+e.Held > b.room && !large && !modest {
		return false
	}
	b.held, b.present = b.held+e.Held, b.present+1
	b.heldBy[e.Account] += e.Held
	if key := (queueKey{e.Account, e.Background}); e.turn != nil {
		b.queues[key] = append(b.queues[key], e)
		b.waiting.Add(1)
		b.signal()
	}
	return true
}

func (b *Budget) leave(e *entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held, b.present = b.held-e.Held, b.present-1
	if b.heldBy[e.Account] -= e.Held; b.heldBy[e.Account] == 0 {
		delete(b.heldBy, e.Account)
	}
	key := queueKey{e.Account, e.Background}
	if i := slices.Index(b.queues[key], e); i >= 0 {
		if b.queues[key] = slices.Delete(b.queues[key], i, i+1); len(b.queues[key]) == 0 {
			delete(b.queues, key)
		}
		b.waiting.Add(-1)
		b.signal()
	}
}

// signal finds the first waiter, and has it try again.
func (b *Budget) signal() {
	var first *entry
	for _, queue := range b.queues {
		if first == nil || queue[0].goesBefore(first.Waiter) {
			first = queue[0]
		}
	}
	if b.first.Store(first); first != nil {
		select {
		case first.turn <- struct{}{}:
		default:
		}
	}
}
