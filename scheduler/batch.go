package scheduler

import "time"

// maxBatch bounds a batch of unrelated tasks, each of which waits for the last.
const maxBatch = 64

// batch is tasks that run together: a stack if they have a key, and otherwise
// short tasks that run one after another.
type batch[T any] struct {
	key     any
	tickets []*ticket[T]
	cost    time.Duration // the corrected estimate, which the lane's backlog holds

	// Of a stack: how full it is, its longest task alone, and its tasks' own work together.
	share        float64
	longest, own time.Duration
}

// accepts reports whether t may join. A task that can pause runs alone, since it
// would not know of the tasks that wait behind it in its own batch.
func (b *batch[T]) accepts(t *ticket[T]) bool {
	if t.Starting != nil || b.tickets[0].Starting != nil {
		return false
	}
	if b.key == nil {
		return t.Key == nil && len(b.tickets) < maxBatch && b.cost+t.cost <= short
	}
	return t.Key == b.key && b.share+t.Share <= 1
}

// add puts t in the batch, and returns how much longer that made it.
func (b *batch[T]) add(t *ticket[T], c *corrections) time.Duration {
	before, device := b.cost, t.outcome.Device
	b.tickets, b.share, b.longest = append(b.tickets, t), b.share+t.Share, max(b.longest, t.Estimates[device])
	if t.Own != nil {
		b.own += t.Own[device]
	}
	if b.key == nil || len(b.tickets) == 1 {
		b.cost += t.cost
	} else {
		class, estimate := b.estimate()
		b.cost = max(b.cost, t.cost, c.apply(class, estimate, t.submitted))
	}
	return b.cost - before
}

// estimate returns the class and the uncorrected time of a lone task or a stack.
// A stack is bound either by what its tasks share or by their own work. Stacks are
// corrected apart from lone tasks, which run different kernels.
func (b *batch[T]) estimate() (class uint64, estimate time.Duration) {
	if class = b.tickets[0].Class; len(b.tickets) > 1 {
		return class + sizes, max(b.longest, b.own)
	}
	return class, b.longest
}
