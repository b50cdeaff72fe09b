package scheduler

import (
	"context"
	"time"
)

// anticipation lets a stack wait briefly for the callers of the one before it.
//
// Callers that call again as soon as they are answered fall into two groups, each of
// which queues while the other runs, so the work that they share is done twice. One
// short wait merges the groups. It lasts no longer than one task takes alone, which is
// the most that merging can save. Callers that arrive independently do not come back in
// that time, so each wait that runs out makes the next ones rarer.
//
// The lane's mutex guards it.
type anticipation struct {
	// Of the last stack: its key, how full it was, and how many tasks have yet to follow it.
	key      any
	share    float64
	missing  int
	deadline time.Time

	over    chan struct{} // not nil while a stack waits
	backoff int           // how many waits are skipped after one that runs out
	skip    int           // and how many of those are left
}

// maxBackoff keeps waits that run out to under one in a hundred stacks.
const maxBackoff = 255

// expect notes a stack that has just ended. Timers are too coarse for a limit under a
// millisecond.
func (a *anticipation) expect(key any, share float64, tasks int, limit time.Duration) {
	if a.missing = 0; limit >= time.Millisecond {
		a.key, a.share, a.missing, a.deadline = key, share, tasks, time.Now().Add(limit)
	}
}

// arrive notes a new task. The wait is over if it was the last one expected, or if the
// lane now has another batch to run.
func (a *anticipation) arrive(contended bool) {
	if a.missing--; contended {
		a.missing = 0
	}
	if a.missing <= 0 && a.over != nil {
		close(a.over)
		a.over = nil
	}
}

// begin reports whether a stack that is about to run should wait, and then sets over.
func (a *anticipation) begin(key any, share float64) bool {
	if a.missing <= 0 || key != a.key || share+a.share > 1 || !time.Now().Before(a.deadline) {
		return false
	}
	if a.skip > 0 {
		a.skip--
		return false
	}
	a.over = make(chan struct{})
	return true
}

// end notes how a wait ended.
func (a *anticipation) end() {
	if a.over == nil {
		a.backoff /= 2
		return
	}
	a.backoff = min(4*a.backoff+3, maxBackoff)
	a.over, a.skip = nil, a.backoff
}

// anticipate may wait for more tasks to join b, if that is the lane's only batch. The
// caller holds l.mu, which is released meanwhile.
func (l *lane[T]) anticipate(ctx context.Context, b *batch[T]) {
	a := &l.anticipation
	if l.batches.Load() > 1 || !a.begin(b.key, b.share) {
		return
	}
	over, timer := a.over, time.NewTimer(time.Until(a.deadline))
	defer timer.Stop()
	l.mu.Unlock()
	select {
	case <-over:
	case <-timer.C:
	case <-ctx.Done():
	}
	l.mu.Lock()
	a.end()
}
