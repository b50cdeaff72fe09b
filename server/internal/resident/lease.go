package resident

import (
	"time"

	"github.com/linalgd/linalgd/server/internal/admission"
)

// Lease pins a call's entries until it is released.
type Lease struct {
	store *Store
	// Entries has one for each tensor wanted. Missing are those among them that
	// this call must upload and [Lease.Publish].
	Entries, Missing []*Entry
}

// Claim does all of this or none: pins the wanted entries that exist, creates
// the rest, and takes from the budget their charge plus the call's own bytes,
// evicting idle entries if that makes room. The keys must differ, and be the
// account's. The caller releases its own bytes itself.
//
// If another call is uploading one of them, Claim returns a channel that closes
// when that ends. A waiting call holds nothing, so two can never wait for each
// other, and if the uploader fails the waiter's next Claim takes its place. With
// no room, both results are nil.
func (s *Store) Claim(account *admission.Account, wants []Want, own int) (*Lease, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lease, need := &Lease{store: s, Entries: make([]*Entry, len(wants))}, own
	for i, want := range wants {
		e := s.entries[want.Key]
		switch {
		case e != nil && e.uploaded != nil:
			return nil, e.uploaded
		case e != nil && !e.complete && !e.Spec.Equal(want.Spec): // one of the two descriptions is wrong
			s.drop(e)
			e = nil
		}
		if lease.Entries[i] = e; e == nil {
			need += Charge(want.Spec)
		}
	}
	now := time.Now()
	oldest, fits := s.makeRoom(account, need, lease.Entries, now)
	if !fits {
		return nil, nil
	}
	for i, e := range lease.Entries {
		if e == nil {
			e = s.add(wants[i])
			e.transient = s.evicted.usedBefore(e.Key, oldest)
			lease.Entries[i] = e
		}
		if !e.complete {
			e.uploaded, lease.Missing = make(chan struct{}), append(lease.Missing, e)
		}
		s.pin(e, now)
	}
	return lease, nil
}

// Pin is Claim for a call that passes others which are waiting. It takes nothing
// from the budget, and returns nil unless every entry is there and all pinned
// entries together are then charged at most maxPinned.
func (s *Store) Pin(wants []Want, maxPinned int) *Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	lease, pinned := &Lease{store: s, Entries: make([]*Entry, len(wants))}, s.bytes-s.idleBytes
	for i, want := range wants {
		e := s.entries[want.Key]
		if e == nil || !e.complete {
			return nil
		}
		if lease.Entries[i] = e; e.idle != nil {
			pinned += Charge(e.Spec)
		}
	}
	if pinned > maxPinned {
		return nil
	}
	now := time.Now()
	for _, e := range lease.Entries {
		s.pin(e, now)
	}
	return lease
}

func (s *Store) pin(e *Entry, now time.Time) {
	if e.complete && e.idle != nil {
		e.transient = false // it was used again before its room was needed
	}
	s.unlist(e)
	e.pins++
	s.owners[e.Key.Owner].lastUsed = now
}

// Publish makes a missing entry, whose bytes are now verified, available.
func (l *Lease) Publish(e *Entry) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	close(e.uploaded)
	e.uploaded, e.complete = nil, true
}

// Keep says that the caller asked for the entries to be there, so that none is
// taken for a tensor that is only passing through.
func (l *Lease) Keep() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	for _, e := range l.Entries {
		e.transient, e.unwanted = false, false
	}
}

// Release unpins the entries, and drops the missing ones of which nothing arrived.
func (l *Lease) Release() {
	s, now := l.store, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range l.Entries {
		if e.uploaded != nil {
			close(e.uploaded)
			e.uploaded = nil
		}
		switch e.pins--; {
		case e.pins > 0:
		case e.unwanted, !e.complete && e.Received == 0:
			s.drop(e)
		default:
			s.setIdle(e, now)
		}
	}
}
