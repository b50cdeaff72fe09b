package collection

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// Column is an attribute's value for each row of a write.
type Column struct {
	Name   string
	Values *tensor.Dense // converted to the attribute's type, which must hold them
}

// Attribute returns the [Column] of a slice.
func Attribute[T int32 | int64 | float32 | float64](name string, values []T) Column {
	d, _ := tensor.New(values, len(values)) // a slice always fills its own length
	return Column{name, d}
}

// Upsert stores each row of vectors under its id, in place of any row that has the id.
// Ids are not negative, and of a repeated one the last row counts. Vectors are rounded to
// the schema's type, and must be finite and no longer than 1e18. Every attribute needs its
// column. Upsert keeps none of the caller's memory.
//
// It writes the rows, and sends nothing: the next search uploads them. Now and then it also
// merges small segments, or rewrites one that has lost a third of its rows.
func (c *Collection) Upsert(ctx context.Context, ids []int64, vectors *tensor.Dense, attributes ...Column) error {
	return c.writeRows(ctx, func() error { return c.upsert(ctx, ids, vectors, attributes) })
}

// Append is [Collection.Upsert] with ids that count on from the greatest ever written, or
// from 0. It returns the first.
func (c *Collection) Append(ctx context.Context, vectors *tensor.Dense, attributes ...Column) (first int64, err error) {
	err = c.writeRows(ctx, func() error {
		rows, err := c.current.space.countRows("vectors", vectors)
		if err != nil {
			return err
		}
		if greatest := c.current.GreatestID; greatest > math.MaxInt64-int64(rows) {
			return invalidf("there are not %d ids left after %d", rows, greatest)
		}
		ids := make([]int64, rows)
		first = c.current.GreatestID + 1
		for i := range ids {
			ids[i] = first + int64(i)
		}
		return c.upsert(ctx, ids, vectors, attributes)
	})
	return first, err
}

// Delete removes the rows of those ids that the collection has, and returns their number.
func (c *Collection) Delete(ctx context.Context, ids ...int64) (deleted int, err error) {
	err = c.writeRows(ctx, func() error {
		before := c.current.live()
		err := c.change(func(next *snapshot) error {
			if err := next.remove(ctx, slices.Sorted(slices.Values(ids))); err != nil || next.live() < before {
				return err
			}
			return errUnchanged
		})
		deleted = before - c.current.live()
		return err
	})
	return deleted, err
}

// writeRows follows a write with any merge that is due. The write stands even if that
// fails, until so many merges have failed that the error must be told.
func (c *Collection) writeRows(ctx context.Context, do func() error) error {
	return c.write(ctx, func() error {
		if len(c.current.smallSegments()) > 4*maxSmallSegments {
			if err := c.mergeDue(ctx); err != nil {
				return err
			}
		}
		err := do()
		if err == nil {
			_ = c.mergeDue(ctx)
		}
		return err
	})
}

func (c *Collection) upsert(ctx context.Context, ids []int64, vectors *tensor.Dense, attributes []Column) error {
	b, err := newBatch(c.current.space.Schema, ids, vectors, attributes)
	if err != nil || len(ids) == 0 {
		return err
	}
	rows, limit := len(b.order), b.schema.segmentRows()
	count := (rows + limit - 1) / limit
	if have := len(c.current.segments); have+count > maxSegments {
		return invalidf("%d more segments beside %d would pass the limit of %d: make a collection with larger segments", count, have, maxSegments)
	}
	sorted := make([]int64, rows)
	for i, row := range b.order {
		sorted[i] = ids[row]
	}
	return c.change(func(next *snapshot) error {
		if err := next.remove(ctx, sorted); err != nil {
			return err
		}
		if next.Metric == L2 && len(next.segments) == 0 {
			next.space.centre = b.centre()
		}
		next.GreatestID = max(next.GreatestID, sorted[rows-1])
		progress := c.newMeter(int64(rows) * int64(b.schema.vectorBytes()))
		for left := count; left > 0; left-- { // of equal sizes, so that none is small
			s, err := writeSegment(ctx, c.disk, next.space, len(b.order)/left, b.next, progress)
			if err != nil {
				return err
			}
			next.segments = append(next.segments, s)
		}
		return nil
	})
}

// remove marks the rows of the sorted ids as deleted, and leaves out the segments that have no other.
func (s *snapshot) remove(ctx context.Context, ids []int64) error {
	var left []*segment
	for _, seg := range s.segments {
		rows, err := seg.find(ids)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if len(rows) == seg.live() {
			continue
		}
		if len(rows) > 0 {
			rows = append(rows, seg.deleted...)
			slices.Sort(rows)
			if seg, err = writeDeleted(seg, rows); err != nil {
				return err
			}
		}
		left = append(left, seg)
	}
	s.segments = left
	return nil
}

// batch is the checked rows of a write, in the schema's types.
type batch struct {
	schema  Schema
	ids     []int64
	vectors []byte
	columns [][]byte // in the order of the attributes' names
	order   []int    // the rows not yet written, by id, less those that a later one replaces
}

// countRows checks the shape of vectors or queries: a matrix with a row for each, or just one.
func (s Schema) countRows(what string, t *tensor.Dense) (int, error) {
	if t == nil {
		return 0, invalidf("the %s are nil", what)
	}
	shape := t.Shape()
	if n := len(shape); n < 1 || n > 2 || shape[n-1] != s.Width {
		return 0, invalidf("the %s are %v, and the collection needs rows of %d elements", what, shape, s.Width)
	}
	return shape.Count() / s.Width, nil
}

func newBatch(s Schema, ids []int64, vectors *tensor.Dense, attributes []Column) (*batch, error) {
	rows, err := s.countRows("vectors", vectors)
	if err != nil {
		return nil, err
	}
	if rows != len(ids) {
		return nil, invalidf("there are %d ids for %d vectors", len(ids), rows)
	}
	if i := slices.IndexFunc(ids, func(id int64) bool { return id < 0 }); i >= 0 {
		return nil, invalidf("the id %d is negative", ids[i])
	}
	b := &batch{schema: s, ids: ids}
	if b.columns, err = s.convertColumns(attributes, rows); err != nil {
		return nil, err
	}
	if vectors, err = tensor.Convert(vectors, s.DType); err != nil {
		return nil, invalidf("the vectors: %w", err)
	}
	b.vectors, b.order = vectors.Bytes(), make([]int, rows)
	x := make([]float32, s.Width)
	for row, id := range ids {
		if decode(x, b.vector(row), s.DType); lengthFault(x) != "" {
			return nil, invalidf("the vector of id %d %s", id, lengthFault(x))
		}
		b.order[row] = row
	}
	slices.SortFunc(b.order, func(i, j int) int { return cmp.Or(cmp.Compare(ids[i], ids[j]), j-i) })
	b.order = slices.CompactFunc(b.order, func(i, j int) bool { return ids[i] == ids[j] })
	return b, nil
}

func (s Schema) convertColumns(given []Column, rows int) ([][]byte, error) {
	byName := map[string]*tensor.Dense{}
	for _, column := range given {
		if _, ok := s.Attributes[column.Name]; !ok {
			return nil, s.noSuchAttribute(column.Name)
		}
		if _, twice := byName[column.Name]; twice {
			return nil, invalidf("the attribute %q is given twice", column.Name)
		}
		byName[column.Name] = column.Values
	}
	var columns [][]byte
	for _, name := range s.attributeNames() {
		values := byName[name]
		if values == nil {
			return nil, invalidf("the attribute %q is missing: every row needs one", name)
		}
		if shape := values.Shape(); shape.Count() != rows || rows > 1 && !slices.Contains(shape, rows) {
			return nil, invalidf("the attribute %q is %v, for %d vectors", name, shape, rows)
		}
		values, err := tensor.Convert(values, s.Attributes[name])
		if err != nil {
			return nil, invalidf("the attribute %q: %w", name, err)
		}
		columns = append(columns, values.Bytes())
	}
	return columns, nil
}

func (b *batch) vector(row int) []byte {
	size := b.schema.vectorBytes()
	return b.vectors[row*size:][:size]
}

func (b *batch) next(r *record) error {
	row := b.order[0]
	r.id, r.vector, b.order = b.ids[row], b.vector(row), b.order[1:]
	for i, column := range b.columns {
		size := len(column) / len(b.ids)
		r.attributes[i] = column[row*size:][:size]
	}
	return nil
}

func (b *batch) centre() []float32 {
	sample := make([][]float32, min(centreSample, len(b.order)))
	for i := range sample {
		sample[i] = make([]float32, b.schema.Width)
		decode(sample[i], b.vector(b.order[i*len(b.order)/len(sample)]), b.schema.DType)
	}
	return median(sample)
}
