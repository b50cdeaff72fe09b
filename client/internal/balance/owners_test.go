package balance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func cluster(rng *rand.Rand, replicas, shards int) (members []Member, all []Shard) {
	for range replicas {
		members = append(members, Member{fmt.Sprintf("10.0.%d.%d:7070", rng.IntN(256), rng.Int32()), true})
	}
	for range shards {
		all = append(all, Shard{rng.Uint64(), 1000})
	}
	return members, all
}

func greatestLoad(shards []Shard, owners []int) int64 {
	loads := make([]int64, slices.Max(owners)+1)
	for i, owner := range owners {
		loads[owner] += shards[i].Size
	}
	return slices.Max(loads)
}

func TestPlacementIsEvenAndStable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		n := 2 + rng.IntN(6)
		members, shards := cluster(rng, n, 1+rng.IntN(70))
		checkEven := func(owners []int, replicas int) {
			t.Helper()
			if got, limit := greatestLoad(shards, owners), max(1200*len(shards)/replicas, (len(shards)+replicas-1)/replicas*1000); got > int64(limit) {
				t.Fatalf("one of %d replicas holds %d of %d shards", replicas, got/1000, len(shards))
			}
		}
		owners := Place(shards, members)
		checkEven(owners, n)

		reversed := slices.Clone(members)
		slices.Reverse(reversed)
		for i, owner := range Place(shards, reversed) {
			if reversed[owner] != members[owners[i]] {
				t.Fatal("the owners depend on the order of the addresses")
			}
		}

		members[0].Usable = false
		after := Place(shards, members)
		checkEven(after, n-1)
		for i, owner := range after {
			if owner == 0 || owners[i] != 0 && owner != owners[i] {
				t.Fatalf("when replica 0 failed, a shard went from %d to %d", owners[i], owner)
			}
		}
	}
}

// Clients of different versions must choose the same owners.
func TestWeightsNeverChange(t *testing.T) {
	if got := weight(Hash([]byte("key")), Hash([]byte("10.0.0.1:7070"))); got != 0xbfb288911fb0e185 {
		t.Errorf("got %#x", got)
	}
}
