package server

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/device"
)

// slowRounds is a CPU on which each round of a loop takes 10 ms.
type slowRounds struct{ device.Device }

func (d slowRounds) Run(batch []*device.Call, report device.Reporter) {
	for _, call := range batch {
		if preempt := call.Preempt; preempt != nil {
			call.Preempt = func() bool {
				time.Sleep(10 * time.Millisecond)
				return preempt()
			}
		}
	}
	d.Device.Run(batch, report)
}

// countRounds adds 1 to each of n elements in each round, and checks the result.
func countRounds(ctx context.Context, c *client.Client, n, rounds int) error {
	var chain client.Chain
	start := ramp(1, n)
	x := client.NewVariable(start)
	next := chain.Add(x, client.Scalar(1))
	chain.Repeat(rounds)
	chain.Carry(x, next)
	results, err := c.Run(ctx, &chain, next)
	if err == nil && floats(results[0].Dense)[n-1] != floats(start)[n-1]+float32(rounds) {
		return errors.New("the count is wrong")
	}
	return err
}

func TestALoopHoldsUpNeitherSmallCallsNorADrain(t *testing.T) {
	withServer(t, Config{Devices: []backend.Device{slowRounds{cpu.New()}}}, func(t *testing.T, r *rig) {
		endless := make(chan error, 2)
		for range 2 {
			go func() { endless <- countRounds(t.Context(), r.client(client.WithAttempts(1)), 4, 1_000_000) }()
		}
		synctest.Wait()
		start, x := time.Now(), ramp(1, 10)
		if expectDouble(t, r.sdk, x, x); time.Since(start) != 0 {
			t.Errorf("a small call took %v", time.Since(start))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := r.Shutdown(ctx); err != nil || time.Since(start) > time.Second+10*time.Millisecond || <-endless == nil || <-endless == nil {
			t.Errorf("a drain of a second took %v: %v", time.Since(start), err)
		}
	})
}

func TestLoopsInOneLaneTakeTurns(t *testing.T) {
	for _, rounds := range []int{100, 200_000} { // by estimate, a short loop and a long one
		withServer(t, Config{Devices: []backend.Device{slowRounds{cpu.New()}}, MaxCallTime: -1}, func(t *testing.T, r *rig) {
			const loops = 9 // more than a small machine's lanes
			ended := make(chan struct{})
			for range loops {
				go func() {
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					defer cancel()
					if err := countRounds(ctx, r.sdk, 4, rounds); err != nil && (rounds == 100 || !errors.Is(err, context.DeadlineExceeded)) {
						t.Error(err)
					}
					ended <- struct{}{}
				}()
			}
			time.Sleep(time.Second - time.Millisecond)
			if started := r.metric("linalgd_batch_size"); started < loops {
				t.Errorf("in a second, %d loops of %d rounds have had %v turns", loops, rounds, started)
			}
			for range loops {
				<-ended
			}
			time.Sleep(time.Second) // for the last round of one that was cancelled
		})
	}
}
