package collection

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
)

// BenchmarkSearch times the top 10 of 200,000 × 256 in a folder, through an embedded server.
// "chain" is the same search written by hand over one resident matrix.
func BenchmarkSearch(b *testing.B) {
	const rows, width = 200_000, 256
	ctx, rng := b.Context(), seeded(1)
	vectors, queries := gaussian(rng, tensor.Float32, rows, width, 0), gaussian(rng, tensor.Float32, 1024, width, 0)
	tenants := make([]int32, rows)
	for i := range tenants {
		tenants[i] = rng.Int32N(100)
	}
	type searcher func(queries *tensor.Dense, caller int)
	measure := func(b *testing.B, name string, search searcher) {
		for _, load := range [][2]int{{1, 1}, {32, 1}, {1, 1024}} {
			b.Run(fmt.Sprintf("%s/%dx%d", name, load[0], load[1]), func(b *testing.B) {
				for range 3 { // so that the replica has the matrix, and its 8-bit copy
					search(must(queries.Slice(0, 0, 256)), 0)
				}
				b.ResetTimer()
				var calls atomic.Int64
				var callers sync.WaitGroup
				for caller := range load[0] {
					callers.Go(func() {
						for own := must(queries.Slice(0, caller, caller+load[1])); calls.Add(1) <= int64(b.N); {
							search(own, caller)
						}
					})
				}
				callers.Wait()
				b.ReportMetric(float64(b.N*load[1])/b.Elapsed().Seconds(), "queries/s")
			})
		}
	}
	b.Run("chain", func(b *testing.B) {
		c, base := linalgtest.New(b), client.Resident(vectors)
		measure(b, "plain", func(queries *tensor.Dense, _ int) {
			var chain client.Chain
			best := chain.IndexReduce(chain.AddMM(queries, base.T()), client.Max, client.Axes(1), client.Top(10))
			must(c.Run(ctx, &chain, best, best.Values()))
		})
	})
	for _, s := range []Schema{{Metric: Cosine, DType: tensor.Float32}, {Metric: L2, DType: tensor.Float32}, {Metric: Cosine, DType: tensor.Float16}} {
		b.Run(fmt.Sprint(s.Metric, "-", s.DType), func(b *testing.B) {
			s.Width, s.Attributes = width, map[string]tensor.DType{"tenant": tensor.Int32}
			coll := created(b, linalgtest.New(b), b.TempDir(), s)
			must(coll.Append(ctx, vectors, Attribute("tenant", tenants)))
			plain := func(queries *tensor.Dense, _ int) { must(coll.Search(ctx, queries, 10)) }
			measure(b, "plain", plain)
			for i := range int64(6) {
				check(b, coll.Upsert(ctx, []int64{i, rows - 1 - i}, gaussian(rng, tensor.Float32, 2, width, 0), Attribute("tenant", tenants[:2])))
			}
			measure(b, "changed", plain)
			measure(b, "filtered", func(queries *tensor.Dense, caller int) {
				must(coll.Search(ctx, queries, 10, Where("tenant", client.Less, 50+caller)))
			})
		})
	}
}
