package server

import (
	"cmp"
	"context"
	"runtime"

	"google.golang.org/grpc/metadata"

	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/server/internal/admission"
)

// tenant is what the server keeps for one identity, from its first call on.
type tenant struct {
	name     string
	account  admission.Account
	metrics  *tenantMetrics
	hashing  chan struct{}        // a semaphore
	shedders [3]admission.Shedder // for short, middling and long calls, which do not queue together
}

func (s *Server) tenantOf(ctx context.Context) *tenant {
	id := identityOf(ctx)
	if t, ok := s.tenants.Load(id); ok {
		return t.(*tenant)
	}
	t := &tenant{name: id.name, metrics: s.metrics.forTenant(id), hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
	t.account.Weight = cmp.Or(s.config.Shares[id.name], 1)
	first, _ := s.tenants.LoadOrStore(id, t)
	return first.(*tenant)
}

// digest hashes an upload. That takes the processor outside the scheduler, so one
// tenant's large uploads may have only half of the threads.
func (t *tenant) digest(p wire.Packed) wire.Digest {
	if p.Bytes() > wire.ChunkSize {
		t.hashing <- struct{}{}
		defer func() { <-t.hashing }()
	}
	return p.Digest()
}

func isBackground(ctx context.Context) bool {
	values := metadata.ValueFromIncomingContext(ctx, wire.PriorityKey)
	return len(values) > 0 && values[0] == wire.Background
}

// backgroundWeight is what a tenant's background calls weigh beside its others.
const backgroundWeight = 1.0 / 32

// backgroundOf is the scheduler's name for a tenant's background calls.
type backgroundOf struct{ *tenant }

// flow returns the name and the weight under which the call shares a device.
func (c *call) flow() (name any, weight float64) {
	if c.background {
		return backgroundOf{c.tenant}, c.tenant.account.Weight * backgroundWeight
	}
	return c.tenant, c.tenant.account.Weight
}
