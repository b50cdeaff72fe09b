package client

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/client/internal/balance"
	"github.com/linalgd/linalgd/internal/wire"
)

// The pause between attempts doubles from the first of these to the second.
const (
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
)

// retry runs attempt until it succeeds or is not worth repeating. gRPC's own
// retries replay only 256 KiB, so they are of no use for tensors.
func (c *Client) retry(ctx context.Context, attempt func(context.Context) error) error {
	return c.retryOn(ctx, new(balance.Route), attempt)
}

func (c *Client) retryOn(ctx context.Context, route *balance.Route, attempt func(context.Context) error) error {
	route.Conn = c.conn
	faulted := false
	for n, pause := 1, firstPause; ; n, pause = n+1, min(2*pause, longestPause) {
		err := route.Attempt(ctx, n < c.attempts, attempt)
		if err == nil {
			c.budget.earn()
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if unread, ok := errors.AsType[readError](err); ok {
			return unread.error
		}
		if c.closed.Load() {
			return callError{wire.Errorf(wire.Unavailable, "the client is closed")}
		}
		deadline, limited := ctx.Deadline()
		if limited && status.Code(err) == codes.DeadlineExceeded { // the server's timer fired first
			return context.DeadlineExceeded
		}
		failure := c.explain(err)
		wait := max(pause, failure.RetryAfter)
		wait += rand.N(wait / 2)
		again := false
		route.Stay = failure.Reason == wire.Busy
		switch left := time.Until(deadline); failure.Reason {
		case wire.Busy:
			again = !limited || left > urgent || c.attempts == 1 || c.budget.spend()
			if !again && !sleep(ctx, left*9/10) {
				return ctx.Err()
			}
		case wire.Unavailable, wire.Stalled:
			again = !route.IsDown()
		case wire.DeviceFault: // once only: the call may be what kills devices
			again, faulted = !faulted, true
		case wire.OldReplica: // a lone address may be a proxy, with newer replicas behind it
			again, wait, route.Insist = route.Only == "" && (route.HasUntried() || n == 1), 0, true
			failure.Message = cmp.Or(route.Last(), c.target) + ": " + failure.Message
		default:
		}
		if !again || n >= c.attempts || limited && time.Until(deadline) < wait {
			return callError{failure}
		}
		if !sleep(ctx, wait) {
			return ctx.Err()
		}
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// urgent is the time left under which a refused call draws on the retry budget.
// With more, the pauses grow long enough to slow the retries.
const urgent = 2 * time.Second

// retryBudget keeps retries from feeding an overload. After a first few, each costs
// ten calls that succeeded. A call that finds it spent is not repeated, and fails
// only near its deadline: otherwise a caller in a loop would do the repeating.
type retryBudget struct{ debt atomic.Int64 }

const (
	retryCost = 10
	maxDebt   = 20 * retryCost
)

func (b *retryBudget) earn() {
	if b.debt.Load() > 0 {
		b.debt.Add(-1)
	}
}

func (b *retryBudget) spend() bool {
	if b.debt.Load()+retryCost > maxDebt {
		return false
	}
	b.debt.Add(retryCost)
	return true
}
