package gemm

import "github.com/linalgd/linalgd/internal/raw"

// A complex product is computed as a real one with twice the depth and twice the
// columns, which has exactly the same multiplications (Van Zee's 1m method). A row of X
// or of the result is read as alternating real and imaginary parts, and packing turns
// each element a+bi of Y into the 2×2 block
//
//	 a  b
//	−b  a
//
// So the real micro-kernel does all the arithmetic. Areas count real numbers, and
// strides count complex ones.

// readComplex is [worker.read] for a complex operand.
func (w *worker[T]) readComplex(spare []T, stride int, data []byte, s strides, a area) rowMajor[T] {
	from, to := raw.As[T](data)[2*a.i*s.row+a.j*s.col:], rowMajor[T]{spare, stride}
	switch s.col {
	case 1:
		return rowMajor[T]{from, 2 * s.row}
	case 0:
		for i := range a.rows {
			row, element := pairs(to.row(i, a.cols)), pairs(from)[i*s.row]
			for j := range row {
				row[j] = element
			}
		}
	default:
		w.transposePairs(to, rowMajor[T]{from, 2 * s.col}, a.cols/2, a.rows)
	}
	return to
}

// packComplex is [worker.packY] for a complex Y.
func (w *worker[T]) packComplex(a area, width int) {
	const together = 8 // rows, so that whole cache lines are read in either layout
	y, rows := pairs(raw.As[T](w.yData))[a.i/2*w.y.row+a.j/2*w.y.col:], a.rows/2
	for first := 0; first < rows; first += together {
		for j := 0; j < a.cols; j += width {
			panel, n := pairs(w.yCopy[j/width*w.block.panel:]), min(width, a.cols-j)/2
			for k := first; k < min(first+together, rows); k++ {
				upper, lower, at := panel[k*width:][:n], panel[k*width+width/2:][:n], k*w.y.row+j/2*w.y.col
				for i := range upper {
					v := y[at]
					upper[i], lower[i] = v, pair[T]{-v.im, v.re}
					at += w.y.col
				}
			}
		}
	}
}

type pair[T float] struct{ re, im T }

func pairs[T float](s []T) []pair[T] { return raw.As[pair[T]](raw.Bytes(s)) }

// transposePairs is [transpose] for rows×cols complex numbers.
func transposePairs[T float](dst, src rowMajor[T], rows, cols int) {
	to, stride := pairs(dst.data), dst.stride/2
	for i := range rows {
		for j, v := range pairs(src.row(i, 2*cols)) {
			to[j*stride+i] = v
		}
	}
}
