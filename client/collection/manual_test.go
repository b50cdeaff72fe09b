//nolint:ineffassign,staticcheck // the manual's lines leave out the checks of errors, and the hits show that there were none
package collection_test

import (
	"errors"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
)

// The Go that docs/search.md shows is copied from this file.

func TestManual(t *testing.T) {
	t.Chdir(t.TempDir())
	ctx, c := t.Context(), linalgtest.New(t)
	values := make([]float32, 3*384)
	values[0], values[384], values[385], values[2*384+1] = 1, 3, 4, 1
	vectors, _ := tensor.New(values, 3, 384)
	queries, _ := vectors.Slice(0, 0, 1)
	ids, tenants := []int64{17, 18, 99}, []int32{6, 7, 7}

	docs, err := collection.Create(c, "docs", collection.Schema{
		Width: 384, Metric: collection.Cosine, Attributes: map[string]tensor.DType{"tenant": tensor.Int32},
	})
	err = docs.Upsert(ctx, ids, vectors, collection.Attribute("tenant", tenants)) // durable once it returns
	hits, err := docs.Search(ctx, queries, 10, collection.Where("tenant", client.Equal, 7))

	if err != nil || len(hits[0]) != 2 || hits[0][0] != (collection.Hit{ID: 18, Score: 0.6}) || hits[0][1].ID != 99 {
		t.Fatalf("got %v, %v", hits, err)
	}

	reader, err := collection.Open(c, "docs", collection.ReadOnly(), collection.Sharded())

	deleted, deleteErr := docs.Delete(ctx, 17, 99)
	if err := errors.Join(err, deleteErr, reader.Refresh(ctx)); err != nil || deleted != 2 {
		t.Fatalf("deleted %d: %v", deleted, err)
	}
	if hits, err = reader.Search(ctx, queries, 10); errors.Join(err, reader.Close(), docs.Close()) != nil || len(hits[0]) != 1 {
		t.Errorf("got %v, %v", hits, err)
	}
}
