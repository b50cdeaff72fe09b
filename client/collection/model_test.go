package collection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for what only a mistake in a test could make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 14)) }

// keep closes a collection when the test ends.
func keep(t testing.TB, c *Collection, err error) *Collection {
	t.Helper()
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func inMemory(t testing.TB, c *client.Client, s Schema, options ...Option) *Collection {
	coll, err := New(c, s, options...)
	return keep(t, coll, err)
}

func created(t testing.TB, c *client.Client, dir string, s Schema, options ...Option) *Collection {
	coll, err := Create(c, dir, s, options...)
	return keep(t, coll, err)
}

func opened(t testing.TB, c *client.Client, dir string, options ...Option) *Collection {
	t.Helper()
	coll, err := Open(c, dir, options...)
	return keep(t, coll, err)
}

// small is a schema whose segments hold about 40 rows.
func small(metric Metric, dtype tensor.DType) Schema {
	return Schema{
		Width: 7, Metric: metric, DType: dtype, SegmentBytes: 2 << 10,
		Attributes: map[string]tensor.DType{"tag": tensor.Int64, "weight": tensor.Float32},
	}
}

// model is the plain map that a collection must agree with.
type model map[int64]modelRow

type modelRow struct {
	vector []float32
	tag    int64
}

// gaussian returns rows that the type holds exactly.
func gaussian(rng *rand.Rand, dtype tensor.DType, rows, width int, offset float64) *tensor.Dense {
	values := make([]float64, rows*width)
	for i := range values {
		values[i] = rng.NormFloat64() + offset
	}
	return must(tensor.Convert(must(tensor.Convert(must(tensor.New(values, rows, width)), dtype)), tensor.Float32))
}

func rowsOf(d *tensor.Dense) [][]float32 {
	return slices.Collect(slices.Chunk(must(tensor.Values[float32](d)), d.Shape()[1]))
}

// operation is an upsert, a deletion if it has no vectors, or a compaction if it has no ids.
type operation struct {
	ids, tags []int64
	vectors   *tensor.Dense
}

// randomOperation draws ids from 200 that start at base, and tags from 10 that do.
func randomOperation(rng *rand.Rand, s Schema, base int64) (o operation) {
	kind := rng.IntN(12)
	if kind == 0 {
		return o
	}
	for range 1 + rng.IntN([]int{3, 10, 100}[rng.IntN(3)]) {
		o.ids, o.tags = append(o.ids, base+rng.Int64N(200)), append(o.tags, base+rng.Int64N(10))
	}
	if kind > 3 {
		o.vectors = gaussian(rng, s.DType, len(o.ids), s.Width, 0)
	}
	return o
}

func (o operation) do(ctx context.Context, c *Collection) (err error) {
	switch {
	case o.ids == nil:
		return c.Compact(ctx)
	case o.vectors == nil:
		_, err = c.Delete(ctx, o.ids...)
		return err
	}
	weights := make([]float32, len(o.tags))
	for i, tag := range o.tags {
		weights[i] = float32(tag%10) / 4
	}
	return c.Upsert(ctx, o.ids, o.vectors, Attribute("weight", weights), Attribute("tag", o.tags))
}

// after returns a new model.
func (m model) after(o operation) model {
	m = maps.Clone(m)
	if o.vectors == nil {
		for _, id := range o.ids {
			delete(m, id)
		}
		return m
	}
	for i, x := range rowsOf(o.vectors) {
		m[o.ids[i]] = modelRow{x, o.tags[i]}
	}
	return m
}

func (m model) where(pass func(tag int64) bool) model {
	m = maps.Clone(m)
	maps.DeleteFunc(m, func(_ int64, r modelRow) bool { return !pass(r.tag) })
	return m
}

// reference returns a score, and the size against which its error is measured.
func reference(metric Metric, q, x []float32) (score, scale float64) {
	var qx, qq, xx, distance float64
	for i := range q {
		a, b := float64(q[i]), float64(x[i])
		qx, qq, xx, distance = qx+a*b, qq+a*a, xx+b*b, distance+(a-b)*(a-b)
	}
	switch {
	case metric == L2:
		return distance, distance
	case metric == Dot:
		return qx, math.Sqrt(qq * xx)
	case qx == 0:
		return 0, 1
	}
	return qx / math.Sqrt(qq*xx), 1
}

// explains returns an error unless the hits are the model's k best, each with its own score.
func (m model) explains(hits []Hit, metric Metric, q []float32, k int) error {
	var best [][2]float64
	for _, r := range m {
		score, scale := reference(metric, q, r.vector)
		best = append(best, [2]float64{score, scale})
	}
	if slices.SortFunc(best, func(a, b [2]float64) int { return slices.Compare(a[:1], b[:1]) }); metric != L2 {
		slices.Reverse(best)
	}
	if want := min(k, len(m)); len(hits) != want {
		return fmt.Errorf("there are %d hits, not %d", len(hits), want)
	}
	seen := map[int64]bool{}
	for i, hit := range hits {
		r, ok := m[hit.ID]
		if !ok || seen[hit.ID] {
			return fmt.Errorf("hit %d, id %d, is repeated, deleted or filtered", i, hit.ID)
		}
		seen[hit.ID] = true
		own, scale := reference(metric, q, r.vector)
		if got := float64(hit.Score); !(max(math.Abs(got-own), math.Abs(got-best[i][0])) <= 2e-6*max(scale, best[i][1])) {
			return fmt.Errorf("hit %d, id %d, has the score %v; its own is %v, and that place's is %v", i, hit.ID, got, own, best[i][0])
		}
	}
	return nil
}

func (m model) search(ctx context.Context, c *Collection, queries *tensor.Dense, k int, filters ...Filter) error {
	hits, err := c.Search(ctx, queries, k, filters...)
	if err != nil {
		return err
	}
	for i, q := range rowsOf(queries) {
		if err := m.explains(hits[i], c.Info().Metric, q, k); err != nil {
			return fmt.Errorf("query %d, k = %d: %w", i, k, err)
		}
	}
	return nil
}

// heldBy returns an error unless the collection is sound and has just the model's vectors. It needs no server.
func (m model) heldBy(c *Collection) error {
	if rows := c.Info().Rows; rows != len(m) {
		return fmt.Errorf("there are %d rows, not %d", rows, len(m))
	}
	for id, r := range m {
		if got, err := c.Vector(id); err != nil || !slices.Equal(got, r.vector) {
			return errors.Join(err, fmt.Errorf("id %d has %v, not %v", id, got, r.vector))
		}
	}
	return c.Verify(context.Background())
}
