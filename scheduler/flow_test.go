package scheduler

import (
	"context"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// tenant keeps callers busy with tasks of one length.
type tenant struct {
	weight  float64
	callers int
	task    time.Duration

	used, longestWait time.Duration
}

// compete runs tenants for ten seconds, on a device that divides its time equally
// among the batches that are running.
func compete(t *testing.T, timeShared bool, tenants ...*tenant) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		running := 0
		locked := func(f func()) {
			mu.Lock()
			defer mu.Unlock()
			f()
		}
		s := New([]Device[*tenant]{{Lanes: 4, TimeShared: timeShared, Run: func(batch []*tenant) {
			locked(func() { running++ })
			defer locked(func() { running-- })
			for range batch[0].task / time.Millisecond {
				var slice time.Duration
				locked(func() { slice, batch[0].used = time.Duration(running)*time.Millisecond, batch[0].used+time.Millisecond })
				time.Sleep(slice)
			}
		}}})
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		var callers sync.WaitGroup
		for _, who := range tenants {
			for range who.callers {
				callers.Go(func() {
					for ctx.Err() == nil {
						outcome, _ := s.Submit(ctx, Task[*tenant]{Payload: who, Estimates: []time.Duration{who.task}, Tenant: who, Weight: who.weight})
						locked(func() { who.longestWait = max(who.longestWait, outcome.Waited) })
					}
				})
			}
		}
		callers.Wait()
	})
}

func TestTenantsShareALaneByWeight(t *testing.T) {
	for _, timeShared := range []bool{false, true} {
		few, many := &tenant{weight: 3, callers: 2, task: 5 * time.Millisecond}, &tenant{weight: 1, callers: 50, task: 20 * time.Millisecond}
		compete(t, timeShared, few, many)
		if ratio := float64(few.used) / float64(many.used); math.Abs(ratio-3) > 0.3 {
			t.Errorf("time-shared %v: weights of 3 and 1 got %v and %v", timeShared, few.used, many.used)
		}
	}
}

func TestAnIdleTenantsShareIsEveryones(t *testing.T) {
	light := &tenant{weight: 0.01, callers: 2, task: 5 * time.Millisecond}
	if compete(t, true, light); light.used < 10*time.Second {
		t.Errorf("the only tenant got %v of 10s", light.used)
	}
}

func TestASearchDoesNotWaitBehindAFlood(t *testing.T) {
	for timeShared, limit := range map[bool]time.Duration{false: 80 * time.Millisecond, true: 0} {
		search, flood := &tenant{callers: 1, task: 8 * time.Millisecond}, &tenant{callers: 50, task: 40 * time.Millisecond}
		if compete(t, timeShared, search, flood); search.longestWait > limit {
			t.Errorf("time-shared %v: the search waited %v", timeShared, search.longestWait)
		}
	}
}

func TestARunningTaskLearnsThatOthersWait(t *testing.T) {
	run(t, []int{3}, func(t *testing.T, r *rig) {
		var contended func() bool
		loop := task("loop", time.Hour)
		loop.Starting = func(c func() bool) { contended = c }
		done := r.start(t.Context(), loop)
		r.all(t, task("in another lane", microsecond))
		alone := contended()
		ctx, cancel := context.WithCancel(t.Context())
		waiter := r.start(ctx, task("waiter", time.Hour))
		wanted := contended()
		cancel()
		if <-waiter; alone || !wanted || contended() {
			t.Errorf("contended is %v alone, %v with a waiter and %v once that has left", alone, wanted, contended())
		}
		<-done
	})
}

func TestATaskThatCanPauseRunsAlone(t *testing.T) {
	run(t, []int{3}, func(t *testing.T, r *rig) {
		loop := task("loop", microsecond)
		loop.Starting = func(func() bool) {}
		r.all(t, task("first", microsecond), loop, task("a", microsecond), task("b", microsecond))
		r.expectBatches(t, []string{"first"}, []string{"loop"}, []string{"a", "b"})
	})
}

func TestAQuickFailureDoesNotMakeADeviceSeemQuick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New([]Device[bool]{{Run: func([]bool) {}}, {Run: func([]bool) {}, StoppedEarly: func(failed bool) bool { return failed }}})
		for range 30 {
			_, _ = s.Submit(t.Context(), Task[bool]{Payload: true, Estimates: []time.Duration{Never, 30 * time.Millisecond}})
		}
		if got, err := s.Submit(t.Context(), Task[bool]{Estimates: []time.Duration{10 * time.Millisecond, 30 * time.Millisecond}}); got.Device != 0 || err != nil {
			t.Errorf("the next task ran on device %d: %v", got.Device, err)
		}
	})
}
