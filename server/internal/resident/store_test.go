package resident_test

import (
	"slices"
	"testing"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/resident"
	"github.com/linalgd/linalgd/tensor"
)

var (
	spec = op.Spec{DType: tensor.Uint8, Shape: tensor.Shape{4096}}
	unit = resident.Charge(spec)
)

type rig struct {
	*resident.Store
	budget  *admission.Budget
	account *admission.Account
	dropped []byte
}

func newRig(entries int) *rig {
	r := &rig{budget: admission.NewBudget(entries*unit, 0, 0), account: &admission.Account{Weight: 1}}
	r.Store = resident.New(r.budget, func() int { return entries * unit }, func(e *resident.Entry) { r.dropped = append(r.dropped, e.Key.Digest[0]) })
	return r
}

// wants names one tensor for each letter.
func (r *rig) wants(letters string) (all []resident.Want) {
	for _, letter := range []byte(letters) {
		all = append(all, resident.Want{Key: resident.Key{Owner: r.account, Digest: [32]byte{letter}}, Spec: spec})
	}
	return all
}

// pin claims tensors and publishes the missing ones, which must be as stated.
func (r *rig) pin(t *testing.T, letters, missing string) *resident.Lease {
	t.Helper()
	lease, _ := r.Claim(r.account, r.wants(letters), 0)
	if lease == nil {
		t.Fatalf("no lease on %q", letters)
	}
	var got []byte
	for _, e := range lease.Missing {
		got = append(got, e.Key.Digest[0])
		lease.Publish(e)
	}
	if string(got) != missing {
		t.Fatalf("of %q, %q are missing; want %q", letters, got, missing)
	}
	return lease
}

func TestEvictsTheLeastRecentlyUsedThatIsNotWanted(t *testing.T) {
	r := newRig(3)
	r.pin(t, "abc", "abc").Release()
	r.pin(t, "a", "").Release()
	r.pin(t, "bd", "d").Release() // b is the oldest, but wanted
	r.pin(t, "e", "e").Release()
	if string(r.dropped) != "ca" {
		t.Errorf("evicted %q, want c and then a", r.dropped)
	}
	if want := (resident.Usage{Entries: 3, Bytes: 3 * unit, Evictions: 2}); r.Usage() != want {
		t.Errorf("usage %+v, want %+v", r.Usage(), want)
	}
	if r.Close(); r.budget.Used() != 0 {
		t.Errorf("%d bytes are still charged", r.budget.Used())
	}
}

func TestEvictsNothingUnlessThatMakesRoom(t *testing.T) {
	r := newRig(3)
	pinned := r.pin(t, "ab", "ab")
	r.pin(t, "c", "c").Release()
	if lease, wait := r.Claim(r.account, r.wants("d"), 1); lease != nil || wait != nil || len(r.dropped) > 0 {
		t.Fatalf("lease %v, wait %v, evicted %q", lease, wait, r.dropped)
	}
	pinned.Release()
	if lease, _ := r.Claim(r.account, r.wants("d"), 1); lease == nil || string(r.dropped) != "ca" {
		t.Errorf("lease %v, evicted %q", lease, r.dropped)
	}
}

func TestAWaiterHoldsNothingAndTakesOverAFailedUpload(t *testing.T) {
	r := newRig(4)
	uploader, _ := r.Claim(r.account, r.wants("a"), 0)
	lease, wait := r.Claim(r.account, r.wants("ba"), unit)
	if lease != nil || wait == nil || r.budget.Used() != unit {
		t.Fatalf("lease %v, wait %v, %d bytes charged", lease, wait, r.budget.Used())
	}
	uploader.Release()
	<-wait
	if again := r.pin(t, "ba", "ba"); slices.Contains(again.Entries, uploader.Entries[0]) || again.Entries[1].ID == uploader.Entries[0].ID {
		t.Error("the failed upload's entry or number is in use again")
	}
}

func TestPinNeverCreatesAndLeavesRoomForAWaiter(t *testing.T) {
	r := newRig(3)
	r.pin(t, "ab", "ab").Release()
	if r.Pin(r.wants("ac"), 3*unit) != nil || r.Pin(r.wants("ab"), 2*unit-1) != nil || r.Pin(r.wants("ab"), 2*unit) == nil {
		t.Error("Pin must succeed only for present entries within the bound")
	}
	if lease, _ := r.Claim(r.account, nil, 2*unit); lease != nil {
		t.Error("a pinned entry was evicted")
	}
}

func TestEntriesOnTheHeapFillOnlyAFractionOfTheLimit(t *testing.T) {
	if unit < 10*spec.Bytes() {
		t.Errorf("%d bytes on the heap are charged as %d", spec.Bytes(), unit)
	}
}
