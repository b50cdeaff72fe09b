//go:build unix

package test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
)

// A call makes up operands, has the server compute, and checks the answer.
type call func(ctx context.Context, c *client.Client, random *rand.Rand) error

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// wholes returns small whole numbers, whose sums and products are exact.
func wholes(random *rand.Rand, n int) []float32 {
	values, state := make([]float32, n), random.Uint32()
	for i := range values {
		state = state*1664525 + 1013904223
		values[i] = float32(state>>28) - 8
	}
	return values
}

func expect[T tensor.Element](what string, got *tensor.Dense, want []T) error {
	if values, err := tensor.Values[T](got); err != nil || !slices.Equal(values, want) {
		return fmt.Errorf("%s: the answer is wrong (%v)", what, got)
	}
	return nil
}

// sum adds two vectors of n elements. Done in place, a retry that read its own
// half-written result would add the second twice.
func sum(n int, inPlace bool, options ...client.CallOption) call {
	return func(ctx context.Context, c *client.Client, random *rand.Rand) error {
		a, b, want := wholes(random, n), wholes(random, n), make([]float32, n)
		for i := range want {
			want[i] = a[i] + b[i]
		}
		x := must(tensor.New(a, n))
		into := x
		if !inPlace {
			into = must(tensor.Zeros(tensor.Float32, n))
		}
		if _, err := c.Add(ctx, x, must(tensor.New(b, n)), append(slices.Clip(options), client.Into(into))...); err != nil {
			return err
		}
		return expect("add", into, want)
	}
}

func smallCall(ctx context.Context, c *client.Client) error { return sum(16, false)(ctx, c, seeded(0)) }

func exponential(ctx context.Context, c *client.Client, random *rand.Rand) error {
	x := wholes(random, 1+random.IntN(5000))
	got, err := c.Exp(ctx, must(tensor.New(x, len(x))))
	if err != nil {
		return err
	}
	if !slices.EqualFunc(must(tensor.Values[float32](got)), x, func(y, x float32) bool { return math.Abs(float64(y)/math.Exp(float64(x))-1) < 1e-6 }) {
		return fmt.Errorf("exp: the answer is wrong (%v)", got)
	}
	return nil
}

// search scores a query against the rows of a resident matrix, and returns the
// best row too.
func search(seed, rows, width int) call {
	search, _ := searchOf(seed, rows, width)
	return search
}

func searchOf(seed, rows, width int) (call, client.Stored) {
	values := wholes(seeded(seed), rows*width)
	base := client.Resident(must(tensor.New(values, rows, width)))
	return func(ctx context.Context, c *client.Client, random *rand.Rand) error {
		query, want := wholes(random, width), make([]float32, rows)
		for i := range want {
			for j, q := range query {
				want[i] += q * values[i*width+j]
			}
		}
		var chain client.Chain
		scores := chain.AddMM(must(tensor.New(query, 1, width)), base.T())
		results, err := c.Run(ctx, &chain, scores, chain.IndexReduce(scores, client.Max))
		if err != nil {
			return err
		}
		if err := expect("scores", results[0].Dense, want); err != nil {
			return err
		}
		return expect("best row", results[1].Dense, []int64{int64(slices.Index(want, slices.Max(want)))})
	}, base
}

// longProduct keeps every core busy for seconds, on operands that travel inline.
func longProduct(ctx context.Context, c *client.Client) error {
	const n = 4096
	var chain client.Chain
	random := seeded(0)
	square := chain.Add(must(tensor.New(wholes(random, n), n, 1)), must(tensor.New(wholes(random, n), 1, n)))
	product := square
	for range 6 {
		product = chain.AddMM(product, square, client.Alpha(1.0/n))
	}
	_, err := c.Run(ctx, &chain, chain.IndexReduce(product, client.Max))
	return err
}

// load is callers that each repeat a call, any failure of which fails the test.
type load struct {
	t        testing.TB
	done     []atomic.Int64 // by caller
	stopping atomic.Bool
	callers  sync.WaitGroup
}

func startLoad(t testing.TB, c *client.Client, calls ...call) *load {
	l := &load{t: t, done: make([]atomic.Int64, len(calls))}
	for i, call := range calls {
		l.callers.Go(func() {
			for random := seeded(i); !l.stopping.Load(); l.done[i].Add(1) {
				ctx, cancel := context.WithTimeout(context.Background(), daemontest.Patience)
				if err := call(ctx, c, random); err != nil {
					t.Errorf("caller %d: %v", i, err)
					l.stopping.Store(true)
				}
				cancel()
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

// advance waits until every caller has finished n more calls.
func (l *load) advance(n int64) {
	l.t.Helper()
	var targets []int64
	for i := range l.done {
		targets = append(targets, l.done[i].Load()+n)
	}
	for i, target := range targets {
		daemontest.Eventually(l.t, "the callers to advance", func() bool { return l.done[i].Load() >= target || l.t.Failed() })
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.callers.Wait()
}
