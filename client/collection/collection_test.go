package collection

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
)

func eachKind(t *testing.T, test func(*testing.T, Metric, tensor.DType)) {
	for _, metric := range metrics {
		for _, dtype := range vectorTypes {
			t.Run(fmt.Sprint(metric, "/", dtype), func(t *testing.T) { test(t, metric, dtype) })
		}
	}
}

func TestAgainstAMap(t *testing.T) {
	c := linalgtest.New(t)
	eachKind(t, func(t *testing.T, metric Metric, dtype tensor.DType) {
		const base = 1 << 60
		ctx, rng, schema := t.Context(), seeded(len(metric)+int(dtype)), small(metric, dtype)
		coll, m := inMemory(t, c, schema), model{}
		for range 60 {
			o := randomOperation(rng, schema, base)
			check(t, o.do(ctx, coll))
			m = m.after(o)
			queries, k, tag := gaussian(rng, tensor.Float32, 1+rng.IntN(3), schema.Width, 0), 1+rng.IntN(30), base+rng.Int64N(10)
			check(t, m.search(ctx, coll, queries, k))
			check(t, m.where(func(x int64) bool { return x != tag && x%10 < 7 }).search(ctx, coll, queries, k,
				Where("tag", client.NotEqual, tag), Where("weight", client.Less, 1.75)))
			if n := len(coll.current.smallSegments()); n > maxSmallSegments {
				t.Fatalf("%d segments are small", n)
			}
		}
		check(t, m.heldBy(coll))
		check(t, coll.Compact(ctx))
		if info := coll.Info(); info.Deleted > 0 || len(coll.current.smallSegments()) > 1 {
			t.Errorf("compaction left %+v", info)
		}
	})
}

// Each writer has ids and tags of its own. A search for a writer's tags must show one of the
// states that it passed through meanwhile, whether through the writer's handle or a reader's.
func TestConcurrentSearchesSeeWholeWrites(t *testing.T) {
	ctx, c, dir, schema := t.Context(), linalgtest.New(t), t.TempDir(), small(L2, tensor.Float32)
	writer := created(t, c, dir, schema)
	reader := opened(t, c, dir, ReadOnly())
	var running sync.WaitGroup
	for w := range 3 {
		base, rng, states := int64(1000*w), seeded(w), []model{{}}
		operations := make([]operation, 40)
		for i := range operations {
			operations[i] = randomOperation(rng, schema, base)
			states = append(states, states[i].after(operations[i]))
		}
		var done atomic.Int64
		writing := []chan struct{}{make(chan struct{}, len(operations)), make(chan struct{}, len(operations))}
		running.Go(func() {
			defer close(writing[0])
			defer close(writing[1])
			for _, o := range operations {
				writing[0] <- struct{}{}
				writing[1] <- struct{}{}
				if err := o.do(ctx, writer); err != nil {
					t.Error(err)
				}
				done.Add(1)
			}
		})
		for i, coll := range []*Collection{writer, reader} {
			query := gaussian(rng, tensor.Float32, 1, schema.Width, 0)
			running.Go(func() {
				for range writing[i] {
					from := int(done.Load())
					refreshErr := coll.Refresh(ctx)
					hits, err := coll.Search(ctx, query, 200, Where("tag", client.GreaterEqual, base), Where("tag", client.Less, base+10))
					to := min(int(done.Load())+1, len(operations))
					if err := errors.Join(refreshErr, err); err != nil {
						t.Error(err)
					} else if !slices.ContainsFunc(states[from:to+1], func(m model) bool { return m.explains(hits[0], L2, rowsOf(query)[0], 200) == nil }) {
						t.Errorf("writer %d: the hits are those of no state from %d to %d", w, from, to)
					}
				}
			})
		}
	}
	running.Wait()
}

// counting counts the bytes that pass to and from a disk.
type counting struct {
	disk
	read, written atomic.Int64
}

type countedFile struct {
	file
	read *atomic.Int64
}

func (f countedFile) ReadAt(p []byte, at int64) (int, error) {
	f.read.Add(int64(len(p)))
	return f.file.ReadAt(p, at)
}

func (d *counting) open(name string) (file, int64, error) {
	f, size, err := d.disk.open(name)
	return countedFile{f, &d.read}, size, err
}

func (d *counting) create(name string, size int64) (newFile, error) {
	d.written.Add(size)
	return d.disk.create(name, size)
}

func TestSmallThingsCostLittle(t *testing.T) {
	const rows, width = 100_000, 32
	ctx, c, rng, d := t.Context(), linalgtest.New(t), seeded(1), &counting{disk: &memory{files: map[string]memoryFile{}}}
	var sent int64
	coll, err := newCollection(c, d, []Option{WithStats(func(s client.Stats) { sent += s.BytesSent })}).create(Schema{Width: width, Metric: Dot})
	keep(t, coll, err)
	ten := gaussian(rng, tensor.Float32, 10, width, 0)
	must(coll.Append(ctx, gaussian(rng, tensor.Float32, rows, width, 0)))
	must(coll.Search(ctx, ten, 1))
	if sent < rows*width*4 {
		t.Fatalf("the first search sent only %d bytes", sent)
	}

	sent, read, written := 0, d.read.Load(), d.written.Load()
	check(t, coll.Upsert(ctx, []int64{5, 11_111, 22_222, 50_000, 77_777, 99_999, rows, rows + 1, rows + 2, rows + 3}, ten))
	must(coll.Search(ctx, ten, 1))
	if read, written = d.read.Load()-read, d.written.Load()-written; max(sent, read, written) > rows*width*4/100 {
		t.Errorf("writing 10 rows sent %d bytes, read %d and wrote %d", sent, read, written)
	}

	read = d.read.Load()
	reader := must(newCollection(c, d, []Option{ReadOnly()}).open())
	must(reader.Search(ctx, ten, 3))
	if read = d.read.Load() - read; read > 8<<10 {
		t.Errorf("opening and searching what the replica holds read %d bytes", read)
	}
}

func TestMergingRewritesEachRowFewTimes(t *testing.T) {
	const writes = 600
	d := &counting{disk: &memory{files: map[string]memoryFile{}}}
	coll := must(newCollection(nil, d, nil).create(Schema{Width: 1024, Metric: Dot}))
	row := gaussian(seeded(1), tensor.Float32, 1, 1024, 0)
	for range writes {
		must(coll.Append(t.Context(), row))
	}
	if info := coll.Info(); info.Segments > maxSmallSegments || d.written.Load() > 10*info.DiskBytes {
		t.Errorf("%d bytes were written for %+v", d.written.Load(), info)
	}
}

func TestMistakesAreNamedAndChangeNothing(t *testing.T) {
	ctx, schema := t.Context(), Schema{Width: 2, Attributes: map[string]tensor.DType{"tag": tensor.Int32}}
	coll := inMemory(t, linalgtest.New(t), schema)
	matrix := func(values ...float64) *tensor.Dense { return must(tensor.New(values, len(values)/2, 2)) }
	one, tag := matrix(1, 2), Attribute("tag", []int64{1})
	check(t, coll.Upsert(ctx, []int64{math.MaxInt64}, one, tag))
	before := coll.Info().Generation
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"rows of 2 elements":            coll.Upsert(ctx, []int64{1}, must(tensor.Zeros(tensor.Float32, 1, 3)), tag),
		"vectors are nil":               coll.Upsert(ctx, []int64{1}, nil, tag),
		"2 ids for 1 vectors":           coll.Upsert(ctx, []int64{1, 2}, one, tag),
		"id -4 is negative":             coll.Upsert(ctx, []int64{-4}, one, tag),
		"id 77 is not finite":           coll.Upsert(ctx, []int64{77}, matrix(0, math.Inf(1)), tag),
		"id 78 is longer":               coll.Upsert(ctx, []int64{78}, matrix(0, 1e30), tag),
		`"tag" is missing`:              coll.Upsert(ctx, []int64{1}, one),
		`"tag" is given twice`:          coll.Upsert(ctx, []int64{1}, one, tag, tag),
		`"tag" is [2], for 1`:           coll.Upsert(ctx, []int64{1}, one, Attribute("tag", []int32{1, 2})),
		`attribute "tag": `:             coll.Upsert(ctx, []int64{1}, one, Attribute("tag", []float64{0.5})),
		`no attribute "hue"`:            coll.Upsert(ctx, []int64{1}, one, tag, Attribute("hue", []int32{1})),
		"not 1 ids left":                second(coll.Append(ctx, one, tag)),
		"k is 0":                        second(coll.Search(ctx, one, 0)),
		"k is 16385":                    second(coll.Search(ctx, one, maxTop+1)),
		"query 1 is not finite":         second(coll.Search(ctx, matrix(1, 1, math.NaN(), 1), 1)),
		`no attribute "size"`:           second(coll.Search(ctx, one, 1, Where("size", client.Equal, 1))),
		`condition "near"`:              second(coll.Search(ctx, one, 1, Where("tag", client.Near, 1))),
		"compares with NaN":             second(coll.Search(ctx, one, 1, Where("tag", client.Less, math.NaN()))),
		"33 filters":                    second(coll.Search(ctx, one, 1, make([]Filter, 33)...)),
		"limit of 67108864 hits":        second(coll.Search(ctx, must(tensor.Strided([]float32{1, 2}, tensor.Shape{maxHits + 1, 2}, 0, 1)), 1)),
		"no client":                     second(inMemory(t, nil, schema).Search(ctx, one, 1)),
		"width is 0":                    second(New(nil, Schema{})),
		`metric "l1"`:                   second(New(nil, Schema{Width: 1, Metric: "l1"})),
		"stored as float64":             second(New(nil, Schema{Width: 1, DType: tensor.Float64})),
		`name "a b"`:                    second(New(nil, Schema{Width: 1, Attributes: map[string]tensor.DType{"a b": tensor.Int32}})),
		"would pass the limit of 4096:": second(inMemory(t, nil, Schema{Width: 256, SegmentBytes: 1024}).Append(ctx, must(tensor.Zeros(tensor.Float32, 4097, 256)))),
	} {
		if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an ErrInvalid with %q", err, want)
		}
	}
	if n, err := coll.Delete(ctx, 5, -1); n != 0 || err != nil || coll.Info().Generation != before {
		t.Errorf("deleting nothing gave %d, %v, and the generation went from %d to %d", n, err, before, coll.Info().Generation)
	}
	check(t, coll.Close())
	if _, err := coll.Search(ctx, one, 1); !errors.Is(err, ErrClosed) || !errors.Is(coll.Compact(ctx), ErrClosed) {
		t.Errorf("after Close, got %v", err)
	}
}

func TestAFolderHasOneWriter(t *testing.T) {
	dir, schema := filepath.Join(t.TempDir(), "a", "b"), Schema{Width: 2}
	expect := func(want error, _ *Collection, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	coll, err := Open(nil, dir)
	expect(fs.ErrNotExist, coll, err)
	writer := created(t, nil, dir, schema)
	coll, err = Open(nil, dir)
	expect(ErrLocked, coll, err)
	coll, err = Create(nil, dir, schema)
	expect(fs.ErrExist, coll, err)
	expect(client.ErrInvalid, nil, opened(t, nil, dir, ReadOnly()).Compact(t.Context()))
	must(writer.Append(t.Context(), must(tensor.New([]float32{1, 2}, 2))))
	check(t, writer.Close())
	check(t, opened(t, nil, dir).Close())

	// Segments that have lost their manifest are neither opened nor overwritten.
	check(t, os.Remove(filepath.Join(dir, manifestName)))
	coll, err = Open(nil, dir)
	expect(fs.ErrNotExist, coll, err)
	if _, err := Create(nil, dir, schema); err == nil || !strings.Contains(err.Error(), "segment-") {
		t.Errorf("got %v", err)
	}
}
