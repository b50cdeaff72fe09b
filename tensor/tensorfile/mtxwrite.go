package tensorfile

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/linalgd/linalgd/tensor"
)

// writeMatrixMarket writes a dense tensor as an array and a sparse one as
// coordinates, with no symmetry.
func (wr *writing) writeMatrixMarket(w io.Writer, t tensor.Tensor) error {
	if d, ok := t.(*tensor.Dense); ok {
		if len(d.Shape()) > 2 {
			return fmt.Errorf("Matrix Market holds at most 2 axes, but the tensor is %v", d.Shape())
		}
		shape := slices.Concat(d.Shape(), tensor.Shape{1, 1})
		head := fmt.Appendf(nil, "%%%%MatrixMarket matrix array %s general\n%d %d\n", mtxField(d.DType()), shape[0], shape[1])
		if shape[0] == 0 { // SciPy's reader divides by an array's rows
			head = fmt.Appendf(nil, "%%%%MatrixMarket matrix coordinate %s general\n0 %d 0\n", mtxField(d.DType()), shape[1])
		}
		return wr.writeFormatted(w, head, d, mtxFormatter(d.T()))
	}
	m, err := tensor.ToCOO(t)
	if err != nil {
		return err
	}
	head := fmt.Appendf(nil, "%%%%MatrixMarket matrix coordinate %s general\n%d %d %d\n", mtxField(m.DType()), m.Rows, m.Cols, len(m.ColIndices))
	format := mtxFormatter(m.Values)
	return wr.writeFormatted(w, head, m.Values, func(text []byte, k int) []byte {
		text = append(strconv.AppendInt(text, m.RowIndices[k]+1, 10), ' ')
		text = append(strconv.AppendInt(text, m.ColIndices[k]+1, 10), ' ')
		return format(text, k)
	})
}

func mtxField(dtype tensor.DType) string {
	switch {
	case dtype.IsComplex():
		return "complex"
	case dtype.IsFloat():
		return "real"
	case dtype == tensor.Uint64:
		return "unsigned-integer"
	}
	return "integer"
}

// mtxFormatter formats an element and the end of its line.
func mtxFormatter(d *tensor.Dense) formatter {
	part := newFormatter(partType(d.DType()), d.Bytes())
	if !d.DType().IsComplex() {
		return func(text []byte, i int) []byte { return append(part(text, i), '\n') }
	}
	return func(text []byte, i int) []byte { return append(part(append(part(text, 2*i), ' '), 2*i+1), '\n') }
}
