package ctl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// openVectors reads the vectors, unless they are a matrix of more than a batch in a file.
func (add *addition) openVectors(textType tensor.DType) (tensor.Tensor, error) {
	name := strings.TrimPrefix(add.vectors, operandMark)
	if name == standardInput {
		return add.readDense(name, textType)
	}
	options, done := add.readOptions(printable(name), textType)
	defer done()
	rows, err := tensorfile.Open(name, options...)
	if err != nil {
		return nil, err
	}
	shape := rows.Shape()
	if len(shape) == 2 && shape.Count()*rows.DType().Size() > add.batchBytes {
		return rows, nil
	}
	defer rows.Close()
	if shape[0] == 0 {
		return tensor.Zeros(rows.DType(), shape...)
	}
	return rows.Next(shape[0])
}

func (r newRows) close() {
	if rows, ok := r.vectors.(*tensorfile.Rows); ok {
		_ = rows.Close() // it was only read
	}
}

// write stores r, and notes the ids if it chose them.
func (add *addition) write(ctx context.Context, coll *collection.Collection, r newRows) (err error) {
	before := coll.Info().GreatestID
	if rows, ok := r.vectors.(*tensorfile.Rows); ok {
		add.batched = true
		err = add.writeBatches(ctx, coll, r, rows)
	} else {
		err = r.writeOnce(ctx, coll, r.vectors.(*tensor.Dense))
	}
	if last := coll.Info().GreatestID; r.ids == nil && last > before {
		add.summary = fmt.Sprintf("ids %d to %d\n", before+1, last)
	}
	return err
}

// batchRows returns how many rows fill whole segments, so that none is left small and merged again.
func (add *addition) batchRows(s collection.Schema) int {
	const keyBytes, attributeBytes = 16, 8 // at the most, beside each vector
	segment := max(s.SegmentBytes/(keyBytes+s.Width*s.DType.Size()+attributeBytes*len(s.Attributes)), 1)
	return segment * max(add.batchBytes/s.SegmentBytes, 1)
}

func (r newRows) writeOnce(ctx context.Context, coll *collection.Collection, vectors *tensor.Dense) error {
	if r.ids != nil {
		return coll.Upsert(ctx, r.ids, vectors, r.columns...)
	}
	_, err := coll.Append(ctx, vectors, r.columns...)
	return err
}

// writeBatches makes a write of each batch. The ids and attributes, which are far
// smaller, have been read whole, so a wrong count of them stores nothing.
func (add *addition) writeBatches(ctx context.Context, coll *collection.Collection, r newRows, rows *tensorfile.Rows) error {
	total := rows.Shape()[0]
	if r.ids != nil && len(r.ids) != total {
		return fmt.Errorf("there are %d ids for %d vectors", len(r.ids), total)
	}
	for i, column := range r.columns {
		shape := column.Values.Shape()
		if shape.Count() != total || total > 1 && !slices.Contains(shape, total) {
			return fmt.Errorf("the attribute %q is %v, for %d vectors", column.Name, shape, total)
		}
		r.columns[i].Values, _ = column.Values.Reshape(total) // the count is right
	}
	batch, rowBytes := add.batchRows(coll.Info().Schema), int64(rows.Shape()[1]*rows.DType().Size())
	for from := 0; from < total; from += batch {
		add.report(int64(from)*rowBytes, int64(total)*rowBytes)
		vectors, err := rows.Next(batch)
		if err == nil {
			err = r.slice(from, min(from+batch, total)).writeOnce(ctx, coll, vectors)
		}
		if err != nil && from > 0 {
			return fmt.Errorf("the first %d rows were stored, but not the rest: %w", from, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// slice returns the ids and attributes of some of the rows.
func (r newRows) slice(from, to int) (part newRows) {
	if r.ids != nil {
		part.ids = r.ids[from:to]
	}
	for _, column := range r.columns {
		column.Values, _ = column.Values.Slice(0, from, to) // the count has been checked
		part.columns = append(part.columns, column)
	}
	return part
}
