package tensor

import "fmt"

// HYB is the sum of two sparse matrices of one type and shape: an ELL for the
// entries that most rows have, and a COO for the rest of the long rows. In
// stored order the ELL's entries come first.
type HYB struct {
	ELL ELL
	COO COO
}

// DType returns the type of the values.
func (m *HYB) DType() DType {
	if m == nil {
		return 0
	}
	return m.ELL.DType()
}

// Shape returns the rows and columns of both parts.
func (m *HYB) Shape() Shape {
	if m == nil {
		return nil
	}
	return m.ELL.Shape()
}

// Validate reports the first fault of either part, or parts that disagree.
func (m *HYB) Validate() error {
	if m == nil {
		return errNil
	}
	for _, part := range []sparse{&m.ELL, &m.COO} {
		if err := part.Validate(); err != nil {
			return fmt.Errorf("HYB: %w", err)
		}
	}
	if m.ELL.Rows != m.COO.Rows || m.ELL.Cols != m.COO.Cols || m.ELL.DType() != m.COO.DType() {
		return fmt.Errorf("HYB: ELL is %v %v but COO is %v %v", m.ELL.DType(), m.ELL.Shape(), m.COO.DType(), m.COO.Shape())
	}
	return nil
}

func (m *HYB) entries() *COO { return m.ELL.entries().concat(&m.COO) }

// ToHYB splits t at the greatest width that a third of the rows fill, so
// padding never takes more than two slots for each entry. Each row keeps its
// entries, repeats included, in stored order. A [*HYB] is returned as it is.
func ToHYB(t Tensor) (*HYB, error) {
	if m, ok := t.(*HYB); ok {
		return valid(m)
	}
	m, err := ToCSR(t)
	if err != nil {
		return nil, err
	}
	width := commonWidth(m)
	ell, err := leadingEntries(m, width)
	if err != nil {
		return nil, err
	}
	var rest []int
	all := m.entries()
	for k, i := range all.RowIndices {
		if k-int(m.RowOffsets[i]) >= width {
			rest = append(rest, k)
		}
	}
	coo := collect(m.Rows, m.Cols, m.Values, rest, func(k int) (int64, int64) { return all.RowIndices[k], m.ColIndices[k] })
	return &HYB{ELL: *ell, COO: *coo}, nil
}

// commonWidth returns the greatest length that a third of m's rows reach.
func commonWidth(m *CSR) int {
	if m.Rows == 0 {
		return 0
	}
	width := 3 * len(m.ColIndices) / m.Rows // no greater one can qualify
	rowsOfLength := make([]int, width+1)
	for i := range m.Rows {
		rowsOfLength[min(m.rowLength(i), width)]++
	}
	for reach := rowsOfLength[width]; 3*reach < m.Rows; reach += rowsOfLength[width] {
		width--
	}
	return width
}
