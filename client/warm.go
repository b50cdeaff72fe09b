package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/linalgd/linalgd/client/internal/balance"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// Warm uploads tensors from [Resident] to every replica that lacks them, so that no
// later call has to. They can still be evicted. It returns the number of replicas
// that now hold them all, which leaves out those that are down; if all are, that is
// an error. A proxy's address counts as one replica, and reaches only one.
func (c *Client) Warm(ctx context.Context, tensors ...Stored) (replicas int, err error) {
	residents, err := hashAll(tensors)
	if err != nil {
		return 0, err
	}
	return c.onEveryReplica(ctx, func(route *balance.Route) error {
		for _, r := range residents {
			warm := call{client: c, route: route, request: &request{
				method: pb.Linalg_Warm_FullMethodName, header: &pb.WarmRequest{Header: r.message()}, residents: []resident{r},
			}}
			if err := c.retryOn(ctx, route, func(ctx context.Context) error { return blameAge(warm.stream(ctx), "warm") }); err != nil {
				return err
			}
		}
		return nil
	})
}

// Drop frees tensors from [Resident] on every replica, once the calls that are using
// them have ended. A later call uploads them again. It counts replicas as [Client.Warm]
// does, whether or not they held the tensors.
func (c *Client) Drop(ctx context.Context, tensors ...Stored) (replicas int, err error) {
	residents, err := hashAll(tensors)
	if err != nil {
		return 0, err
	}
	request := new(pb.DropRequest)
	for _, r := range residents {
		request.Digests = append(request.Digests, r.digest[:])
	}
	return c.onEveryReplica(ctx, func(route *balance.Route) error {
		return c.retryOn(ctx, route, func(ctx context.Context) error {
			return blameAge(c.conn.Invoke(ctx, pb.Linalg_Drop_FullMethodName, request, new(pb.DropResponse)), "drop")
		})
	})
}

func hashAll(tensors []Stored) (residents []resident, err error) {
	for _, t := range tensors {
		switch {
		case t.origin == nil || t.origin.hashed == nil:
			return nil, invalid(errors.New("only a tensor from Resident can be warmed or dropped"))
		case t.origin.err != nil:
			return nil, invalid(t.origin.err)
		}
		r, err := t.origin.hashed()
		if err != nil {
			return nil, invalid(err)
		}
		residents = append(residents, r)
	}
	return residents, nil
}

// discover makes a call, since only that has gRPC resolve the target, and returns its route.
func (c *Client) discover(ctx context.Context) (*balance.Route, error) {
	route := new(balance.Route)
	return route, c.retryOn(ctx, route, func(ctx context.Context) error {
		return c.conn.Invoke(ctx, pb.Linalg_Info_FullMethodName, new(wire.InfoRequest), new(wire.InfoResponse))
	})
}

// onEveryReplica runs do for each replica at once, with a route that leads only there.
func (c *Client) onEveryReplica(ctx context.Context, do func(*balance.Route) error) (succeeded int, err error) {
	first, err := c.discover(ctx)
	if err != nil {
		return 0, err
	}
	addresses := first.Addresses()
	if len(addresses) == 0 { // the caller's dial options have replaced the policy
		addresses = []string{""}
	}
	var done atomic.Int64
	var running sync.WaitGroup
	failures, outages := make([]error, len(addresses)), make([]error, len(addresses))
	for i, address := range addresses {
		running.Go(func() {
			route := balance.Route{Only: address}
			switch err := do(&route); {
			case err == nil:
				done.Add(1)
			case errors.Is(err, ErrUnavailable) && route.IsDown():
				outages[i] = err
			default:
				failures[i] = err
			}
		})
	}
	if running.Wait(); done.Load() == 0 {
		failures = append(failures, outages...)
	}
	return int(done.Load()), errors.Join(failures...)
}
