package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// flow is one tenant's work in a lane. A lane shares its time by weighted fair
// queueing: the flow that has used the least, for its weight, goes next.
type flow[T any] struct {
	tenant any
	weight float64
	queue  []*batch[T]

	running  bool    // a batch of its own runs, or is about to
	used     float64 // nanoseconds of the lane, divided by the weight
	payloads []T     // of the running batch
}

func (f *flow[T]) isActive() bool { return f.running || len(f.queue) > 0 }

const (
	// maxSideBySide is how many tenants may run at once in a time-shared lane.
	maxSideBySide = 4
	// maxLead is how much more than its share a tenant may have had, and still
	// start beside another. Equal tenants then never wait for each other's batches.
	maxLead = 100 * time.Millisecond
)

// flows are the tenants that have work in a lane, or have had more than their share of it.
type flows[T any] struct {
	all     []*flow[T]
	running int
	charged time.Time // when used was last brought up to date
}

// charge divides the time since the last charge among the running flows.
func (s *flows[T]) charge(now time.Time) {
	elapsed := max(now.Sub(s.charged), 0)
	s.charged = s.charged.Add(elapsed)
	if s.running == 0 {
		s.charged = now
	}
	for _, f := range s.all {
		if f.running {
			f.used += float64(elapsed) / float64(s.running) / f.weight
		}
	}
}

// least returns the flow that has used the least, of those that pass the test, or nil.
func (s *flows[T]) least(test func(*flow[T]) bool) (least *flow[T]) {
	for _, f := range s.all {
		if test(f) && (least == nil || f.used < least.used) {
			least = f
		}
	}
	return least
}

// activate returns the flow for a task that is about to be queued. A tenant earns
// no credit while it is away, and keeps its debt only while others use the lane.
func (s *flows[T]) activate(task *Task[T]) *flow[T] {
	i := slices.IndexFunc(s.all, func(f *flow[T]) bool { return f.tenant == task.Tenant })
	if i < 0 {
		i, s.all = len(s.all), append(s.all, &flow[T]{tenant: task.Tenant})
	}
	own := s.all[i]
	own.weight = cmp.Or(task.Weight, 1)
	first := s.least((*flow[T]).isActive)
	if first != nil {
		own.used = max(own.used, first.used)
	}
	s.all = slices.DeleteFunc(s.all, func(f *flow[T]) bool { return f != own && !f.isActive() && (first == nil || f.used <= first.used) })
	return own
}

// next returns a flow whose first batch may start now, or nil.
func (s *flows[T]) next(timeShared bool) *flow[T] {
	f := s.least(func(f *flow[T]) bool { return !f.running && len(f.queue) > 0 })
	if f == nil || s.running == 0 {
		return f
	}
	if timeShared && s.running < maxSideBySide && (f.used-s.least((*flow[T]).isActive).used)*f.weight <= float64(maxLead) {
		return f
	}
	return nil
}

// batchFor returns a queued batch that t may join, or nil. Tenants share only
// stacks, and only where that cannot put t behind another tenant's queue.
func (s *flows[T]) batchFor(t *ticket[T], own *flow[T]) *batch[T] {
	if i := slices.IndexFunc(own.queue, func(b *batch[T]) bool { return b.accepts(t) }); i >= 0 {
		return own.queue[i]
	}
	for _, f := range s.all {
		if t.Key != nil && f.weight >= own.weight && len(f.queue) > 0 && f.queue[0].accepts(t) {
			return f.queue[0]
		}
	}
	return nil
}
