package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/linalgd/linalgd/tensor"
)

// A column reads one field's numbers, and holds a page or so at a time.
type column struct {
	name  string
	leaf  *parquet.Column
	dtype tensor.DType // 0 unless the field holds numbers or lists of them
	list  bool
	rows  int // as the file declares

	groups  []parquet.RowGroup // those not yet started
	pages   parquet.Pages      // of the current group, or nil
	ended   bool
	buffer  []byte
	pending []byte // the elements in buffer that are not yet taken
	taken   int    // rows
	started int    // rows that the pages so far have begun
	length  int    // of the last of those, so far
	width   int    // of every row, or 0 until the first has ended
}

func newColumn(file *parquet.File, field *parquet.Column) *column {
	c := &column{name: field.Name(), leaf: field, rows: int(file.NumRows()), groups: file.RowGroups()}
	for len(c.leaf.Columns()) == 1 { // a list is a group around a group around its element
		c.leaf = c.leaf.Columns()[0]
	}
	if c.list = c.leaf.MaxRepetitionLevel() > 0; !c.list {
		c.width = 1
	}
	if c.leaf.Leaf() && c.leaf.MaxRepetitionLevel() <= 1 {
		c.dtype = typeOf(c.leaf.Type())
	}
	return c
}

var storedTypes = map[parquet.Kind]tensor.DType{
	parquet.Boolean: tensor.Bool, parquet.Int32: tensor.Int32, parquet.Int64: tensor.Int64, parquet.Float: tensor.Float32, parquet.Double: tensor.Float64,
}

// typeOf returns 0 for a type that no tensor has. Dates and times are the integers that are stored.
func typeOf(t parquet.Type) tensor.DType {
	logical := t.LogicalType()
	if logical == nil {
		return storedTypes[t.Kind()]
	}
	switch logical := logical.Value.(type) {
	case nil, *format.DateType, *format.TimeType, *format.TimestampType:
		return storedTypes[t.Kind()]
	case *format.Float16Type:
		return tensor.Float16
	case *format.IntType:
		name := fmt.Sprint("int", logical.BitWidth)
		if !logical.IsSigned {
			name = "u" + name
		}
		dtype, _ := tensor.ParseDType(name)
		return dtype
	}
	return 0
}

// findWidth reads as far as the end of the first row.
func (c *column) findWidth() (int, error) {
	for c.width == 0 && !c.ended {
		if err := c.readPage(); err != nil {
			return 0, err
		}
	}
	return c.width, nil
}

// take returns the next n rows as a matrix.
func (c *column) take(n int) (*tensor.Dense, error) {
	d, err := tensor.Zeros(c.dtype, n, c.width)
	if err != nil {
		return nil, err
	}
	c.taken += n
	// A row's length is not checked until the next row starts or the column ends.
	for room := d.Bytes(); ; {
		copied := copy(room, c.pending)
		if room, c.pending = room[copied:], c.pending[copied:]; c.ended || c.started > c.taken {
			return d, nil
		}
		if err := c.readPage(); err != nil {
			return nil, err
		}
	}
}

// readPage adds a page to what is pending, or notes the end of a row group or of the column.
func (c *column) readPage() error {
	if c.pages == nil && len(c.groups) == 0 {
		if c.ended = true; c.started != c.rows {
			return c.miscounted()
		}
		return c.endRow()
	}
	if c.pages == nil {
		c.pages, c.groups = c.groups[0].ColumnChunks()[c.leaf.Index()].Pages(), c.groups[1:]
	}
	page, err := c.pages.ReadPage()
	if errors.Is(err, io.EOF) {
		err, c.pages = c.pages.Close(), nil
		return err
	} else if err != nil {
		return damaged(err)
	}
	defer parquet.Release(page)
	if err := c.checkLevels(page); err != nil {
		return err
	}
	c.buffer = c.appendElements(append(c.buffer[:0], c.pending...), page)
	c.pending = c.buffer
	return nil
}

// checkLevels counts a page's rows, and refuses nulls and lists of another length.
func (c *column) checkLevels(page parquet.Page) error {
	repetitions, definitions, defined := page.RepetitionLevels(), page.DefinitionLevels(), byte(c.leaf.MaxDefinitionLevel())
	for i := range int(page.NumValues()) {
		if !c.list || repetitions[i] == 0 || c.started == 0 {
			if err := c.endRow(); err != nil {
				return err
			}
			c.started, c.length = c.started+1, 0
		}
		if defined > 0 && definitions[i] != defined {
			what := "is null"
			if c.list {
				what = "is null or empty, or has a null in it"
			}
			return fmt.Errorf("row %d of column %q %s", c.started-1, c.name, what)
		}
		c.length++
	}
	if c.started > c.rows {
		return c.miscounted()
	}
	return nil
}

func (c *column) endRow() error {
	if c.width == 0 {
		c.width = c.length
	}
	if c.started > 0 && c.length != c.width {
		return fmt.Errorf("row %d of column %q has %d numbers, but row 0 has %d", c.started-1, c.name, c.length, c.width)
	}
	return nil
}

func (c *column) miscounted() error {
	return fmt.Errorf("the file is damaged: column %q does not have the %d rows that it declares", c.name, c.rows)
}

// appendElements appends the values of a page that has no nulls.
func (c *column) appendElements(data []byte, page parquet.Page) []byte {
	values, count, size := page.Data(), int(page.NumValues()), c.dtype.Size()
	var indices []int32
	if dictionary := page.Dictionary(); dictionary != nil {
		indices = values.Int32()
		values = dictionary.Page().Data()
	}
	stored, _ := values.Data()
	stride := size
	if c.leaf.Type().Kind() == parquet.Int32 { // which holds the narrower integers too
		stride = 4
	}
	if indices == nil && stride == size && c.dtype != tensor.Bool {
		return append(data, stored[:len(stored):len(stored)][:count*size]...)
	}
	for i := range count {
		if indices != nil {
			i = int(indices[i])
		}
		if c.dtype == tensor.Bool {
			data = append(data, stored[i/8]>>(i%8)&1)
		} else {
			data = append(data, stored[i*stride:][:size]...)
		}
	}
	return data
}
