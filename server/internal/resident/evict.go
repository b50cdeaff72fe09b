package resident

import (
	"container/list"
	"slices"
	"time"

	"github.com/linalgd/linalgd/server/internal/admission"
)

// ActiveFor is how long after its last use of a resident tensor a tenant keeps its share.
const ActiveFor = 30 * time.Second

// owner is a tenant that has entries.
type owner struct {
	account  *admission.Account
	entries  int
	idle     list.List // in the order of eviction: transient entries, then the least recently used
	lastUsed time.Time
}

// candidate is an owner while victims are being chosen.
type candidate struct {
	*owner
	next   *list.Element // its next victim
	held   int           // after the victims so far
	floor  int           // it gives up nothing once it holds no more than this
	active bool
}

func (c *candidate) goesBefore(other *candidate) bool {
	if c.active != other.active {
		return other.active
	}
	return float64(c.held)/c.account.Weight > float64(other.held)/other.account.Weight
}

// makeRoom takes need bytes from the budget for an account, and evicts only if that
// is enough. It also returns the earliest last use among the account's idle entries
// before it evicted any, or the zero time if it had no need to.
func (s *Store) makeRoom(account *admission.Account, need int, keep []*Entry, now time.Time) (oldest time.Time, fits bool) {
	for !s.budget.Take(need) {
		victims, enough := s.chooseVictims(account, need, keep, now)
		if !enough {
			return oldest, false
		}
		if o := s.owners[account]; o != nil && oldest.IsZero() {
			oldest = o.oldestUse()
		}
		for _, e := range victims {
			s.evictions++
			s.evicted.add(e)
			s.drop(e)
		}
	}
	return oldest, true
}

// oldestUse passes over transient entries, which say nothing of what is worth keeping.
func (o *owner) oldestUse() time.Time {
	for at := o.idle.Front(); at != nil; at = at.Next() {
		if e := at.Value.(*Entry); !e.transient {
			return e.lastUsed
		}
	}
	return time.Time{}
}

// chooseVictims takes first from tenants that are not active, and then from whoever is
// furthest over its share. It never takes from another active tenant within its share.
func (s *Store) chooseVictims(account *admission.Account, need int, keep []*Entry, now time.Time) (victims []*Entry, enough bool) {
	candidates := s.candidates(account, need, now)
	for short := need - s.budget.Free(); short > 0; {
		var from *candidate
		for i := range candidates {
			c := &candidates[i]
			for c.next != nil && slices.Contains(keep, c.next.Value.(*Entry)) {
				c.next = c.next.Next()
			}
			if c.next != nil && c.held > c.floor && (from == nil || c.goesBefore(from)) {
				from = c
			}
		}
		if from == nil {
			return nil, false
		}
		e := from.next.Value.(*Entry)
		victims, from.next = append(victims, e), from.next.Next()
		from.held, short = from.held-Charge(e.Spec), short-Charge(e.Spec)
	}
	return victims, true
}

func (s *Store) candidates(account *admission.Account, need int, now time.Time) []candidate {
	candidates, weights := make([]candidate, 0, len(s.owners)), account.Weight
	for _, o := range s.owners {
		c := candidate{owner: o, next: o.idle.Front(), held: o.account.Held(), active: now.Sub(o.lastUsed) < ActiveFor}
		if o.account == account {
			c.held, c.active = c.held+need, true
		} else if c.active {
			weights += o.account.Weight
		}
		candidates = append(candidates, c)
	}
	for i, c := range candidates {
		if c.active && c.account != account {
			candidates[i].floor = int(float64(s.capacity()) * c.account.Weight / weights)
		}
	}
	return candidates
}

// history remembers when recently evicted tensors were last used.
//
// Least-recently-used eviction gets no hits from a rotation through more than fits.
// The history shows that case, much as LIRS does: a tensor comes back that was last
// used before everything that is still here. It is then transient, and takes the
// place of the last such tensor, so the rest stay.
type history struct{ newer, older map[Key]time.Time }

// historySize is the least number of evictions remembered, at about 100 bytes each.
const historySize = 8192

func (h *history) add(e *Entry) {
	if h.newer == nil || len(h.newer) == historySize {
		h.newer, h.older = map[Key]time.Time{}, h.newer
	}
	if e.complete {
		h.newer[e.Key] = e.lastUsed
	}
}

// usedBefore reports whether the tensor was evicted, and last used before t.
func (h *history) usedBefore(key Key, t time.Time) bool {
	used, known := h.newer[key]
	if !known {
		used, known = h.older[key]
	}
	return known && used.Before(t)
}
