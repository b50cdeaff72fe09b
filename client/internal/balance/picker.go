package balance

import (
	"math/rand/v2"

	"google.golang.org/grpc/balancer"
)

// choice is a replica in the state that it had when a picker was made.
type choice struct {
	replica *replica
	state   state
}

// picker takes, of the replicas that rank best, the one with the fewest calls in flight,
// or the owner of the call's affinity key.
type picker struct {
	choices     []choice
	unreachable error // for when all are down
}

func (p *picker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	route, ok := info.Ctx.Value(routeKey{}).(*Route)
	if !ok {
		route = new(Route)
	}
	route.choices = p.choices
	best := p.best(route)
	switch best.state {
	case down:
		return balancer.PickResult{}, p.unreachable
	case connecting:
		return balancer.PickResult{}, balancer.ErrNoSubConnAvailable // gRPC waits for the next picker
	default:
	}
	route.tried = append(route.tried, best.replica)
	return balancer.PickResult{SubConn: best.replica.conn, Done: best.replica.begin(route)}, nil
}

func (p *picker) best(route *Route) choice {
	best, bestRank, least := choice{state: down}, 0, uint64(0)
	start := rand.N(max(len(p.choices), 1)) // so that ties spread
	for i := range p.choices {
		c := p.choices[(start+i)%len(p.choices)]
		if route.Only != "" && route.Only != c.replica.address {
			continue
		}
		if rank, cost := route.rank(c), route.cost(c); best.replica == nil || rank < bestRank || rank == bestRank && cost < least {
			best, bestRank, least = c, rank, cost
		}
	}
	return best
}
