//go:build unix

package test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
)

// sharded is a collection of 24 MiB in nine segments, on replicas that each have 16 MiB.
type sharded struct {
	replicas
	*collection.Collection
	client *client.Client
	dir    string
	search call
	calls  atomic.Int64
}

const (
	shardedRows, shardedWidth = 24 << 10, 256
	shardedSegments           = 9
)

func startSharded(t *testing.T, n int) *sharded {
	s := &sharded{dir: t.TempDir()}
	for range n {
		s.daemons = append(s.daemons, start(t, "--memory-limit", "16MiB"))
	}
	s.client = connect(t, s.list())
	schema := collection.Schema{Width: shardedWidth, Metric: collection.Dot, SegmentBytes: 3 * mib}
	s.Collection = must(collection.Create(s.client, s.dir, schema, collection.Sharded(), collection.WithStats(func(client.Stats) { s.calls.Add(1) })))
	t.Cleanup(func() { s.Close() })
	s.search = fill(t, s.Collection, shardedRows)
	return s
}

// fill adds rows to an empty collection, and returns a search that checks its answer.
func fill(t *testing.T, coll *collection.Collection, rows int) call {
	values, query := wholes(seeded(1), rows*shardedWidth), wholes(seeded(2), shardedWidth)
	must(coll.Append(patient(t), must(tensor.New(values, rows, shardedWidth))))

	scores := make([]float32, rows)
	for i, x := range values {
		scores[i/shardedWidth] += x * query[i%shardedWidth]
	}
	best := slices.Sorted(slices.Values(scores))
	return func(ctx context.Context, _ *client.Client, random *rand.Rand) error {
		k := 1 + random.IntN(100)
		hits, err := coll.Search(ctx, must(tensor.New(query, shardedWidth)), k)
		if err != nil {
			return err
		}
		for i := range k {
			if hit := hits[0][i]; hit.Score != best[rows-1-i] || hit.Score != scores[hit.ID] || i > 0 && hit == hits[0][i-1] {
				return fmt.Errorf("hit %d is %v, and the score there is %v", i, hit, best[rows-1-i])
			}
		}
		return nil
	}
}

func (s *sharded) sum(metric string) (sum float64) {
	for _, d := range s.daemons {
		sum += d.Metric(metric)
	}
	return sum
}

func TestShardsHoldMoreThanOneReplicaCan(t *testing.T) {
	ctx, s := patient(t), startSharded(t, 3)
	l := startLoad(t, s.client, s.search, s.search, s.search, s.search)
	l.advance(10)
	l.stop()
	before := s.calls.Load()
	check(t, s.search(ctx, nil, seeded(0)))
	if calls := s.calls.Load() - before; calls != 3 {
		t.Errorf("a search of %d segments made %d calls", s.Info().Segments, calls)
	}

	// Another client, with the addresses in another order, chooses the same owners.
	slices.Reverse(s.daemons)
	query := must(tensor.Zeros(tensor.Float32, shardedWidth))
	read := func(options ...collection.Option) error {
		reader := must(collection.Open(connect(t, s.list()), s.dir, append(options, collection.ReadOnly())...))
		_, err := reader.Search(ctx, query, 1)
		return errors.Join(err, reader.Close())
	}
	check(t, read(collection.Sharded()))
	if err := read(); !errors.Is(err, client.ErrTooLarge) {
		t.Errorf("without shards, got %v", err)
	}
	if uploads := s.sum("linalgd_resident_misses_total"); uploads != shardedSegments {
		t.Errorf("%d segments took %v uploads", shardedSegments, uploads)
	}

	// The replicas drop what writes and compaction replace: segments, and masks.
	for id := range int64(3) {
		must(s.Delete(ctx, id))
		must(s.Search(ctx, query, 1))
	}
	check(t, s.Compact(ctx))
	must(s.Search(ctx, query, 1))
	all := make([]int64, shardedRows)
	for i := range all {
		all[i] = int64(i)
	}
	must(s.Delete(ctx, all...))
	check(t, s.Close())
	for _, d := range s.daemons {
		awaitMetric(t, d, "linalgd_resident_tensors", 0)
	}
}

func TestShardsOutliveAReplica(t *testing.T) {
	ways := maps.Clone(endings)
	ways["frozen"] = func(_ *testing.T, d *daemontest.Daemon) { d.Signal(syscall.SIGSTOP) }
	for name, end := range ways {
		t.Run(name, func(t *testing.T) {
			s := startSharded(t, 4)
			l := startLoad(t, s.client, s.search, s.search, s.search, s.search, s.search, s.search)
			l.advance(5)
			gone := s.daemons[0]
			if held := gone.Metric("linalgd_resident_tensors"); held == 0 {
				t.Fatal("the replica holds nothing")
			}
			end(t, gone)
			l.advance(10)
			l.stop()
			gone.Kill()
			if s.daemons = s.daemons[1:]; s.sum("linalgd_resident_misses_total") != shardedSegments {
				t.Errorf("the others have had %v uploads of %d segments", s.sum("linalgd_resident_misses_total"), shardedSegments)
			}
		})
	}
}

func TestAffinity(t *testing.T) {
	ctx, r := patient(t), startReplicas(t)
	x := must(tensor.New([]float32{0}, 1))
	owners := func(c *client.Client) (addresses []string) {
		for key := range 60 {
			var stats client.Stats
			must(c.Exp(ctx, x, client.Affinity(fmt.Sprint("key", key)), client.WithStats(&stats)))
			addresses = append(addresses, stats.Replica)
		}
		return addresses
	}
	c := connect(t, r.list())
	first := owners(c)
	slices.Reverse(r.daemons)
	if again := owners(connect(t, r.list())); !slices.Equal(again, first) || len(slices.Compact(slices.Sorted(slices.Values(first)))) != 3 {
		t.Fatalf("one client chose %v, and another %v", first, again)
	}
	r.daemons[0].Kill()
	for key, owner := range owners(c) {
		if first[key] != r.daemons[0].Address && owner != first[key] {
			t.Errorf("key %d went from %s to %s", key, first[key], owner)
		}
	}
}
