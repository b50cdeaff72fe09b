package gemm

import "github.com/linalgd/linalgd/internal/op"

// strides are an operand's, in elements. One is 1 and the other is the leading
// dimension. Along a side of length 1 the stride is 1, or 0 if the side is broadcast.
type strides struct{ row, col int }

// stridesOf returns a matrix's strides, with unit along any side of length 1.
func stridesOf(v op.View, unit int) strides {
	rows, cols := v.Shape[0], v.Shape[1]
	s := strides{cols, 1}
	switch v.Layout {
	case op.ColumnMajor:
		s = strides{1, rows}
	case op.Strided:
		all := v.Strides()
		s = strides{all[0], all[1]}
	}
	if rows <= 1 {
		s.row = unit
	}
	if cols <= 1 {
		s.col = unit
	}
	return s
}

func (s strides) transposed() strides { return strides{s.col, s.row} }

// byRows reports whether the rows are contiguous.
func (s strides) byRows() bool { return s.col <= 1 }

func (s strides) byCols() bool { return s.row <= 1 }

// dataOf returns an operand's memory from its first element on.
func dataOf(x op.Operand) []byte { return x.Data[x.Offset*x.DType.Size():] }
