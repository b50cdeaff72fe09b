package scheduler

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const microsecond = time.Microsecond

// job is a fake task: a name, and how long it really takes on each device.
type job struct {
	name string
	took []time.Duration
}

type rig struct {
	*Scheduler[job]
	mu      sync.Mutex
	batches [][]string
}

// run gives a test, on fake time, devices that sleep through their batches.
func run(t *testing.T, lanes []int, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := new(rig)
		var devices []Device[job]
		for i, n := range lanes {
			devices = append(devices, Device[job]{Lanes: n, Run: func(batch []job) {
				var names []string
				for _, j := range batch {
					if j.name == "panic" {
						panic("planted")
					}
					names = append(names, j.name)
					time.Sleep(j.took[i])
				}
				r.mu.Lock()
				defer r.mu.Unlock()
				r.batches = append(r.batches, names)
			}})
		}
		r.Scheduler = New(devices)
		test(t, r)
	})
}

func task(name string, estimates ...time.Duration) Task[job] {
	return Task[job]{Payload: job{name, estimates}, Estimates: estimates}
}

func keyed(name string, key any, share float64) Task[job] {
	t := task(name, 5*time.Millisecond)
	t.Key, t.Share = key, share
	return t
}

type result struct {
	Outcome
	err error
}

func (r *rig) start(ctx context.Context, t Task[job]) <-chan result {
	done := make(chan result, 1)
	go func() {
		outcome, err := r.Submit(ctx, t)
		done <- result{outcome, err}
	}()
	synctest.Wait()
	return done
}

// all submits tasks in order at one instant and waits for them.
func (r *rig) all(t *testing.T, tasks ...Task[job]) []Outcome {
	var pending []<-chan result
	for _, task := range tasks {
		pending = append(pending, r.start(t.Context(), task))
	}
	var outcomes []Outcome
	for _, done := range pending {
		got := <-done
		if got.err != nil {
			t.Fatal(got.err)
		}
		outcomes = append(outcomes, got.Outcome)
	}
	return outcomes
}

func (r *rig) expectBatches(t *testing.T, want ...[]string) {
	t.Helper()
	if !reflect.DeepEqual(r.batches, want) {
		t.Errorf("batches %v, want %v", r.batches, want)
	}
}

func TestABatchIsWhatGatheredWhileTheLaneWasBusy(t *testing.T) {
	run(t, []int{3}, func(t *testing.T, r *rig) {
		d := 400 * microsecond
		got := r.all(t, task("a", d), task("b", d), task("c", d), task("d", d))
		r.expectBatches(t, []string{"a"}, []string{"b", "c"}, []string{"d"}) // d would make the second too long
		if want := []Outcome{{0, 1, 0}, {0, 2, d}, {0, 2, d}, {0, 1, 3 * d}}; !slices.Equal(got, want) {
			t.Errorf("outcomes %v, want %v", got, want)
		}
	})
}

func TestTasksWithOneKeyMeetUpToAFullShare(t *testing.T) {
	run(t, []int{4}, func(t *testing.T, r *rig) {
		r.all(t, keyed("a", 1, 0.5), keyed("b", 1, 0.5), keyed("x", 2, 0.5), keyed("c", 1, 0.5), keyed("d", 1, 0.5))
		r.expectBatches(t, []string{"a"}, []string{"b", "c"}, []string{"x"}, []string{"d"})
	})
}

func TestAStackIsBookedAtItsWork(t *testing.T) {
	run(t, []int{3}, func(t *testing.T, r *rig) {
		// Alone each is expected to take 5 ms, of which 1 ms is its own. The rig takes 5 ms for each.
		stack := func(n int) (booked time.Duration) {
			first := r.start(t.Context(), keyed("first", 1, 1))
			backlog := &r.devices[0].tiers[1][0].backlog
			before := backlog.Load()
			var last <-chan result
			for range n {
				member := keyed("member", 1, 0.01)
				member.Own = []time.Duration{time.Millisecond}
				last = r.start(t.Context(), member)
			}
			booked = time.Duration(backlog.Load() - before)
			<-first
			<-last
			return booked
		}
		if got := stack(2); got != 5*time.Millisecond {
			t.Errorf("a stack that is bound by what it shares is booked at %v", got)
		}
		if got := stack(20); got != 20*time.Millisecond {
			t.Errorf("a stack of 20 is booked at %v", got)
		}
		for range 20 {
			stack(20)
		}
		if got := stack(20); got < 98*time.Millisecond || got > 100*time.Millisecond {
			t.Errorf("a stack that keeps taking 100 ms is booked at %v", got)
		}
	})
}

func TestLanesRunSideBySideAndShortTasksPassLongOnes(t *testing.T) {
	run(t, []int{4}, func(t *testing.T, r *rig) {
		got := r.all(t, task("long", time.Hour), task("queued", time.Hour), task("middling", long-1), task("a", short-1), task("b", short-1))
		for i, want := range []time.Duration{0, time.Hour, 0, 0, 0} {
			if got[i].Waited != want {
				t.Errorf("task %d waited %v, want %v", i, got[i].Waited, want)
			}
		}
	})
}

func TestPlacementTakesTheEarliestFinish(t *testing.T) {
	run(t, []int{3, 3}, func(t *testing.T, r *rig) {
		big := task("big", 5*time.Second, 2*time.Second)
		var got []int
		for _, o := range r.all(t, task("tiny", microsecond, 30*microsecond), big, big, big, task("insists", Never, time.Second)) {
			got = append(got, o.Device)
		}
		if want := []int{0, 1, 1, 0, 1}; !slices.Equal(got, want) {
			t.Errorf("devices %v, want %v", got, want)
		}
		if _, err := r.Submit(t.Context(), task("nowhere", Never, Never)); err == nil {
			t.Error("a task with no device ran")
		}
	})
}

func TestPlacementLearnsAndForgets(t *testing.T) {
	run(t, []int{3, 3}, func(t *testing.T, r *rig) {
		misjudged := task("t", 30*time.Millisecond, 10*time.Millisecond)
		misjudged.Payload.took = []time.Duration{30 * time.Millisecond, 90 * time.Millisecond}
		var got []int
		for range 4 {
			got = append(got, r.all(t, misjudged)[0].Device)
		}
		time.Sleep(lifetime)
		got = append(got, r.all(t, misjudged)[0].Device)
		if want := []int{1, 1, 0, 0, 1}; !slices.Equal(got, want) {
			t.Errorf("devices %v, want %v", got, want)
		}
	})
}

func TestACancelledTaskShowsOnlyThatItTakesAtLeastSoLong(t *testing.T) {
	for name, c := range map[string]struct {
		estimates []time.Duration
		ran       time.Duration
		want      int
	}{
		"cut short":       {[]time.Duration{Never, 30 * time.Millisecond}, microsecond, 0},
		"already overdue": {[]time.Duration{10 * time.Millisecond, Never}, time.Second, 1},
	} {
		run(t, []int{3, 3}, func(t *testing.T, r *rig) {
			for range 30 {
				cut := task("cut", c.estimates...)
				cut.Payload.took = []time.Duration{c.ran, c.ran}
				ctx, cancel := context.WithTimeout(t.Context(), c.ran/2)
				<-r.start(ctx, cut)
				cancel()
			}
			if got := r.all(t, task("whole", 10*time.Millisecond, 30*time.Millisecond))[0].Device; got != c.want {
				t.Errorf("after tasks that were %s, the next ran on device %d", name, got)
			}
		})
	}
}

func TestCancellation(t *testing.T) {
	run(t, []int{3}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		begin := time.Now()
		running, queued, mate := r.start(ctx, keyed("running", 1, 0.1)), r.start(ctx, keyed("queued", 1, 0.1)), r.start(t.Context(), keyed("mate", 1, 0.1))
		if n := r.Queued(0); n != 2 {
			t.Errorf("%d queued, want 2", n)
		}
		if got := <-queued; !errors.Is(got.err, context.DeadlineExceeded) || time.Since(begin) != time.Millisecond {
			t.Errorf("the queued task gave %v after %v", got.err, time.Since(begin))
		}
		if got := <-running; got.err != nil || time.Since(begin) != 5*time.Millisecond {
			t.Errorf("the running task gave %v after %v, before its device let go of it", got.err, time.Since(begin))
		}
		<-mate
		r.expectBatches(t, []string{"running"}, []string{"mate"})
		r.devices[0].eachLane(func(l *lane[job]) {
			if left := l.backlog.Load(); left != 0 {
				t.Errorf("an idle lane has a backlog of %d", left)
			}
		})
	})
}

// Whoever runs a batch must pass the lane on, however the others' cancellations fall.
func TestEveryTaskRunsOnceOrIsWithdrawn(t *testing.T) {
	run(t, []int{3}, func(t *testing.T, r *rig) {
		var callers sync.WaitGroup
		var done atomic.Int64
		for i := range 500 {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%100)*400*microsecond)
				defer cancel()
				if _, err := r.Submit(ctx, task("t", 400*microsecond)); err == nil {
					done.Add(1)
				}
			})
		}
		callers.Wait()
		if ran := len(slices.Concat(r.batches...)); ran != int(done.Load()) || ran == 0 || ran == 500 {
			t.Errorf("%d of 500 tasks ran, and %d said so", ran, done.Load())
		}
		r.all(t, task("next", microsecond))
	})
}

func TestALaneSurvivesAPanic(t *testing.T) {
	run(t, []int{3}, func(t *testing.T, r *rig) {
		if got := <-r.start(t.Context(), task("panic", microsecond)); got.err == nil {
			t.Error("the panic was not reported")
		}
		r.all(t, task("next", microsecond))
	})
}
