package tensor

import (
	"fmt"
	"slices"
)

// ELL is a sparse matrix with Width slots in every row: Values[i][s] is in row
// i and column ColIndices[i*Width+s]. A slot whose column is −1 is padding,
// whatever its value. Repeats stand for their sum.
type ELL struct {
	Rows, Cols, Width int
	ColIndices        []int64
	Values            *Dense // Rows×Width
}

// paddingColumn marks an unused slot of an [ELL].
const paddingColumn = -1

// DType returns the type of the values.
func (m *ELL) DType() DType {
	if m == nil {
		return 0
	}
	return m.Values.DType()
}

// Shape returns Rows and Cols.
func (m *ELL) Shape() Shape {
	if m == nil {
		return nil
	}
	return Shape{m.Rows, m.Cols}
}

// Validate reports the first length or index that is at fault.
func (m *ELL) Validate() error {
	if m == nil {
		return errNil
	}
	if err := checkMatrix("ELL", m.Rows, m.Cols, m.Values, m.Rows, m.Width); err != nil {
		return err
	}
	if len(m.ColIndices) != m.Rows*m.Width {
		return fmt.Errorf("ELL has %d ColIndices, but %d rows of width %d need %d", len(m.ColIndices), m.Rows, m.Width, m.Rows*m.Width)
	}
	return checkIndices("ELL ColIndices", m.ColIndices, paddingColumn, m.Cols, "columns")
}

func (m *ELL) entries() *COO {
	slots := make([]int, 0, len(m.ColIndices))
	for slot, col := range m.ColIndices {
		if col != paddingColumn {
			slots = append(slots, slot)
		}
	}
	return collect(m.Rows, m.Cols, m.Values, slots, func(slot int) (int64, int64) { return int64(slot / m.Width), m.ColIndices[slot] })
}

// ToELL pads every row of t to the length of the longest, keeping its entries,
// repeats included, in stored order. It refuses a matrix of very uneven rows:
// one that needs more than 2^20 slots, and more than 8 for each row and entry.
// An [*ELL] is returned as it is.
func ToELL(t Tensor) (*ELL, error) {
	if m, ok := t.(*ELL); ok {
		return valid(m)
	}
	m, err := ToCSR(t)
	if err != nil {
		return nil, err
	}
	width := 0
	for i := range m.Rows {
		width = max(width, m.rowLength(i))
	}
	if err := checkPadding("ELL", m.Rows, width, len(m.ColIndices)); err != nil {
		return nil, err
	}
	return leadingEntries(m, width)
}

// leadingEntries returns the first width entries of each row of m.
func leadingEntries(m *CSR, width int) (*ELL, error) {
	size := m.DType().Size()
	if err := checkRoom(m.Rows*width, size+8); err != nil {
		return nil, fmt.Errorf("the slots of a %v ELL: %w", m.Shape(), err)
	}
	out := &ELL{
		Rows: m.Rows, Cols: m.Cols, Width: width,
		ColIndices: slices.Repeat([]int64{paddingColumn}, m.Rows*width),
		Values:     blank(m.DType(), m.Rows, width),
	}
	values := m.Values.Bytes()
	for i := range m.Rows {
		from, n := int(m.RowOffsets[i]), min(m.rowLength(i), width)
		copy(out.ColIndices[i*width:], m.ColIndices[from:from+n])
		copy(out.Values.data[i*width*size:], values[from*size:(from+n)*size])
	}
	return out, nil
}
