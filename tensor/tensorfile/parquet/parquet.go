// Package parquet adds Parquet to the formats that package tensorfile reads.
// It is a package of its own so that only programs that want the format link its library:
//
//	import _ "github.com/linalgd/linalgd/tensor/tensorfile/parquet"
//
// FILE:COLUMN is a matrix if the column holds lists of numbers, all of one
// length, and a vector if it holds numbers. FILE:A,B,C is a matrix of those columns,
// in float64 if their types differ. FILE alone is its only column of lists or, if
// it has nothing but numbers, all its columns other than pandas' index.
//
// A null is an error that names its row, counting from 0.
package parquet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile/internal/lazy"
)

func init() { lazy.OpenParquet = open }

func open(r io.ReaderAt, size int64, names string) (_ *lazy.Tensor, err error) {
	defer catch(&err)
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(64<<10))
	if err != nil {
		return nil, damaged(err)
	}
	columns, err := choose(file, names)
	if err != nil {
		return nil, err
	}
	first, rows := columns[0], int(file.NumRows())
	t := &lazy.Tensor{Type: first.dtype, Size: tensor.Shape{rows, len(columns)}}
	if first.list {
		t.Size[1], err = first.findWidth()
	} else if names == first.name {
		t.Size = t.Size[:1]
	}
	if slices.ContainsFunc(columns, func(c *column) bool { return c.dtype != first.dtype }) {
		t.Type = tensor.Float64
	}
	t.Read = func(n int) (_ []byte, err error) {
		defer catch(&err)
		return readRows(columns, t.Type, n)
	}
	if err == nil {
		err = t.Size.Validate()
	}
	return t, err
}

// readRows returns the next n rows of columns that lie side by side.
func readRows(columns []*column, dtype tensor.DType, n int) ([]byte, error) {
	if len(columns) == 1 {
		d, err := columns[0].take(n)
		if err != nil {
			return nil, err
		}
		return d.Bytes(), nil
	}
	matrix, err := tensor.Zeros(dtype, n, len(columns))
	if err != nil {
		return nil, err
	}
	const batch = 4096 // rows, so that the part of the matrix being filled stays in cache
	for from := 0; from == 0 || from < n; from += batch {
		to := min(from+batch, n)
		rows, _ := matrix.Slice(0, from, to)
		for j, c := range columns {
			d, err := c.take(to - from)
			if err == nil {
				d, err = tensor.Convert(d, dtype)
			}
			if place, _ := rows.Slice(1, j, j+1); err == nil {
				err = tensor.Copy(place, d)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return matrix.Bytes(), nil
}

// choose returns the columns that names stands for. There is at least one.
func choose(file *parquet.File, names string) ([]*column, error) {
	var all, lists, chosen []*column
	byName := map[string]*column{}
	for _, field := range file.Root().Columns() {
		c := newColumn(file, field)
		if all, byName[c.name] = append(all, c), c; c.list && c.dtype != 0 {
			lists = append(lists, c)
		}
	}
	switch {
	case names == "" && len(lists) == 1:
		return lists, nil
	case names == "":
		index := pandasIndex(file)
		chosen = slices.DeleteFunc(slices.Clone(all), func(c *column) bool { return slices.Contains(index, any(c.name)) })
		if len(chosen) == 0 || slices.ContainsFunc(chosen, func(c *column) bool { return c.list || c.dtype == 0 }) {
			return nil, fmt.Errorf("name a column as FILE:COLUMN, or several as FILE:A,B,C; %s", listing(all))
		}
		return chosen, nil
	}
	parts := []string{names}
	if byName[names] == nil {
		parts = strings.Split(names, ",")
	}
	for _, name := range parts {
		switch c := byName[name]; {
		case c == nil:
			return nil, fmt.Errorf("there is no column %q; %s", name, listing(all))
		case c.dtype == 0:
			return nil, fmt.Errorf("column %q holds neither numbers nor lists of numbers", name)
		case c.list && len(parts) > 1:
			return nil, fmt.Errorf("column %q holds lists, so it must be named alone", name)
		default:
			again := *c // a column may be named twice
			chosen = append(chosen, &again)
		}
	}
	return chosen, nil
}

// pandasIndex returns the names of the columns in which pandas keeps row labels.
// An index that only counts is described by an object instead.
func pandasIndex(file *parquet.File) []any {
	var metadata struct {
		Index []any `json:"index_columns"`
	}
	text, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(text), &metadata) // other writers give none
	return metadata.Index
}

func listing(columns []*column) string {
	const most = 40
	var names []string
	for _, c := range columns[:min(len(columns), most)] {
		names = append(names, strconv.Quote(c.name))
	}
	if len(columns) > most {
		names = append(names, fmt.Sprintf("and %d more", len(columns)-most))
	}
	return fmt.Sprintf("the file has %d: %s", len(columns), strings.Join(names, ", "))
}

// damaged makes one line of an error from the library.
func damaged(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("not a Parquet file, or one that is damaged or cut short: %.200q", err.Error())
}

// catch turns a panic, which is how the library reports some damage, into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}
