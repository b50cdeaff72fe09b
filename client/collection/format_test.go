package collection

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

var makeFixtures = flag.Bool("make-fixtures", false, "write the folders of the present format that testdata lacks")

// fixtureWrites made the folders in testdata, which every later version must open as they are.
func fixtureWrites() []operation {
	rows := func(first, n int) (o operation) {
		var values []float32
		for id := first; id < first+n; id++ {
			o.ids, o.tags = append(o.ids, int64(id)<<33), append(o.tags, int64(id%5))
			for j := range 7 {
				values = append(values, float32((id*id*7+j*j*3+id*j+first)%41-13)/8)
			}
		}
		o.vectors = must(tensor.New(values, n, 7))
		return o
	}
	return []operation{rows(0, 12), rows(10, 4), {ids: []int64{3 << 33}}}
}

func TestFormatOne(t *testing.T) {
	ctx, c := t.Context(), linalgtest.New(t)
	for _, schema := range []Schema{small(Dot, tensor.BFloat16), small(Cosine, tensor.Float16), small(Cosine, tensor.Float32), small(L2, tensor.Float16)} {
		fixture := filepath.Join("testdata", "format1", fmt.Sprint(schema.Metric, "-", schema.DType))
		m, fresh := model{}, inMemory(t, c, schema)
		if _, err := os.Stat(fixture); *makeFixtures && err != nil {
			fresh = created(t, c, fixture, schema)
		}
		for _, o := range fixtureWrites() {
			check(t, o.do(ctx, fresh))
			m = m.after(o)
		}
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(fixture)))
		coll, queries := opened(t, c, dir), gaussian(seeded(1), tensor.Float32, 3, 7, 0)
		check(t, m.heldBy(coll))
		check(t, m.where(func(tag int64) bool { return tag >= 1 && tag < 4 }).search(ctx, coll, queries, 5,
			Where("tag", client.GreaterEqual, 1), Where("weight", client.Less, 1)))

		// Any reader of safetensors can have the data.
		last := filepath.Join(dir, coll.current.segments[1].File)
		vectors := must(tensor.Convert(must(tensorfile.Read(last+":vectors")).(*tensor.Dense), tensor.Float32))
		keys := must(tensor.Values[int64](must(tensorfile.Read(last + ":keys")).(*tensor.Dense)))
		if keys[2] != 11<<33 || !slices.Equal(rowsOf(vectors)[1], m[11<<33].vector) {
			t.Errorf("%s has the keys %v and the vectors %v", fixture, keys, rowsOf(vectors))
		}
		check(t, coll.Compact(ctx))
		check(t, m.search(ctx, coll, queries, 20))
	}
}

func TestALaterFormatIsNotTakenForDamage(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, manifestName), []byte(`{"format": 2, "sha256": []}`), 0o600))
	if _, err := Open(nil, dir); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

// sound returns the files of a collection with two segments and some deleted rows.
func sound(t *testing.T, c *client.Client) (map[string]memoryFile, model) {
	d, m := &memory{files: map[string]memoryFile{}}, model{}
	coll := must(newCollection(c, d, nil).create(small(L2, tensor.Float32)))
	for _, o := range fixtureWrites() {
		check(t, o.do(t.Context(), coll))
		m = m.after(o)
	}
	coll.background.Wait()
	return d.files, m
}

func withFile(files map[string]memoryFile, name string, content []byte) *memory {
	d := &memory{files: maps.Clone(files)}
	if d.files[name] = content; content == nil {
		delete(d.files, name)
	}
	return d
}

func flipped(content []byte, at int) []byte {
	content = slices.Clone(content)
	content[at] ^= 4
	return content
}

func TestEveryDamagedByteIsFound(t *testing.T) {
	files, _ := sound(t, nil)
	for name, content := range files {
		versions := [][]byte{content[:len(content)-2], {}, append(slices.Clone(content), 0)}
		if name != manifestName {
			versions = append(versions, nil)
		}
		for at := range content {
			if !bytes.HasSuffix(content[:at], []byte(`"format": `)) { // which would be a later format
				versions = append(versions, flipped(content, at))
			}
		}
		for i, version := range versions {
			coll, err := newCollection(nil, withFile(files, name, version), []Option{ReadOnly()}).open()
			if err == nil {
				err = coll.Verify(t.Context())
			}
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name) {
				t.Fatalf("version %d of %s gave %v", i, name, err)
			}
		}
	}
}

// Whether or not the replica has a sound copy, a search gives the right answer or names the
// file, and a compaction does not pass the damage on.
func TestADamagedFileIsNeverSearched(t *testing.T) {
	ctx, query := t.Context(), gaussian(seeded(1), tensor.Float32, 1, 7, 0)
	files, m := sound(t, nil)
	first := must(load(&memory{files: files}, nil)).segments[0]
	for member, place := range first.members {
		for _, warm := range []bool{false, true} {
			c := linalgtest.New(t)
			search := func(d disk) error {
				coll := must(newCollection(c, d, []Option{ReadOnly()}).open())
				return m.search(ctx, coll, query, 20, Where("tag", client.Less, 9), Where("weight", client.Less, 9))
			}
			if warm {
				check(t, search(&memory{files: files}))
			}
			d := withFile(files, first.File, flipped(files[first.File], int(place.offset)+2))
			readsIt := !warm || member == keysName || member == vectorsName
			if err := search(d); readsIt != (err != nil) || readsIt && (!errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), first.File)) {
				t.Errorf("with damage in %s and warm = %v, got %v", member, warm, err)
			}
			coll := must(newCollection(nil, d, nil).open())
			if err := coll.Compact(ctx); err == nil {
				check(t, m.search(ctx, must(newCollection(c, d, []Option{ReadOnly()}).open()), query, 20))
			}
			if err := coll.Compact(ctx); member != biasName && !errors.Is(err, ErrDamaged) { // the bias is computed afresh
				t.Errorf("compacting damaged %s gave %v", member, err)
			}
		}
	}
}
