package ctl

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/linalgd/linalgd/client"
)

// A runner does something with a plan.
type runner func(context.Context, *session, *plan) error

// execute connects, plans the steps and hands them to run.
func (a *app) execute(ctx context.Context, steps []*step, run runner) error {
	s, err := a.connect()
	if err != nil {
		return err
	}
	defer s.close()
	p, err := newPlan(ctx, s, steps)
	if err != nil {
		return err
	}
	return run(ctx, s, p)
}

// runOnce computes a plan, and writes or prints its results.
func (a *app) runOnce(ctx context.Context, s *session, p *plan) error {
	if err := a.checkFormats(p.outputs); err != nil {
		return err
	}

	var stats client.Stats
	bar := newProgress("transfer")
	args := p.args(client.On(a.device), client.WithStats(&stats), client.WithProgress(bar.report))
	start := time.Now()
	results, err := s.run(ctx, p, args)
	elapsed := time.Since(start)
	bar.close()
	if err != nil {
		return err
	}
	if a.stats {
		printStats(stats, elapsed)
	}
	return a.deliver(p.outputs, results)
}

func printStats(s client.Stats, elapsed time.Duration) {
	fmt.Fprintf(os.Stderr, "device %s, batch of %d, attempt %d; sent %s, received %s\n",
		s.Device, s.BatchSize, s.Attempts, byteCount(s.BytesSent), byteCount(s.BytesReceived))
	if s.Rounds > 0 {
		fmt.Fprintf(os.Stderr, "%d rounds\n", s.Rounds)
	}
	fmt.Fprintf(os.Stderr, "%v in all; on the server, %v receiving, %v queued, %v computing\n",
		brief(elapsed), brief(s.Receive), brief(s.Queue), brief(s.Compute))
}

// brief rounds a duration to three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
