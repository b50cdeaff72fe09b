package client

import (
	"context"

	"github.com/linalgd/linalgd/client/internal/balance"
	"github.com/linalgd/linalgd/client/internal/hook"
)

// Affinity sends the calls that have one key to one replica, so that only it needs their
// resident tensors. Clients that list the same addresses agree on the owner. While it is
// down or draining, its keys go to the others, and no other key moves; if it is only busy,
// the call waits for it. A proxy's address gives no affinity, and neither does an empty key.
func Affinity(key string) CallOption {
	return option("Affinity", forCall, func(s *settings) { s.affinity = key })
}

func init() {
	hook.Members = func(ctx context.Context, c any) ([]balance.Member, error) { return c.(*Client).members(ctx) }
}

func (c *Client) members(ctx context.Context) ([]balance.Member, error) {
	if members := c.roster.Members(); members != nil {
		return members, nil
	}
	route, err := c.discover(ctx)
	if err != nil {
		return nil, err
	}
	c.roster.Learn(route)
	if members := c.roster.Members(); members != nil {
		return members, nil
	}
	return []balance.Member{{Usable: true}}, nil // any address: the caller's dial options may have replaced the policy
}
