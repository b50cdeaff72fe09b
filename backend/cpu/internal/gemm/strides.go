package gemm

import "github.com/linalgd/linalgd/internal/op"

// strides are an operand's, in elements. Along a side of 1, which is contiguous
// whatever the layout, they are 1, or 0 if the side is broadcast.
type strides struct{ row, col int }

func stridesOf(s op.Spec, unit int) strides {
	rows, cols := s.Shape[0], s.Shape[1]
	st := strides{cols, 1}
	if s.Layout == op.ColumnMajor {
		st = strides{1, rows}
	}
	if rows <= 1 {
		st = strides{unit, 1}
	}
	if cols <= 1 {
		st = strides{min(st.row, 1), unit}
	}
	return st
}

func (s strides) transposed() strides { return strides{s.col, s.row} }

// byRows reports whether the rows are contiguous.
func (s strides) byRows() bool { return s.col <= 1 }

func (s strides) byCols() bool { return s.row <= 1 }
