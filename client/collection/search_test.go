package collection

import (
	"context"
	"errors"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
)

// filled returns a collection whose ids are the rows' numbers, written in three parts.
func filled(t *testing.T, c *client.Client, s Schema, vectors *tensor.Dense, options ...Option) (*Collection, model) {
	coll, m, n := inMemory(t, c, s, options...), model{}, vectors.Shape()[0]
	for part := range 3 {
		must(coll.Append(t.Context(), must(vectors.Slice(0, part*n/3, (part+1)*n/3))))
	}
	for i, x := range rowsOf(must(tensor.Convert(must(tensor.Convert(vectors, s.DType)), tensor.Float32))) {
		m[int64(i)] = modelRow{vector: x}
	}
	return coll, m
}

// On each of these, the replicas' own order is wrong for some metric or type.
func TestHardData(t *testing.T) {
	const rows, width = 900, 24
	c := linalgtest.New(t)
	for name, element := range map[string]func(row int, noise float32) float32{
		"far from the origin": func(_ int, noise float32) float32 { return 300 + noise },
		"two far clusters":    func(row int, noise float32) float32 { return float32(row%2*2-1)*5000 + 8*noise },
		"moving away":         func(row int, noise float32) float32 { return float32(row/300)*3000 + 4*noise },
		"near-duplicates":     func(row int, noise float32) float32 { return float32(row%3) + noise/200 },
		"duplicates":          func(row int, _ float32) float32 { return float32(row % 4) },
		"lengths of all sizes": func(row int, noise float32) float32 {
			return noise * float32(math.Pow(10, float64(row%11-6)))
		},
	} {
		vectors := gaussian(seeded(1), tensor.Float32, rows, width, 0)
		for i, x := range rowsOf(vectors) {
			for j := range x {
				x[j] = element(i, x[j])
			}
		}
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, metric Metric, dtype tensor.DType) {
				coll, m := filled(t, c, Schema{Width: width, Metric: metric, DType: dtype}, vectors)
				stored := must(tensor.New(slices.Concat(m[0].vector, m[1].vector, m[rows-1].vector, make([]float32, width)), 4, width))
				check(t, m.search(t.Context(), coll, stored, 10))
				check(t, m.search(t.Context(), coll, must(vectors.Slice(0, 450, 454)), 3))
			})
		})
	}
}

func TestCompactionFollowsVectorsThatMoveAway(t *testing.T) {
	ctx, rng, calls := t.Context(), seeded(1), 0
	coll := inMemory(t, linalgtest.New(t), Schema{Width: 16, Metric: L2, SegmentBytes: 32 << 10}, WithStats(func(client.Stats) { calls++ }))
	near, far := gaussian(rng, tensor.Float32, 1, 16, 0), gaussian(rng, tensor.Float32, 1000, 16, 1e4)
	must(coll.Append(ctx, near))
	must(coll.Append(ctx, far))
	m := model{0: {vector: rowsOf(near)[0]}}
	for i, x := range rowsOf(far) {
		m[int64(i+1)] = modelRow{vector: x}
	}
	query := gaussian(rng, tensor.Float32, 1, 16, 1e4)
	check(t, m.search(ctx, coll, query, 5))
	before := calls
	check(t, coll.Compact(ctx))
	check(t, m.search(ctx, coll, query, 5))
	if before == 1 || calls != before+1 {
		t.Errorf("a search took %d calls before compaction and %d after", before, calls-before)
	}
	check(t, m.heldBy(coll))
}

func TestFiltersCompareExactly(t *testing.T) {
	ctx, inf := t.Context(), math.Inf(1)
	int32s := []int32{math.MinInt32, -3, -2, 0, 2, 3, math.MaxInt32, 7}
	int64s := []int64{math.MinInt64, -3, -2, 0, 1 << 53, 1<<53 + 1, math.MaxInt64, 2}
	floats := []float64{-inf, -2.5, 0, 0.1, 2, 1 << 53, inf, math.NaN()}
	coll := inMemory(t, linalgtest.New(t), Schema{Width: 1, Metric: Dot, Attributes: map[string]tensor.DType{
		"i32": tensor.Int32, "i64": tensor.Int64, "f32": tensor.Float32, "f64": tensor.Float64,
	}})
	must(coll.Append(ctx, must(tensor.Zeros(tensor.Float32, 8, 1)),
		Attribute("i32", int32s), Attribute("i64", int64s), Attribute("f32", floats), Attribute("f64", floats)))

	// sign compares a row's attribute with a value, and is 2 if they have no order.
	sign := func(name string, row int, v *big.Float) int {
		wide, _ := v.Float64()
		narrow, _ := v.Float32()
		switch {
		case name == "i32":
			return new(big.Float).SetInt64(int64(int32s[row])).Cmp(v)
		case name == "i64":
			return new(big.Float).SetInt64(int64s[row]).Cmp(v)
		case math.IsNaN(floats[row]):
			return 2
		case name == "f32":
			return big.NewFloat(float64(float32(floats[row]))).Cmp(big.NewFloat(float64(narrow)))
		}
		return big.NewFloat(floats[row]).Cmp(big.NewFloat(wide))
	}
	for condition, passes := range map[client.Condition][]int{
		client.Equal: {0}, client.NotEqual: {-1, 1, 2}, client.Less: {-1}, client.LessEqual: {-1, 0}, client.Greater: {1}, client.GreaterEqual: {0, 1},
	} {
		for name := range coll.Info().Attributes {
			filters := []Filter{Where(name, condition, uint64(math.MaxUint64)), Where(name, condition, math.MaxInt32)}
			for _, v := range int64s {
				filters = append(filters, Where(name, condition, v))
			}
			for _, v := range append([]float64{2.5, -0.5, 1e300}, floats[:7]...) {
				filters = append(filters, Where(name, condition, v))
			}
			for _, f := range filters {
				var got, want []int64
				for _, hit := range must(coll.Search(ctx, must(tensor.New([]float32{1}, 1)), 8, f))[0] {
					got = append(got, hit.ID)
				}
				for row := range 8 {
					if slices.Contains(passes, sign(name, row, f.value)) {
						want = append(want, int64(row))
					}
				}
				if !slices.Equal(got, want) {
					t.Errorf("%s %s %v found %v, not %v", name, condition, f.value, got, want)
				}
			}
		}
	}
}

func TestMoreSegmentsAndQueriesThanOneCallHolds(t *testing.T) {
	ctx, rng, schema := t.Context(), seeded(1), small(Cosine, tensor.Float32)
	schema.SegmentBytes = minSegmentBytes
	o := operation{vectors: gaussian(rng, tensor.Float32, 5000, schema.Width, 0)}
	for id := range int64(5000) {
		o.ids, o.tags = append(o.ids, id), append(o.tags, id%10)
	}
	coll, m := inMemory(t, linalgtest.New(t), schema), model{}.after(o)
	check(t, o.do(ctx, coll))
	must(coll.Delete(ctx, 3))
	delete(m, 3)
	if n := coll.Info().Segments; n <= 256 {
		t.Fatalf("there are only %d segments", n)
	}
	check(t, m.search(ctx, coll, gaussian(rng, tensor.Float32, 2, schema.Width, 0), 40))
	filters := []Filter{Where("tag", client.Greater, 0), Where("weight", client.Less, 100)}
	for v := range maxFilters - len(filters) {
		filters = append(filters, Where("tag", client.NotEqual, 2+v))
	}
	check(t, m.where(func(tag int64) bool { return tag == 1 }).search(ctx, coll, gaussian(rng, tensor.Float32, 1, schema.Width, 0), 9, filters...))

	coll, m = filled(t, coll.client, Schema{Width: 3, Metric: L2, DType: tensor.Float32}, gaussian(rng, tensor.Float32, 30, 3, 0))
	check(t, m.search(ctx, coll, gaussian(rng, tensor.Float32, 2*roundNominees/maxTop, 3, 0), maxTop))
}

// Each caller has a comparison and a k of its own, so a batch of two shows that such callers stack.
func TestCallersStackWhateverTheyCompare(t *testing.T) {
	ctx, rng, schema := t.Context(), seeded(1), small(L2, tensor.Float32)
	schema.SegmentBytes = 256 << 10
	var stacked atomic.Bool
	coll := inMemory(t, linalgtest.New(t), schema, WithStats(func(s client.Stats) { stacked.CompareAndSwap(false, s.BatchSize > 1) }))
	o := operation{vectors: gaussian(rng, tensor.Float32, 12_000, schema.Width, 0)}
	for id := range int64(12_000) {
		o.ids, o.tags = append(o.ids, id), append(o.tags, id%10)
	}
	check(t, errors.Join(o.do(ctx, coll), operation{ids: []int64{1}}.do(ctx, coll)))
	query := gaussian(rng, tensor.Float32, 1, schema.Width, 0)
	var running sync.WaitGroup
	for i, condition := range []client.Condition{client.Equal, client.Less, client.LessEqual, client.Greater, client.GreaterEqual} {
		running.Go(func() {
			for try := 0; try < 5000 && !stacked.Load(); try++ {
				must(coll.Search(ctx, query, 1+i, Where("tag", condition, 2+i)))
			}
		})
	}
	if running.Wait(); !stacked.Load() {
		t.Error("no two calls ran together")
	}
}

func TestSearchesAskForBackgroundPriorityOnlyIfTold(t *testing.T) {
	for want, options := range map[string][]Option{"": nil, "background": {Background()}} {
		var asked []string
		record := func(ctx context.Context, _ *grpc.StreamDesc, _ *grpc.ClientConn, _ string, _ grpc.Streamer, _ ...grpc.CallOption) (grpc.ClientStream, error) {
			sent, _ := metadata.FromOutgoingContext(ctx)
			asked = append(asked, strings.Join(sent.Get("linalg-priority"), ","))
			return nil, errors.ErrUnsupported
		}
		c := must(client.New("passthrough:///unused", client.WithAttempts(1), client.WithDialOptions(grpc.WithStreamInterceptor(record))))
		schema := Schema{Width: 4, Metric: Dot, DType: tensor.Float32}
		vectors := gaussian(seeded(1), tensor.Float32, 3, schema.Width, 0)
		coll, _ := filled(t, c, schema, vectors, options...)
		if _, err := coll.Search(t.Context(), vectors, 1); err == nil || !slices.Equal(asked, []string{want}) {
			t.Errorf("the calls asked for %q, not %q, and gave %v", asked, want, err)
		}
		check(t, errors.Join(coll.Close(), c.Close()))
	}
}

func TestFiltersOverSegmentsTooLargeToJoin(t *testing.T) {
	ctx, coll := t.Context(), inMemory(t, linalgtest.New(t), Schema{Width: 1, Metric: Dot, Attributes: map[string]tensor.DType{"tag": tensor.Int32}})
	for _, rows := range []int{2, 3, runRows + 1, 4} { // the first row of each has the tag 1
		tags := make([]int32, rows)
		tags[0] = 1
		must(coll.Append(ctx, must(tensor.Zeros(tensor.Float32, rows, 1)), Attribute("tag", tags)))
	}
	must(coll.Delete(ctx, 2))
	hits := must(coll.Search(ctx, must(tensor.New([]float32{1}, 1)), 9, Where("tag", client.Equal, 1)))
	if want := []Hit{{ID: 0}, {ID: 5}, {ID: runRows + 6}}; !slices.Equal(hits[0], want) {
		t.Errorf("got %v, want %v", hits[0], want)
	}
}

// Far from the centre, the replicas' scores cannot tell a cluster's rows apart.
func TestRowsThatTieOnTheReplicasAreRankedOrRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads a million rows")
	}
	const ranked, refused = 100_000, maxNominees + 1
	coll := inMemory(t, linalgtest.New(t), Schema{Width: 1, Metric: L2})
	for _, values := range [][]float32{{0}, slices.Repeat([]float32{1 << 20}, ranked), {1<<20 + 1}, slices.Repeat([]float32{1e9}, refused)} {
		must(coll.Append(t.Context(), must(tensor.New(values, len(values), 1))))
	}
	hits := must(coll.Search(t.Context(), must(tensor.New([]float32{1<<20 + 1}, 1)), 1))
	if want := (Hit{ID: ranked + 1}); hits[0][0] != want {
		t.Errorf("found %v, want %v", hits[0][0], want)
	}
	_, err := coll.Search(t.Context(), must(tensor.New([]float32{1e9 + 64}, 1)), 1)
	if !errors.Is(err, client.ErrTooLarge) || !strings.Contains(err.Error(), "query 0") {
		t.Errorf("got %v, want ErrTooLarge for query 0", err)
	}
}
