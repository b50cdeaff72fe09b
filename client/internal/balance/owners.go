package balance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync/atomic"
)

// Hash turns a key or an address into a number. Clients agree on owners only if they agree
// on this and on weight, so neither may change.
func Hash(text []byte) uint64 {
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(sum[:])
}

// weight orders the replicas for a key, greatest first. That is rendezvous hashing: a
// replica that leaves gives up its own keys, and no other key moves.
func weight(key, address uint64) uint64 {
	x := key ^ address
	for range 3 {
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15 // 2^64 over the golden ratio
	}
	return x
}

// Member is a replica as a [Roster] found it.
type Member struct {
	Address string
	Usable  bool
}

// Roster tells a client's replicas without a call, once it has learnt of them from one.
type Roster struct{ policy atomic.Pointer[policy] }

// Learn takes the route of a call that succeeded.
func (r *Roster) Learn(route *Route) {
	if len(route.choices) > 0 {
		r.policy.Store(route.choices[0].replica.policy)
	}
}

// Members returns nil unless one is usable. One that is draining is so only if none is serving.
func (r *Roster) Members() []Member {
	p := r.policy.Load()
	if p == nil || p.closed.Load() {
		return nil
	}
	choices := p.picker.Load().choices
	for _, worst := range []state{connecting, notServing} {
		members := make([]Member, len(choices))
		for i, c := range choices {
			members[i] = Member{c.replica.address, c.state <= worst && !c.replica.frozen.Load()}
		}
		if slices.ContainsFunc(members, func(m Member) bool { return m.Usable }) {
			return members
		}
	}
	return nil
}

type pinKey struct{}

// Pin has a context's calls go to one address, and fail if that is down or freezes.
func Pin(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, pinKey{}, address)
}

// NewRoute returns the route of a call that may be pinned, or have an affinity key.
func NewRoute(ctx context.Context, key string) *Route {
	r := new(Route)
	r.Only, r.pinned = ctx.Value(pinKey{}).(string)
	if key != "" {
		r.key, r.keyed = Hash([]byte(key)), true
	}
	return r
}

// Shard is something that one replica should hold.
type Shard struct {
	Key  uint64
	Size int64
}

// Place returns the index of each shard's owner among the members, of which one must be usable.
//
// Hashing alone is uneven with few shards, so a shard passes over a replica that it would take
// past 1.2 times an even share. Shards are first placed as if all members were usable, so that
// when one fails only its own shards move.
func Place(shards []Shard, members []Member) []int {
	p := placement{shards: shards, owners: make([]int, len(shards)), loads: make([]int64, len(members))}
	var everyone, usable []int
	for i, m := range members {
		if everyone, p.addresses = append(everyone, i), append(p.addresses, Hash([]byte(m.Address))); m.Usable {
			usable = append(usable, i)
		}
	}
	order := make([]int, len(shards))
	for i, s := range shards {
		order[i], p.total = i, p.total+s.Size
	}
	// Small shards come and go with every write. Placed last, they disturb no large one.
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(shards[j].Size, shards[i].Size), cmp.Compare(shards[i].Key, shards[j].Key), i-j)
	})
	p.place(order, everyone)
	p.place(slices.DeleteFunc(order, func(i int) bool { return members[p.owners[i]].Usable }), usable)
	return p.owners
}

type placement struct {
	shards    []Shard
	total     int64
	owners    []int    // of each shard
	addresses []uint64 // each member's hash
	loads     []int64
}

// place gives each shard to the weightiest member that has room, or else to the emptiest.
func (p *placement) place(shards, members []int) {
	limit := p.total * 6 / 5 / int64(len(members))
	for _, i := range shards {
		s := p.shards[i]
		excess := func(m int) int64 { return max(p.loads[m]+s.Size-limit, 0) }
		p.owners[i] = slices.MinFunc(members, func(a, b int) int {
			return cmp.Or(cmp.Compare(excess(a), excess(b)), cmp.Compare(weight(s.Key, p.addresses[b]), weight(s.Key, p.addresses[a])))
		})
		p.loads[p.owners[i]] += s.Size
	}
}
