package parallel

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEverySliceRunsOnceAndInOrderOnItsWorker(t *testing.T) {
	for _, workers := range []int{1, 2, 7} {
		for _, n := range []int{0, 1, 3, 1000} {
			runs, after := make([]int, n), make([]int, workers)
			err := For(t.Context(), workers, n, func(worker, i int) {
				if i < after[worker] {
					t.Errorf("worker %d got slice %d after %d", worker, i, after[worker]-1)
				}
				after[worker] = i + 1
				runs[i]++
			})
			if err != nil {
				t.Fatal(err)
			}
			for i, count := range runs {
				if count != 1 {
					t.Fatalf("%d workers ran slice %d of %d %d times", workers, i, n, count)
				}
			}
		}
	}
}

func TestWorkersRunTogether(t *testing.T) {
	const workers = 5
	var arrived sync.WaitGroup
	arrived.Add(workers)
	err := For(t.Context(), workers, workers, func(int, int) {
		arrived.Done()
		arrived.Wait()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestCancellationStopsAfterTheSlicesUnderWay(t *testing.T) {
	for _, workers := range []int{1, 4} {
		ctx, cancel := context.WithCancel(t.Context())
		var runs atomic.Int64
		err := For(ctx, workers, 1000, func(int, int) {
			cancel()
			runs.Add(1)
		})
		if !errors.Is(err, context.Canceled) || runs.Load() > int64(workers) {
			t.Errorf("%d workers ran %d slices and returned %v", workers, runs.Load(), err)
		}
	}
}

func TestAPanicBecomesAnError(t *testing.T) {
	for _, workers := range []int{1, 4} {
		err := For(t.Context(), workers, 100, func(_, i int) {
			if i == 50 {
				panic("slice 50")
			}
		})
		if err == nil || !strings.Contains(err.Error(), "slice 50") {
			t.Errorf("%d workers returned %v, want the panic", workers, err)
		}
	}
}
