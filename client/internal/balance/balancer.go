// Package balance is the SDK's gRPC load-balancing policy. It keeps a connection
// to each address of the target, and lets a call steer its attempts with a [Route].
package balance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/connectivity"
	_ "google.golang.org/grpc/health" // lets a connection watch its replica's health
	"google.golang.org/grpc/resolver"
)

// ServiceConfig selects the policy, in gRPC's JSON.
const ServiceConfig = `{"loadBalancingConfig": [{"` + name + `": {}}], "healthCheckConfig": {"serviceName": ""}}`

const name = "linalgd"

func init() { balancer.Register(builder{}) }

type builder struct{}

func (builder) Name() string { return name }

func (builder) Build(conn balancer.ClientConn, _ balancer.BuildOptions) balancer.Balancer {
	return &policy{conn: conn}
}

// state is how usable a replica is, best first.
type state int

const (
	serving    state = iota
	connecting       // for the first time, or after a connection ended
	notServing       // connected but draining, so it still answers calls
	frozen           // silent, even to a probe; only a Route ranks a replica so
	down             // until a connection succeeds
)

// policy needs no lock: gRPC calls its methods and listeners one at a time.
type policy struct {
	conn        balancer.ClientConn
	replicas    []*replica
	resolverErr error

	// The replicas' checks read these.
	picker atomic.Pointer[picker]
	closed atomic.Bool
}

func (p *policy) UpdateClientConnState(update balancer.ClientConnState) error {
	old := map[string]*replica{}
	for _, r := range p.replicas {
		old[r.address] = r
	}
	p.replicas = nil
	for _, endpoint := range update.ResolverState.Endpoints {
		for _, address := range endpoint.Addresses {
			if r := old[address.Addr]; r != nil {
				p.replicas = append(p.replicas, r)
				delete(old, address.Addr)
			} else if !slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.address == address.Addr }) {
				p.add(address)
			}
		}
	}
	for _, r := range old {
		r.conn.Shutdown()
	}
	if len(p.replicas) == 0 {
		p.ResolverError(errors.New("the name has no address"))
		return balancer.ErrBadResolverState
	}
	p.publish()
	return nil
}

func (p *policy) add(address resolver.Address) {
	r := &replica{policy: p, address: address.Addr, hash: Hash([]byte(address.Addr)), state: connecting}
	r.departure.Store(newSignal())
	var err error
	//nolint:staticcheck // only several addresses for one connection are deprecated
	r.conn, err = p.conn.NewSubConn([]resolver.Address{address}, balancer.NewSubConnOptions{
		StateListener: func(s balancer.SubConnState) { p.connectionChanged(r, s) },
	})
	if err == nil { // it fails only while the client closes
		p.replicas = append(p.replicas, r)
		r.conn.Connect()
	}
}

func (p *policy) connectionChanged(r *replica, s balancer.SubConnState) {
	switch s.ConnectivityState {
	case connectivity.Ready:
		r.conn.RegisterHealthListener(func(s balancer.SubConnState) { p.healthChanged(r, s) })
	case connectivity.TransientFailure:
		r.state, r.err = down, s.ConnectionError
	case connectivity.Idle:
		if r.state != down {
			r.state = connecting
		}
		r.conn.Connect()
	default:
		return
	}
	p.publish()
}

func (p *policy) healthChanged(r *replica, s balancer.SubConnState) {
	switch s.ConnectivityState {
	case connectivity.Ready:
		r.state = serving
	case connectivity.TransientFailure:
		r.state = notServing
	default:
		return
	}
	p.publish()
}

// publish gives gRPC a picker for the replicas' present states.
func (p *policy) publish() {
	next, overall := new(picker), connectivity.TransientFailure
	var causes []string
	for _, r := range p.replicas {
		next.choices = append(next.choices, choice{r, r.state})
		switch {
		case r.state == down && !slices.Contains(causes, cause(r.err)):
			causes = append(causes, cause(r.err))
		case r.state == serving, r.state == notServing:
			overall = connectivity.Ready
		case r.state == connecting && overall != connectivity.Ready:
			overall = connectivity.Connecting
		}
	}
	if len(p.replicas) == 0 {
		causes = []string{cause(p.resolverErr)}
	}
	next.unreachable = fmt.Errorf("cannot connect: %s", strings.Join(causes, "; "))
	p.picker.Store(next)
	p.conn.UpdateState(balancer.State{ConnectivityState: overall, Picker: next})
}

// ResolverError matters only while no address is known.
func (p *policy) ResolverError(err error) {
	p.resolverErr = err
	p.publish()
}

// Close leaves the connections to gRPC, which closes them.
func (p *policy) Close() { p.closed.Store(true) }

// The rest of [balancer.Balancer] has nothing to do: connections have listeners,
// and are never left idle.

func (*policy) UpdateSubConnState(balancer.SubConn, balancer.SubConnState) {}
func (*policy) ExitIdle()                                                  {}
