package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/linalgd/linalgd/internal/wire"
)

// In each stall timeout a caller must move minProgress bytes, or one part in
// progressDivisor of what it has reserved if that is more. A trickle therefore
// cannot keep a reservation, and a transfer lasts at most that many timeouts.
const (
	minProgress     = 64 << 10
	progressDivisor = 32
)

// transfer moves chunks, and gives up on a caller that stalls.
func (c *call) transfer(verb string, total prometheus.Counter, move func(wire.Stream, func(int)) error) error {
	timeout, progress := c.server.config.StallTimeout, 0
	reserved := c.reservation.bytes
	for _, e := range c.missing() {
		reserved += e.Spec.Bytes()
	}
	required := max(minProgress, reserved/progressDivisor)
	stalled := time.AfterFunc(timeout, func() {
		c.end(wire.Errorf(wire.Stalled, "the caller %s less than %s of whole chunks in %v", verb, size(required), timeout))
	})
	defer stalled.Stop()
	return move(c.stream, func(n int) {
		total.Add(float64(n))
		if progress += n; progress >= required {
			progress = 0
			stalled.Reset(timeout)
		}
	})
}
