package balance

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// A replica that has calls and has been silent for a while gets a health check. One
// that is computing answers at once, and one that does not answer is frozen.
const (
	silence      = 300 * time.Millisecond
	probeTimeout = time.Second
	// probePause follows a probe that was answered.
	probePause = time.Second
	// With one address there is nowhere else to go, and probes only keep the connection
	// from being so quiet that gRPC pings it. A proxy may hang up on those pings.
	lonePause = 8 * time.Second
	// maxStreams is a server's limit on a connection, less the health watch. With
	// that many calls in flight a probe cannot be sent, and its timeout proves nothing.
	maxStreams = 255
)

// replica is one address of the target.
type replica struct {
	policy  *policy
	address string
	hash    uint64 // of the address
	conn    balancer.SubConn

	calls     atomic.Int64 // in flight
	heard     atomic.Bool  // it has answered since the last check
	abandoned atomic.Bool  // a call has ended with no answer since then
	watching  atomic.Bool  // a check is due
	frozen    atomic.Bool
	departure atomic.Pointer[signal] // of the calls in flight, to other replicas

	// Only the policy uses these. A picker has a copy of the state.
	state state
	err   error // why it is down
}

type signal struct {
	fired context.Context
	fire  context.CancelFunc
}

func newSignal() *signal {
	fired, fire := context.WithCancel(context.Background())
	return &signal{fired, fire}
}

// begin counts an attempt, and returns what gRPC must call when that ends.
func (r *replica) begin(route *Route) func(balancer.DoneInfo) {
	if route.Conn == nil { // a probe
		return nil
	}
	r.calls.Add(1)
	if !r.watching.Load() && !r.watching.Swap(true) {
		r.checkAfter(silence, route.Conn)
	}
	forget := func() bool { return false }
	if move := route.move; move != nil && len(route.choices) > 1 {
		forget = context.AfterFunc(r.departure.Load().fired, func() { move(errFrozen) })
	}
	return func(info balancer.DoneInfo) {
		forget()
		if code := status.Code(info.Err); code == codes.DeadlineExceeded || code == codes.Canceled {
			r.abandoned.Store(true)
		} else if info.BytesReceived && !r.heard.Load() {
			r.heard.Store(true)
		}
		r.calls.Add(-1)
	}
}

func (r *replica) checkAfter(pause time.Duration, conn grpc.ClientConnInterface) {
	if len(r.policy.picker.Load().choices) == 1 {
		pause = lonePause
	}
	time.AfterFunc(pause, func() { r.check(conn) })
}

// check probes a silent replica, and repeats for as long as the replica is in use or frozen.
func (r *replica) check(conn grpc.ClientConnInterface) {
	switch abandoned := r.abandoned.Swap(false); {
	case r.policy.closed.Load():
	case r.heard.Swap(false):
		r.frozen.Store(false)
		r.checkAfter(silence, conn)
	case r.calls.Load() == 0 && !abandoned && !r.frozen.Load():
		if r.watching.Store(false); r.calls.Load() > 0 && !r.watching.Swap(true) {
			r.checkAfter(silence, conn)
		}
	case r.answersProbe(conn) || r.heard.Load():
		r.frozen.Store(false)
		r.checkAfter(probePause, conn)
	default:
		r.frozen.Store(true)
		isServing := func(c choice) bool { return c.state == serving && !c.replica.frozen.Load() }
		if r.calls.Load() < maxStreams && slices.ContainsFunc(r.policy.picker.Load().choices, isServing) {
			r.departure.Swap(newSignal()).fire()
		}
		r.checkAfter(0, conn)
	}
}

// answersProbe counts a refused connection as an answer: a draining replica refuses
// them while it finishes its calls, and a dead one has failed its calls already.
func (r *replica) answersProbe(conn grpc.ClientConnInterface) bool {
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), routeKey{}, &Route{Only: r.address}), probeTimeout)
	defer cancel()
	_, err := healthpb.NewHealthClient(conn).Check(ctx, new(healthpb.HealthCheckRequest))
	return status.Code(err) != codes.DeadlineExceeded
}
