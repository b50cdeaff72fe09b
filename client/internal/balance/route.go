package balance

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
)

// Route is one call's way among the replicas, over all of its attempts. Each
// attempt goes to a replica that the call has not tried, if one is serving.
type Route struct {
	// Conn is what the call is made on. Probes of a silent replica use it too.
	Conn grpc.ClientConnInterface
	// Only, if set, is the one address that the call may go to.
	Only string
	// Insist makes an attempt wait for an untried replica that is still connecting.
	Insist bool
	// Stay keeps a call that has an affinity key on the replica of its last attempt.
	Stay bool

	key    uint64 // the hash of the affinity key, if keyed
	keyed  bool
	pinned bool // Only came from [Pin]

	tried   []*replica
	choices []choice // as the last attempt found them
	// move ends the present attempt if its replica freezes. It is nil if that is not wanted.
	move  context.CancelCauseFunc
	moved bool
}

type routeKey struct{}

var errFrozen = errors.New("the replica has stopped answering")

// Attempt runs one attempt of the call. If another may follow, it ends the attempt
// should its replica stop answering while another is serving. It does so only once
// for a call, so that even a mistake cannot keep a long call from finishing.
func (r *Route) Attempt(ctx context.Context, mayRetry bool, attempt func(context.Context) error) error {
	if r.move = nil; mayRetry && !r.moved && (r.Only == "" || r.pinned) {
		ctx, r.move = context.WithCancelCause(ctx)
		defer r.move(nil)
	}
	err := attempt(context.WithValue(ctx, routeKey{}, r))
	if err != nil && errors.Is(context.Cause(ctx), errFrozen) {
		r.moved = true
		return errFrozen
	}
	return err
}

// Progressed notes that the attempt's replica is alive, since chunks are moving.
func (r *Route) Progressed() {
	if len(r.tried) > 0 {
		r.tried[len(r.tried)-1].heard.Store(true)
	}
}

// Last returns the address of the latest attempt, or "" if none reached a replica.
func (r *Route) Last() string {
	if len(r.tried) == 0 {
		return ""
	}
	return r.tried[len(r.tried)-1].address
}

// HasUntried reports whether a replica is known that is neither tried nor down.
func (r *Route) HasUntried() bool {
	return slices.ContainsFunc(r.choices, func(c choice) bool { return c.state != down && !slices.Contains(r.tried, c.replica) })
}

// Addresses returns those of all the replicas that the last attempt found.
func (r *Route) Addresses() (addresses []string) {
	for _, c := range r.choices {
		addresses = append(addresses, c.replica.address)
	}
	return addresses
}

// IsDown reports whether the last attempt could not connect to Only, or left it frozen.
func (r *Route) IsDown() bool {
	isUp := func(c choice) bool { return c.replica.address == r.Only && c.state != down }
	return r.Only != "" && (r.moved || !slices.ContainsFunc(r.choices, isUp))
}

// cost orders the replicas of one rank; the lowest is the best.
func (r *Route) cost(c choice) uint64 {
	if r.keyed {
		return ^weight(r.key, c.replica.hash)
	}
	return uint64(c.replica.calls.Load())
}

// rank orders the replicas for the next attempt; the lowest is the best.
func (r *Route) rank(c choice) int {
	tried, state := 0, c.state
	if slices.Contains(r.tried, c.replica) && (!r.keyed || !r.Stay || c.replica.address != r.Last()) {
		tried = 1
	}
	if r.keyed && state == connecting { // an owner is worth waiting for
		state = serving
	}
	if state != down && c.replica.frozen.Load() {
		state = frozen
	}
	if r.Insist && state < frozen {
		return tried*int(frozen) + int(state)
	}
	return 2*int(state) + tried
}
