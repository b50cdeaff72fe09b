package screens

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/pool"
)

const unit = 1 << 10

// rig is a cache with room for two copies, and a device that makes one when it is told to.
type rig struct {
	*Cache
	device.Screener
	budget   *admission.Budget
	outcomes chan error
	failures []error
}

func (r *rig) NewScreen(ctx context.Context, _ op.Operand, host device.ScreenHost) (device.Screen, error) {
	memory, err := host.Allocate(unit)
	if err != nil {
		return nil, err
	}
	select {
	case err := <-r.outcomes:
		return memory, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{budget: admission.NewBudget(3*unit, 0, 0), outcomes: make(chan error)}
		buffers := pool.New(r.budget.Free)
		defer buffers.Close()
		r.Cache = New(Config{Budget: r.budget, Pool: buffers, Reserve: unit, Failed: func(err error) { r.failures = append(r.failures, err) }})
		test(t, r)
		for id := range uint64(4) {
			r.Forget(id)
		}
		r.want(t, 0, 0)
	})
}

// search returns whether the last of so many searches had a copy.
func (r *rig) search(id uint64, times int) (had bool) {
	for range times {
		used := r.Acquire(r, id, op.Operand{})
		if had = used != nil; had {
			r.Release(used)
		}
		synctest.Wait()
	}
	return had
}

func (r *rig) build(id uint64) {
	r.search(id, firstSearches)
	r.outcomes <- nil
	synctest.Wait()
}

func (r *rig) want(t *testing.T, copies, dropping int) {
	t.Helper()
	if bytes, leaving := r.Usage(); bytes != copies*unit || leaving != dropping*unit || r.budget.Used() != bytes {
		t.Fatalf("%d bytes of copies, %d of them dropped, and %d charged; want %d and %d copies", bytes, leaving, r.budget.Used(), copies, dropping)
	}
}

func TestTheSecondSearchStartsACopyThatNobodyWaitsFor(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.search(1, 1)
		r.want(t, 0, 0)
		if r.search(1, 5) {
			t.Error("a search had a copy that is not made yet")
		}
		r.want(t, 1, 0)
		r.outcomes <- nil
		if synctest.Wait(); !r.search(1, 1) {
			t.Error("a search had no copy")
		}
	})
}

func TestCopiesLeaveTheReserveAndAreShedOldestFirst(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.build(1)
		r.build(2)
		r.search(3, firstSearches)
		r.want(t, 2, 0)
		r.search(1, 1)
		if r.Shed(2 * unit); !r.search(1, 1) || r.search(2, retrySearches) || len(r.failures) > 0 {
			t.Errorf("the wrong copy was shed, or lack of room counted as a fault: %v", r.failures)
		}
		r.want(t, 1, 0)
		r.search(2, 1)
		r.want(t, 2, 0) // it is being made again, which Forget must stop
	})
}

func TestACopyInUseIsFreedByItsLastUser(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.build(1)
		used := r.Acquire(r, 1, op.Operand{})
		if r.Shed(3 * unit); r.search(1, 2*retrySearches) || used.Screen == nil {
			t.Error("a dropped copy was handed out, or taken from its user")
		}
		r.want(t, 1, 1)
		r.Release(used)
		r.want(t, 0, 0)
	})
}

func TestACopyBeingMadeIsShedAndAFaultIsReported(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.search(1, firstSearches)
		r.search(2, firstSearches) // waits for its turn
		r.Shed(3 * unit)
		synctest.Wait()
		fault := errors.New("fault")
		r.outcomes <- fault
		if synctest.Wait(); len(r.failures) != 1 || !errors.Is(r.failures[0], fault) || r.search(1, 1) || r.search(2, 1) {
			t.Errorf("the failures are %v, want the one fault and no copy", r.failures)
		}
		r.want(t, 0, 0)
	})
}
