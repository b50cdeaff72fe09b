package ctl

import (
	"cmp"
	"context"
	"fmt"
	"os/signal"
	"slices"
	"sync"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

// maxCallers is far above what one connection has streams for.
const maxCallers = 10_000

// A bench repeats a plan from many callers.
type bench struct {
	*app
	callers  int
	duration time.Duration
	json     bool
}

func (a *app) benchCommand() *cli.Command {
	b := &bench{app: a, callers: 1, duration: 5 * time.Second}
	json := jsonFlag()
	json.Destination = &b.json
	return &cli.Command{
		Name:        "bench",
		Usage:       "repeat steps from many callers, and report rate and latency",
		UsageText:   "linalgctl bench [FLAGS] STEP [then STEP]...",
		Description: "Example:\n  linalgctl --server gpu1:7070 bench --callers 64 --duration 10s addmm a.npy b.npy",
		Flags: []cli.Flag{
			textFlag("callers", "keep `N` calls in flight (default: 1)", setTo(&b.callers, between(1, maxCallers))),
			textFlag("duration", "start calls for this `DURATION` (default: 5s)", setTo(&b.duration, parseDuration)),
			json,
		},
		Commands:     a.stepCommands(b.run),
		Action:       needStep,
		OnUsageError: onUsageError,
	}
}

func (b *bench) run(ctx context.Context, s *session, p *plan) error {
	files := slices.DeleteFunc(slices.Clone(p.outputs), func(out output) bool { return out.path == "" })
	if err := b.checkFormats(files); err != nil {
		return err
	}
	callers := make([]*caller, b.callers)
	for i := range callers {
		c, err := b.newCaller(p)
		if err != nil {
			return err
		}
		callers[i] = c
	}
	total := tally{latencies: histogram{}}
	if len(b.resident) > 0 { // hashing and uploading happen once, and are not timed
		if _, err := s.run(ctx, p, callers[0].args); err != nil {
			total.fail(err)
		}
	}
	elapsed := b.repeat(ctx, s, p, callers)
	for _, c := range callers {
		total.merge(&c.tally)
	}
	if err := total.report(b.callers, elapsed).print(b.json); err != nil {
		return err
	}
	if total.errors > 0 {
		return fmt.Errorf("%d of %d calls failed, such as: %w", total.errors, total.errors+total.calls, total.failure)
	}
	return b.writeFiles(p.outputs, callers[0].results)
}

// repeat has every caller call at least once, and then until the time is up or
// a signal arrives. It waits for the calls in flight.
func (b *bench) repeat(ctx context.Context, s *session, p *plan, callers []*caller) time.Duration {
	running, stop := signal.NotifyContext(ctx, endSignals...)
	defer stop()
	context.AfterFunc(running, stop) // a second signal ends the process
	var group sync.WaitGroup
	start := time.Now()
	end := start.Add(b.duration)
	for _, c := range callers {
		group.Go(func() {
			for again := true; again; {
				again = c.call(ctx, s, p).Before(end) && running.Err() == nil
			}
		})
	}
	group.Wait()
	return time.Since(start)
}

// A caller shares nothing with the others but the plan and the client.
type caller struct {
	tally
	args    []client.RunArg
	stats   client.Stats
	results []client.Result
}

// newCaller gives a caller its own buffer for each dense result.
func (b *bench) newCaller(p *plan) (*caller, error) {
	c := &caller{tally: tally{latencies: histogram{}}}
	c.args = []client.RunArg{client.On(b.device), client.WithStats(&c.stats)}
	for _, out := range p.outputs {
		ref := out.ref
		if !ref.IsSparse() {
			if err := b.allow(fmt.Sprintf("%d results of", b.callers), b.callers, ref); err != nil {
				return nil, err
			}
			buffer, err := tensor.Zeros(ref.DType(), ref.Shape()...)
			if err != nil {
				return nil, err
			}
			clear(buffer.Bytes()) // so that its pages are not mapped during a timed call
			ref = ref.Into(buffer)
		}
		c.args = append(c.args, ref)
	}
	return c, nil
}

// call makes one call, and returns when it ended.
func (c *caller) call(ctx context.Context, s *session, p *plan) time.Time {
	start := time.Now()
	results, err := s.run(ctx, p, c.args)
	end := time.Now()
	if err != nil {
		c.fail(err)
		return end
	}
	c.results = results
	c.calls++
	c.latencies.add(end.Sub(start))
	c.sent += c.stats.BytesSent
	c.received += c.stats.BytesReceived
	c.batched += int64(c.stats.BatchSize)
	return end
}

// A tally sums up calls. All but errors and failure are of those that succeeded.
type tally struct {
	calls, errors           int64
	sent, received, batched int64
	latencies               histogram
	failure                 error // the first
}

func (t *tally) fail(err error) {
	if t.errors++; t.failure == nil {
		t.failure = err
	}
}

func (t *tally) merge(other *tally) {
	t.calls += other.calls
	t.errors += other.errors
	t.sent += other.sent
	t.received += other.received
	t.batched += other.batched
	t.failure = cmp.Or(t.failure, other.failure)
	for bucket, n := range other.latencies {
		t.latencies[bucket] += n
	}
}
