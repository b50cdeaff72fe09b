package ctl

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// batchedAddition is for a new collection whose segments, and so batches, hold 28 rows of three numbers and an attribute.
func batchedAddition(t *testing.T, vectors, ids, attribute string) *addition {
	return &addition{
		app: &app{settings: settings{expandLimit: tensorfile.DefaultExpandLimit}}, dir: t.TempDir(), report: func(_, _ int64) {},
		vectors: vectors, ids: ids, attributes: fileNames{"a=" + attribute}, metric: collection.L2, segmentBytes: 1024, batchBytes: 1,
	}
}

func inBatches(t *testing.T, vectors, ids, attribute string) (*collection.Collection, error) {
	add := batchedAddition(t, vectors, ids, attribute)
	err := add.store(t.Context(), nil)
	coll, absent := collection.Open(linalgtest.New(t), add.dir)
	if absent == nil {
		t.Cleanup(func() { _ = coll.Close() })
	}
	return coll, err
}

// counting writes a matrix whose i-th element is f(i).
func counting(t *testing.T, rows, width int, f func(i float64) float64) string {
	values, path := make([]float64, rows*width), filepath.Join(t.TempDir(), "a.npy")
	for i := range values {
		values[i] = f(float64(i))
	}
	d, _ := tensor.New(values, rows, width)
	if err := tensorfile.Write(path, d); err != nil {
		t.Fatal(err)
	}
	return path
}

func half(i float64) float64 { return i / 2 }

func TestAddInBatches(t *testing.T) {
	// In both, row i is (3i, 3i+1, 3i+2)/2, and the last row but two is the last with an attribute below 3.
	const parquet = "../../../../tensor/tensorfile/parquet/testdata/snappy.parquet"
	for _, c := range []struct {
		vectors, ids, attribute string
		rows                    int
		firstID                 int64
	}{
		{parquet + ":fixed", parquet + ":id", parquet + ":small", 10, 1 << 53},
		{counting(t, 100, 3, half), counting(t, 100, 1, func(i float64) float64 { return i + 500 }), counting(t, 1, 100, func(i float64) float64 { return i - 95 }), 100, 500},
		{counting(t, 100, 3, half), "", counting(t, 100, 1, func(i float64) float64 { return i - 95 }), 100, 0},
	} {
		coll, err := inBatches(t, c.vectors, c.ids, c.attribute)
		if err != nil {
			t.Fatal(err)
		}
		last, id := 1.5*float32(c.rows-1), c.firstID+int64(c.rows)-3
		query, _ := tensor.New([]float32{last, last + 0.5, last + 1}, 1, 3)
		hits, err := coll.Search(t.Context(), query, 2, collection.Where("a", client.Less, 3))
		if want := []collection.Hit{{ID: id, Score: 27}, {ID: id - 1, Score: 60.75}}; err != nil || !slices.Equal(hits[0], want) || coll.Info().Rows != c.rows {
			t.Errorf("%s: got %v, %v in %d rows; want %v", c.vectors, hits, err, coll.Info().Rows, want)
		}
	}
}

func TestProgressInBatchesIsOfTheWholeFile(t *testing.T) {
	const rowBytes = 3 * 8
	var rows [][2]int64
	add := batchedAddition(t, counting(t, 100, 3, half), "", counting(t, 100, 1, half))
	add.report = func(done, total int64) { rows = append(rows, [2]int64{done / rowBytes, total / rowBytes}) }
	err := add.store(t.Context(), nil)
	if want := [][2]int64{{0, 100}, {28, 100}, {56, 100}, {84, 100}}; err != nil || !slices.Equal(rows, want) || add.summary != "ids 0 to 99\n" {
		t.Errorf("got %v, %q, %v; want %v", rows, add.summary, err, want)
	}
}

func TestAddInBatchesRefused(t *testing.T) {
	column, short := counting(t, 100, 1, math.Abs), counting(t, 99, 1, math.Abs)
	infinite := counting(t, 100, 3, func(i float64) float64 { return 1 / (i - 200) })
	for want, files := range map[string][2]string{
		"there are 99 ids for 100 vectors":                                      {short, column},
		`the attribute "a" is 99×1, for 100 vectors`:                            {column, short},
		"the first 56 rows were stored, but not the rest: the vector of id 66 ": {column, column},
	} {
		if _, err := inBatches(t, infinite, files[0], files[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
