package scheduler

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// stacker is a device on which a stack of any size takes as long as one task.
type stacker struct {
	*Scheduler[time.Time]
	stacks int
	// late counts the stacks that started after both the device and a task were ready.
	late        int
	longestIdle time.Duration
	free        time.Time
}

const stackTime = 5 * time.Millisecond

func newStacker() *stacker {
	s := new(stacker)
	s.Scheduler = New([]Device[time.Time]{{Run: func(submitted []time.Time) {
		if idle := min(time.Since(submitted[0]), time.Since(s.free)); idle > 0 {
			s.late, s.longestIdle = s.late+1, max(s.longestIdle, idle)
		}
		time.Sleep(stackTime)
		s.stacks, s.free = s.stacks+1, time.Now()
	}}})
	return s
}

func (s *stacker) call() {
	_, _ = s.Submit(context.Background(), Task[time.Time]{Payload: time.Now(), Estimates: []time.Duration{stackTime}, Key: 1, Share: 1.0 / 256})
}

// repeat has callers call again and again, each time after a pause of about the given length.
func (s *stacker) repeat(callers, calls int, pause time.Duration) {
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			for range calls {
				time.Sleep(pause + time.Duration(i)*microsecond)
				s.call()
			}
		})
	}
	all.Wait()
}

// arrive makes calls at independent times, with the given mean gap.
func (s *stacker) arrive(calls int, gap time.Duration) {
	var all sync.WaitGroup
	rng := rand.New(rand.NewPCG(1, 2))
	for range calls {
		time.Sleep(time.Duration(rng.ExpFloat64() * float64(gap)))
		all.Go(s.call)
	}
	all.Wait()
}

func TestCallersThatCallAgainAtOnceMakeOneStack(t *testing.T) {
	for _, callers := range []int{2, 7, 64} {
		synctest.Test(t, func(t *testing.T) {
			s := newStacker()
			if s.repeat(callers, 100, time.Millisecond); s.stacks > 102 {
				t.Errorf("%d callers took %d stacks for 100 calls each", callers, s.stacks)
			}
		})
	}
}

func TestALoneCallerNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStacker()
		if s.repeat(1, 100, time.Millisecond); s.late > 0 {
			t.Errorf("%d of its calls waited", s.late)
		}
	})
}

func TestIndependentCallersSeldomWait(t *testing.T) {
	for _, gap := range []time.Duration{4 * stackTime, stackTime, stackTime / 4, stackTime / 16} {
		synctest.Test(t, func(t *testing.T) {
			s := newStacker()
			if s.arrive(int(2000*max(stackTime/gap, 1)), gap); s.late*50 > s.stacks || s.longestIdle > stackTime {
				t.Errorf("with calls %v apart, %d of %d stacks waited, for up to %v", gap, s.late, s.stacks, s.longestIdle)
			}
		})
	}
}

func TestWaitingResumesWhenItPaysAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStacker()
		s.arrive(2000, stackTime/4)
		s.repeat(8, maxBackoff, time.Millisecond)
		s.stacks = 0
		if s.repeat(8, 100, time.Millisecond); s.stacks > 102 {
			t.Errorf("8 callers took %d stacks for 100 calls each", s.stacks)
		}
	})
}

func TestWhatEndsAWait(t *testing.T) {
	// A stack of two runs from 5 to 15 ms. Task b arrives at 6 ms, and the event is at 16 ms.
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		share  float64 // b's
		keys   []int   // of the tasks that the event submits
		cancel bool
		start  time.Duration
	}{
		"the time of one task":    {0.1, nil, false, 20 * ms},
		"one of two callers":      {0.1, []int{1}, false, 20 * ms},
		"both callers":            {0.1, []int{1, 1}, false, 16 * ms},
		"other work":              {0.1, []int{2}, false, 16 * ms},
		"cancellation":            {0.1, nil, true, 16 * ms},
		"no room for the callers": {0.9, nil, false, 15 * ms},
	} {
		run(t, []int{3}, func(t *testing.T, r *rig) {
			for _, key := range []int{0, 1, 1} {
				r.start(t.Context(), keyed("a", key, 0.1))
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			time.Sleep(6 * ms)
			b := r.start(ctx, keyed("b", 1, c.share))
			time.Sleep(10 * ms)
			for _, key := range c.keys {
				r.start(t.Context(), keyed("c", key, 0.1))
			}
			if c.cancel {
				cancel()
			}
			if got := 6*ms + (<-b).Waited; got != c.start {
				t.Errorf("%s: b started at %v, want %v", name, got, c.start)
			}
			time.Sleep(time.Second) // for the rest to end
		})
	}
}
