package tensor

import (
	"fmt"
	"slices"
)

// COO is a sparse matrix as a list of entries: entry k is Values[k], in row
// RowIndices[k] and column ColIndices[k]. Entries may be in any order, and
// repeats of one position stand for their sum.
type COO struct {
	Rows, Cols             int
	RowIndices, ColIndices []int64
	Values                 *Dense // a vector with an element for each entry
}

// DType returns the type of the values.
func (m *COO) DType() DType {
	if m == nil {
		return 0
	}
	return m.Values.DType()
}

// Shape returns Rows and Cols.
func (m *COO) Shape() Shape {
	if m == nil {
		return nil
	}
	return Shape{m.Rows, m.Cols}
}

// Validate reports the first length or index that is at fault.
func (m *COO) Validate() error {
	if m == nil {
		return errNil
	}
	if len(m.RowIndices) != len(m.ColIndices) {
		return fmt.Errorf("COO has %d RowIndices but %d ColIndices", len(m.RowIndices), len(m.ColIndices))
	}
	if err := checkMatrix("COO", m.Rows, m.Cols, m.Values, len(m.ColIndices)); err != nil {
		return err
	}
	if err := checkIndices("COO RowIndices", m.RowIndices, 0, m.Rows, "rows"); err != nil {
		return err
	}
	return checkIndices("COO ColIndices", m.ColIndices, 0, m.Cols, "columns")
}

func (m *COO) entries() *COO { return m }

// ToCOO returns t's entries in stored order, repeats included. The entries of
// a dense matrix are its elements other than zero. The result may share memory
// with t, and a [*COO] is returned as it is.
func ToCOO(t Tensor) (*COO, error) {
	if err := validate(t); err != nil {
		return nil, err
	}
	if m, ok := t.(sparse); ok {
		return m.entries(), nil
	}
	d := t.(*Dense)
	if len(d.shape) != 2 {
		return nil, fmt.Errorf("only a matrix can be sparse, and the shape is %v", d.shape)
	}
	rows, cols := d.shape[0], d.shape[1]
	return collect(rows, cols, d, nonzeros(d), func(k int) (int64, int64) { return int64(k / cols), int64(k % cols) }), nil
}

// collect returns the matrix whose entries are values' elements at the
// row-major positions slots, each in the row and column that place gives.
func collect(rows, cols int, values *Dense, slots []int, place func(slot int) (row, col int64)) *COO {
	m := &COO{Rows: rows, Cols: cols, RowIndices: make([]int64, len(slots)), ColIndices: make([]int64, len(slots))}
	for k, slot := range slots {
		m.RowIndices[k], m.ColIndices[k] = place(slot)
	}
	m.Values = gather(values, slots)
	return m
}

// concat returns m's entries followed by those of other.
func (m *COO) concat(other *COO) *COO {
	columns := slices.Concat(m.ColIndices, other.ColIndices)
	values := blank(m.DType(), len(columns))
	n := copy(values.data, m.Values.Bytes())
	copy(values.data[n:], other.Values.Bytes())
	return &COO{Rows: m.Rows, Cols: m.Cols, RowIndices: slices.Concat(m.RowIndices, other.RowIndices), ColIndices: columns, Values: values}
}
