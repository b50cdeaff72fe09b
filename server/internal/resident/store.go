// Package resident keeps tensors between calls: a cache of those that callers
// name by digest, and the ones an operator preloaded.
package resident

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/pool"
)

// Budget is the memory limit that entries count against.
type Budget interface {
	Take(n int) bool
	Release(n int)
	Free() int
}

// Key names an entry. Two owners never share one, so neither can read the
// other's or learn that it exists.
type Key struct {
	Owner  *admission.Account
	Digest [32]byte
}

// Want is a tensor that a call names.
type Want struct {
	Key  Key
	Spec op.Spec
}

// bookkeeping is charged for each entry beside its bytes, so that tiny tensors
// cannot fill the heap with entries.
const bookkeeping = 1 << 10

// heapWeight multiplies the charge for what lives on Go's heap. The heap is only a
// fraction of the memory limit, and a cache that filled it would keep the
// collector running.
const heapWeight = 12

// Charge returns what an entry takes of the budget.
func Charge(s op.Spec) int {
	size := pool.Size(s.Bytes())
	if size <= pool.MaxSmall {
		size *= heapWeight
	}
	return size + heapWeight*bookkeeping
}

// Entry is a resident tensor, or one being uploaded.
type Entry struct {
	Want
	ID     uint64       // never 0, and never used again
	Buffer *pool.Buffer // set by the uploader
	Uses   atomic.Int64 // calls that have named it
	// Received is the bytes at the start of Buffer that unfinished uploads have left.
	// Only the uploader uses it. The entry outlives a failed upload if it is not 0.
	Received int

	complete bool
	uploaded chan struct{} // while a call uploads; closed when that ends either way
	expiry   *time.Timer   // of an incomplete entry that nobody is uploading
	pins     int
	idle     *list.Element // in its owner's list, while pins is 0
	lastUsed time.Time
	// transient puts the entry first in line for eviction, and unwanted drops it as
	// soon as it is idle.
	transient, unwanted bool
}

var lastID atomic.Uint64

// NewEntry returns an entry that belongs to no store.
func NewEntry(want Want) *Entry { return &Entry{Want: want, ID: lastID.Add(1)} }

// KeepPartial is how long the bytes of an interrupted upload wait for another call to resume it.
const KeepPartial = time.Minute

// Store is safe for concurrent use.
type Store struct {
	budget   Budget
	capacity func() int
	discard  func(*Entry)

	mu        sync.Mutex
	entries   map[Key]*Entry
	owners    map[*admission.Account]*owner // those with entries
	evicted   history
	bytes     int // charged for all entries
	idleBytes int
	evictions int
}

// New returns an empty store. capacity is the part of the budget that tenants share.
// discard frees a dropped entry's memory, before its charge is released; it must not
// call the store.
func New(budget Budget, capacity func() int, discard func(*Entry)) *Store {
	return &Store{budget: budget, capacity: capacity, discard: discard, entries: map[Key]*Entry{}, owners: map[*admission.Account]*owner{}}
}

// Absent returns the bytes of the wanted tensors that are neither held nor being uploaded.
func (s *Store) Absent(wants []Want) (bytes int) {
	for _, want := range wants {
		s.mu.Lock()
		if e := s.entries[want.Key]; e == nil || !e.complete && e.uploaded == nil {
			bytes += want.Spec.Bytes()
		}
		s.mu.Unlock()
	}
	return bytes
}

// Drop removes an entry, once the calls that are using it have ended, and reports
// whether there was one.
func (s *Store) Drop(key Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e == nil {
		return false
	}
	if e.unwanted = true; e.pins == 0 {
		s.drop(e)
	}
	return true
}

// Usage is what a store holds now, and has evicted so far.
type Usage struct{ Entries, Bytes, Evictions int }

// Usage describes the store.
func (s *Store) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Usage{len(s.entries), s.bytes, s.evictions}
}

// Close drops every entry. No lease may be outstanding.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		s.drop(e)
	}
}

func (s *Store) add(want Want) *Entry {
	e, account := NewEntry(want), want.Key.Owner
	if s.owners[account] == nil {
		s.owners[account] = &owner{account: account}
	}
	s.owners[account].entries++
	s.entries[e.Key], s.bytes = e, s.bytes+Charge(e.Spec)
	account.Add(Charge(e.Spec))
	return e
}

// setIdle lists an entry that no call is using any more.
func (s *Store) setIdle(e *Entry, now time.Time) {
	o := s.owners[e.Key.Owner]
	e.lastUsed, o.lastUsed, s.idleBytes = now, now, s.idleBytes+Charge(e.Spec)
	if e.transient && e.complete {
		e.idle = o.idle.PushFront(e)
	} else {
		e.idle = o.idle.PushBack(e)
	}
	if !e.complete {
		listed := e.idle
		e.expiry = time.AfterFunc(KeepPartial, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if e.idle == listed {
				s.drop(e)
			}
		})
	}
	s.budget.Release(0) // a waiter may now make room by evicting it
}

func (s *Store) unlist(e *Entry) {
	if e.idle != nil {
		s.owners[e.Key.Owner].idle.Remove(e.idle)
		e.idle, s.idleBytes = nil, s.idleBytes-Charge(e.Spec)
	}
	if e.expiry != nil {
		e.expiry.Stop()
		e.expiry = nil
	}
}

func (s *Store) drop(e *Entry) {
	s.unlist(e)
	delete(s.entries, e.Key)
	account := e.Key.Owner
	if s.owners[account].entries--; s.owners[account].entries == 0 {
		delete(s.owners, account)
	}
	s.bytes -= Charge(e.Spec)
	s.discard(e)
	account.Add(-Charge(e.Spec))
	s.budget.Release(Charge(e.Spec))
}
