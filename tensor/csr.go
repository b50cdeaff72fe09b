package tensor

import (
	"fmt"
	"slices"
)

// CSR is a sparse matrix in compressed rows: row i has the entries k from
// RowOffsets[i] up to RowOffsets[i+1], each Values[k] in column ColIndices[k]. A
// row's entries may be in any order, and repeats stand for their sum.
type CSR struct {
	Rows, Cols             int
	RowOffsets, ColIndices []int64
	Values                 *Dense // a vector with an element for each entry
}

// DType returns the type of the values.
func (m *CSR) DType() DType {
	if m == nil {
		return 0
	}
	return m.Values.DType()
}

// Shape returns Rows and Cols.
func (m *CSR) Shape() Shape {
	if m == nil {
		return nil
	}
	return Shape{m.Rows, m.Cols}
}

// Validate reports the first length, offset or index that is at fault.
func (m *CSR) Validate() error {
	if m == nil {
		return errNil
	}
	if err := checkMatrix("CSR", m.Rows, m.Cols, m.Values, len(m.ColIndices)); err != nil {
		return err
	}
	if len(m.RowOffsets) != m.Rows+1 {
		return fmt.Errorf("CSR has %d RowOffsets, but %d rows need %d", len(m.RowOffsets), m.Rows, m.Rows+1)
	}
	if m.RowOffsets[0] != 0 {
		return fmt.Errorf("CSR RowOffsets[0] is %d, not 0", m.RowOffsets[0])
	}
	for i, end := range m.RowOffsets[1:] {
		if end < m.RowOffsets[i] {
			return fmt.Errorf("CSR RowOffsets[%d] is %d, below the %d before it", i+1, end, m.RowOffsets[i])
		}
	}
	if last := m.RowOffsets[m.Rows]; last != int64(len(m.ColIndices)) {
		return fmt.Errorf("CSR RowOffsets[%d] is %d, but there are %d entries", m.Rows, last, len(m.ColIndices))
	}
	return checkIndices("CSR ColIndices", m.ColIndices, 0, m.Cols, "columns")
}

func (m *CSR) entries() *COO {
	rows := make([]int64, len(m.ColIndices))
	for i := range m.Rows {
		for k := m.RowOffsets[i]; k < m.RowOffsets[i+1]; k++ {
			rows[k] = int64(i)
		}
	}
	return &COO{Rows: m.Rows, Cols: m.Cols, RowIndices: rows, ColIndices: m.ColIndices, Values: m.Values}
}

// rowLength returns the number of entries in row i.
func (m *CSR) rowLength(i int) int { return int(m.RowOffsets[i+1] - m.RowOffsets[i]) }

// ToCSR groups t's entries by row. Each row keeps its entries, repeats
// included, in stored order. The result may share memory with t, and a [*CSR]
// is returned as it is.
func ToCSR(t Tensor) (*CSR, error) {
	if m, ok := t.(*CSR); ok {
		return valid(m)
	}
	m, err := ToCOO(t)
	if err != nil {
		return nil, err
	}
	if err := checkRoom(m.Rows+2, 8); err != nil {
		return nil, fmt.Errorf("the row offsets of a %v CSR: %w", m.Shape(), err)
	}
	// starts[i+1] is where row i starts. Placing the row's entries advances
	// it to where the row ends, which makes it the row's offset.
	starts := make([]int64, m.Rows+2)
	for _, i := range m.RowIndices {
		starts[i+2]++
	}
	for i := range m.Rows {
		starts[i+2] += starts[i+1]
	}
	out := &CSR{Rows: m.Rows, Cols: m.Cols, RowOffsets: starts[1:], ColIndices: m.ColIndices, Values: m.Values}
	if slices.IsSorted(m.RowIndices) {
		return out, nil
	}
	out.RowOffsets, out.ColIndices = starts[:m.Rows+1], make([]int64, len(m.ColIndices))
	order := make([]int, len(m.ColIndices))
	for k, i := range m.RowIndices {
		order[starts[i+1]], out.ColIndices[starts[i+1]] = k, m.ColIndices[k]
		starts[i+1]++
	}
	out.Values = gather(m.Values, order)
	return out, nil
}
