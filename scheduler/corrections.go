package scheduler

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// A measurement moves a factor by this part of the way, and counts as at
	// most outlier times it, so one descheduled thread does not redirect traffic.
	learningRate = 0.25
	outlier      = 4
	// lifetime is how long a factor lasts unconfirmed. A device that was slow once,
	// and so gets no work, is tried again after it.
	lifetime = 30 * time.Second
)

// corrections holds, by class and size of task, how much longer than estimated
// one device has been taking. Classes that collide share a factor, and racing
// updates may lose one another: both cost only accuracy.
type corrections [1021]struct {
	factor  atomic.Uint64 // a float64
	updated atomic.Int64  // Unix nanoseconds
}

// sizes is how many slots a class has, one for each fourfold step of the estimate.
const sizes = 33

func (c *corrections) slot(class uint64, estimate time.Duration) int {
	return int((class + uint64(bits.Len64(uint64(estimate))/2)) % uint64(len(c)))
}

func (c *corrections) factor(slot int, now time.Time) float64 {
	if now.UnixNano()-c[slot].updated.Load() > int64(lifetime) {
		return 1
	}
	return math.Float64frombits(c[slot].factor.Load())
}

func (c *corrections) apply(class uint64, estimate time.Duration, now time.Time) time.Duration {
	return time.Duration(float64(estimate) * c.factor(c.slot(class, estimate), now))
}

func (c *corrections) observe(class uint64, estimate, took time.Duration, start time.Time) {
	slot := c.slot(class, estimate)
	old := c.factor(slot, start)
	seen := min(max(float64(took)/float64(max(estimate, 1)), old/outlier), old*outlier)
	c[slot].factor.Store(math.Float64bits(old + learningRate*(seen-old)))
	c[slot].updated.Store(start.Add(took).UnixNano())
}
