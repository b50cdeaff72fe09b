package admission

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSheddingStartsWithAMissAndEndsWithTheOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Shedder
		// offer sends 100 calls at once, each estimated at 1 ms, which take 10 ms each in turn.
		offer := func(timeout time.Duration) (admitted, succeeded int) {
			start := time.Now()
			var passes []Pass
			for range 100 {
				if pass, ok := s.Enter(time.Millisecond, start, start.Add(timeout)); ok {
					passes = append(passes, pass)
				}
			}
			for _, pass := range passes {
				inTime := time.Since(start) < timeout
				if inTime {
					time.Sleep(10 * time.Millisecond)
					succeeded++
				}
				pass.Leave(inTime)
			}
			return len(passes), succeeded
		}
		if admitted, succeeded := offer(200 * time.Millisecond); admitted != 100 || succeeded != 20 {
			t.Fatalf("before any miss, %d were let in and %d succeeded", admitted, succeeded)
		}
		for range 10 {
			offer(200 * time.Millisecond)
		}
		if admitted, succeeded := offer(200 * time.Millisecond); admitted != succeeded || admitted < 10 {
			t.Errorf("in overload, %d were let in and %d succeeded", admitted, succeeded)
		}
		if admitted, _ := offer(time.Minute); admitted != 100 {
			t.Errorf("%d were let in of 100 that had time", admitted)
		}
		time.Sleep(sheddingLasts)
		if admitted, _ := offer(200 * time.Millisecond); admitted != 100 {
			t.Errorf("after the overload, %d were let in", admitted)
		}
	})
}
