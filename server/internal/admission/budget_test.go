package admission

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var lone = &Account{Weight: 1}

// admit starts a caller and lets it run until it blocks.
func admit(ctx context.Context, b *Budget, bytes, held int) <-chan error {
	done := make(chan error, 1)
	go func() {
		done <- b.Admit(ctx, Waiter{Account: lone, Need: bytes, Held: held}, func() bool { return b.Take(bytes) })
	}()
	synctest.Wait()
	return done
}

var errWaiting = errors.New("still waiting")

func expect(t *testing.T, done <-chan error, want error) {
	t.Helper()
	synctest.Wait()
	got := errWaiting
	select {
	case got = <-done:
	default:
	}
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestSmallCallsDoNotOvertakeALargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100, 10, time.Minute)
		expect(t, admit(t.Context(), b, 30, 1), nil)
		large, small := admit(t.Context(), b, 90, 1), admit(t.Context(), b, 10, 1)
		expect(t, small, errWaiting)
		b.Release(19)
		expect(t, large, errWaiting)
		b.Release(11)
		expect(t, large, nil)
		expect(t, small, nil)
		if b.Used() != 100 || b.Free() != 0 || b.Waiting() != 0 {
			t.Errorf("used %d, free %d, waiting %d", b.Used(), b.Free(), b.Waiting())
		}
	})
}

func TestWaitingIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100, 10, time.Second)
		b.Take(100)
		first := admit(t.Context(), b, 1, 6)
		expect(t, admit(t.Context(), b, 1, 5), ErrBusy) // the room is full
		time.Sleep(time.Second - time.Nanosecond)
		expect(t, first, errWaiting)
		time.Sleep(time.Nanosecond)
		expect(t, first, ErrBusy)
		expect(t, admit(t.Context(), b, 1, 10), errWaiting) // and empty again
	})
}

func TestAWaiterThatLeavesLetsTheNextIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100, 10, time.Minute)
		b.Take(50)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		large, small := admit(ctx, b, 90, 1), admit(t.Context(), b, 10, 1)
		time.Sleep(time.Second)
		expect(t, large, context.DeadlineExceeded)
		expect(t, small, nil)
	})
}

func TestAwaitTakesRoomButNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100, 10, time.Second)
		event, done := make(chan struct{}), make(chan error, 1)
		go func() { done <- b.Await(t.Context(), Waiter{Account: lone, Held: 10}, event) }()
		expect(t, done, errWaiting)
		expect(t, admit(t.Context(), b, 100, 1), nil)
		expect(t, admit(t.Context(), b, 1, 1), ErrBusy)
		close(event)
		expect(t, done, nil)
	})
}

func TestAwaitIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := NewBudget(100, 10, time.Second).Await(t.Context(), Waiter{}, nil)
		if !errors.Is(err, ErrBusy) || time.Since(start) != awaitFactor*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestSmallWaitersCannotKeepALargeOneOutOfTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100, 10, time.Second)
		b.Take(100)
		for range 10 {
			expect(t, admit(t.Context(), b, 1, 1), errWaiting)
		}
		expect(t, admit(t.Context(), b, 1, 1), ErrBusy)
		expect(t, admit(t.Context(), b, 50, 5), errWaiting)
		expect(t, admit(t.Context(), b, 50, 5), ErrBusy)
	})
}

func TestTheTenantThatHoldsLeastForItsWeightGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100, 80, time.Minute)
		b.Take(100)
		holding := func(weight float64, bytes int) *Account {
			a := &Account{Weight: weight}
			a.Add(bytes)
			return a
		}
		wait := func(w Waiter) <-chan error {
			done := make(chan error, 1)
			go func() { done <- b.Admit(t.Context(), w, func() bool { return b.Take(10) }) }()
			synctest.Wait()
			return done
		}
		background := wait(Waiter{Account: holding(1, 0), Background: true})
		flood := holding(1, 40)
		flooder := wait(Waiter{Account: flood, Held: 80})
		expect(t, wait(Waiter{Account: flood, Held: 1}), ErrBusy)
		heavy := wait(Waiter{Account: holding(3, 60), Held: 1}) // although the room is full
		for _, next := range []<-chan error{heavy, flooder, background} {
			expect(t, next, errWaiting)
			b.Release(10)
			expect(t, next, nil)
		}
	})
}
