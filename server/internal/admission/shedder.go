package admission

import (
	"sync"
	"time"
)

const (
	// minCalls are always let in, so that the server stays busy and the slowdown is
	// measured afresh.
	minCalls = 4
	// usable is the part of a call's time that it may be expected to take.
	usable = 0.6
	// sheddingLasts is how long shedding goes on after the last sign of overload.
	sheddingLasts = time.Second
	// smoothing is the weight of one call in the averages.
	smoothing = 1.0 / 16
)

// Shedder refuses calls that would miss their deadlines behind those already under
// way. It starts only once a call has missed its own in a crowd, so a wrong
// estimate costs nothing to callers who are being served in time.
//
// A call is expected to take the estimated work under way, its own included, times
// the slowdown that recent calls met. That covers whatever the estimates leave out.
type Shedder struct {
	mu         sync.Mutex
	calls      int
	work       time.Duration
	took, met  float64 // averages of recent calls' times, and of the work under way when they began
	overloaded time.Time
}

// Pass is a call that a [Shedder] let in.
type Pass struct {
	shedder         *Shedder
	work, met       time.Duration
	crowded         bool
	began, deadline time.Time
}

// Enter reports false for a call that is refused. A zero deadline is none.
func (s *Shedder) Enter(work time.Duration, now, deadline time.Time) (Pass, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	crowded := s.calls >= minCalls
	if crowded && !deadline.IsZero() && now.Sub(s.overloaded) < sheddingLasts &&
		float64(s.work+work)*s.took/s.met > usable*float64(deadline.Sub(now)) {
		s.overloaded = now
		return Pass{}, false
	}
	s.calls, s.work = s.calls+1, s.work+work
	return Pass{s, work, s.work, crowded, now, deadline}, true
}

// Leave ends the call. It does nothing to a zero Pass.
func (p Pass) Leave(succeeded bool) {
	s := p.shedder
	if s == nil {
		return
	}
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls, s.work = s.calls-1, s.work-p.work
	// A caller's own timer fires a little before the server's.
	took := now.Sub(p.began)
	missed := !succeeded && !p.deadline.IsZero() && took >= p.deadline.Sub(p.began)*9/10
	if missed && p.crowded {
		s.overloaded = now
	}
	if succeeded || missed {
		s.took += smoothing * (float64(took) - s.took)
		s.met += smoothing * (float64(p.met) - s.met)
	}
}
