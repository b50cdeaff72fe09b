package server

import (
	"time"

	"github.com/linalgd/linalgd/server/internal/admission"
)

const (
	// networkRate is roughly the bytes a second at which operands and results move.
	networkRate = 1e9
	// minShedWork is about what refusing a call costs, so there is no gain in refusing less.
	minShedWork = 100 * time.Microsecond
)

// shed refuses a call that is expected to miss its deadline, before it costs anything.
// One that has a resident tensor to upload is let in, since what it sends is kept.
func (c *call) shed(uploads int) (admission.Pass, error) {
	if uploads > 0 || c.isWarm() || c.background {
		return admission.Pass{}, nil
	}
	cost, _ := c.cost()
	work := maxEstimate
	for i, w := range c.server.workers {
		if c.eligible[i] {
			work = min(work, w.computeTime(cost))
		}
	}
	tier := 0
	for _, least := range [...]time.Duration{time.Millisecond, 100 * time.Millisecond} {
		if work >= least {
			tier++
		}
	}
	if work += duration(float64(c.inline+c.block) / networkRate); work < minShedWork {
		return admission.Pass{}, nil
	}
	deadline, _ := c.ctx.Deadline()
	pass, ok := c.tenant.shedders[tier].Enter(work, c.arrived, deadline)
	if !ok {
		c.server.metrics.shed.Inc()
		return pass, busy("behind the calls under way, this one would miss its deadline")
	}
	return pass, nil
}
