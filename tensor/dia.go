package tensor

import (
	"fmt"
	"maps"
	"slices"
)

// DIA is a sparse matrix as whole diagonals: Values[d][i] is the element in
// row i and column i+Offsets[d]. Zeros, and slots whose column is outside the
// matrix, are padding.
//
// Diagonals are indexed by row, as in CUSP. SciPy indexes them by column.
type DIA struct {
	Rows, Cols int
	Offsets    []int64 // distinct; 0 is the main diagonal, and those above it are positive
	Values     *Dense  // len(Offsets)×Rows
}

// DType returns the type of the values.
func (m *DIA) DType() DType {
	if m == nil {
		return 0
	}
	return m.Values.DType()
}

// Shape returns Rows and Cols.
func (m *DIA) Shape() Shape {
	if m == nil {
		return nil
	}
	return Shape{m.Rows, m.Cols}
}

// Validate reports the first length or offset that is at fault.
func (m *DIA) Validate() error {
	if m == nil {
		return errNil
	}
	if err := checkMatrix("DIA", m.Rows, m.Cols, m.Values, len(m.Offsets), m.Rows); err != nil {
		return err
	}
	first := make(map[int64]int, len(m.Offsets))
	for d, offset := range m.Offsets {
		if earlier, ok := first[offset]; ok {
			return fmt.Errorf("DIA Offsets[%d] is %d, and so is Offsets[%d]", d, offset, earlier)
		}
		first[offset] = d
	}
	return nil
}

// place returns the row and column of a row-major position in Values. A column
// that overflows comes out negative.
func (m *DIA) place(slot int) (row, col int64) {
	row = int64(slot % m.Rows)
	return row, row + m.Offsets[slot/m.Rows]
}

func (m *DIA) entries() *COO {
	slots := slices.DeleteFunc(nonzeros(m.Values), func(slot int) bool {
		_, col := m.place(slot)
		return col < 0 || col >= int64(m.Cols)
	})
	return collect(m.Rows, m.Cols, m.Values, slots, m.place)
}

// ToDIA returns the diagonals of t that have entries, in rising order, with
// repeats summed in stored order. It refuses a scattered matrix: one that needs
// more than 2^20 slots, and more than 8 for each row and entry. A [*DIA] is
// returned as it is.
func ToDIA(t Tensor) (*DIA, error) {
	if m, ok := t.(*DIA); ok {
		return valid(m)
	}
	m, err := ToCOO(t)
	if err != nil {
		return nil, err
	}
	diagonal := map[int64]int{}
	for k, col := range m.ColIndices {
		diagonal[col-m.RowIndices[k]] = 0
	}
	if err := checkPadding("DIA", m.Rows, len(diagonal), len(m.ColIndices)); err != nil {
		return nil, err
	}
	offsets := slices.Sorted(maps.Keys(diagonal))
	for d, offset := range offsets {
		diagonal[offset] = d
	}
	values, err := Zeros(m.DType(), len(offsets), m.Rows)
	if err != nil {
		return nil, fmt.Errorf("the diagonals of a %v DIA: %w", m.Shape(), err)
	}
	accumulate(values, m.Values, func(k int) int {
		return diagonal[m.ColIndices[k]-m.RowIndices[k]]*m.Rows + int(m.RowIndices[k])
	})
	return &DIA{Rows: m.Rows, Cols: m.Cols, Offsets: offsets, Values: values}, nil
}
