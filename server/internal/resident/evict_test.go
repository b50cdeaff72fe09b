package resident_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/resident"
)

// use names each tensor in turn, and returns those that were there.
func (r *rig) use(t *testing.T, letters string) (hits string) {
	t.Helper()
	for _, letter := range letters {
		time.Sleep(time.Millisecond)
		lease, _ := r.Claim(r.account, r.wants(string(letter)), 0)
		if lease == nil {
			t.Fatalf("no lease on %c", letter)
		}
		if len(lease.Missing) == 0 {
			hits += string(letter)
		} else {
			lease.Publish(lease.Missing[0])
		}
		lease.Release()
	}
	return hits
}

// tenant returns the same store as another account sees it.
func (r *rig) tenant(weight float64) *rig {
	return &rig{Store: r.Store, budget: r.budget, account: &admission.Account{Weight: weight}}
}

func TestARotationThroughMoreThanFitsStillHits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rotation, next = "abcdefghijklmno", "pqrstuvwx"
		r := newRig(10)
		r.use(t, rotation)
		for range 5 {
			if hits := r.use(t, rotation); len(hits) < 9 {
				t.Errorf("of 15 tensors in room for 10, only %q were there", hits)
			}
		}
		// A working set that fits takes over, whether it is new or comes back.
		for _, set := range []string{next, rotation[:9]} {
			r.use(t, strings.Repeat(set, 3))
			if hits := r.use(t, set); hits != set {
				t.Errorf("of %q, only %q stayed", set, hits)
			}
		}
	})
}

func TestEvictionTakesFromWhoeverIsFurthestOverTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		search := newRig(8)
		search.account.Weight = 3
		flood := search.tenant(1)
		search.use(t, "abcdefgh") // while the other is idle, its share too
		flood.use(t, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
		if hits := search.use(t, "cdefgh"); hits != "cdefgh" || flood.account.Held() != 2*unit {
			t.Errorf("with weights of 3 and 1, one kept %q and the other %d", hits, flood.account.Held()/unit)
		}
		if lease, _ := flood.Claim(flood.account, nil, 3*unit); lease != nil {
			t.Error("a large call evicted from an active tenant's share")
		}
		time.Sleep(resident.ActiveFor)
		if lease, _ := flood.Claim(flood.account, nil, 6*unit); lease == nil || flood.account.Held() != 2*unit {
			t.Errorf("beside an idle tenant, the call got %v and its tenant kept %d", lease, flood.account.Held()/unit)
		}
	})
}

func TestDropWaitsForTheCallsThatUseATensor(t *testing.T) {
	r := newRig(2)
	lease := r.pin(t, "a", "a")
	if !r.Drop(r.wants("a")[0].Key) || r.Drop(r.tenant(1).wants("a")[0].Key) || len(r.dropped) > 0 {
		t.Errorf("dropped %q while in use, or for another tenant", r.dropped)
	}
	if lease.Release(); r.budget.Used() != 0 || r.account.Held() != 0 {
		t.Errorf("%d bytes are still charged", r.budget.Used())
	}
}
