package gemm

import "github.com/linalgd/linalgd/internal/raw"

// rowsOf returns a part of an operand whose rows are contiguous: in place, or
// widened into spare.
func (w *worker[T]) rowsOf(spare []T, data []byte, s strides, a area) rowMajor[T] {
	at := a.i*s.row + a.j*s.col
	if !w.half {
		return rowMajor[T]{raw.As[T](data)[at:], s.row}
	}
	from, to := raw.As[uint16](data)[at:], rowMajor[T]{spare, a.cols}
	if s.row == a.cols {
		w.widen(spare, from[:a.rows*a.cols])
		return to
	}
	for i := range a.rows {
		w.widen(to.row(i, a.cols), from[i*s.row:][:a.cols])
	}
	return to
}

// read is rowsOf for either layout. A transposed copy has the given stride.
func (w *worker[T]) read(spare []T, stride int, data []byte, s strides, a area) rowMajor[T] {
	if w.complex {
		return w.readComplex(spare, stride, data, s, a)
	}
	if s.byRows() {
		return w.rowsOf(spare, data, s, a)
	}
	to := rowMajor[T]{spare, stride}
	w.transpose(to, w.rowsOf(w.wide, data, s.transposed(), a.transposed()), a.cols, a.rows)
	return to
}

func (w *worker[T]) readC(a area) rowMajor[T] {
	if w.c.row == 0 {
		a.rows = 1
	}
	if w.c.col == 0 && !w.complex {
		a.cols = 1
	}
	var c rowMajor[T]
	if w.shown != nil {
		c = w.gatherC(a)
	} else {
		c = w.read(w.cCopy, w.stage.stride, w.cData, w.c, a)
	}
	if w.c.row == 0 {
		c.stride = 0
	}
	return c
}

// loadX points w.block at a part of X, which it copies if the kernel needs that.
func (w *worker[T]) loadX(a area) {
	to := rowMajor[T]{w.xCopy, w.padded(w.kc)}
	if w.shown != nil && w.swapped {
		w.block.x = w.gatherRows(to, w.xData, w.x, a)
		return
	}
	from := w.read(to.data, to.stride, w.xData, w.x, a)
	if w.block.x = from; w.copiesX() || !w.rereadsX() {
		return
	}
	// Every row is read for each panel, so they must not compete for a set of L1.
	for i := range a.rows {
		copy(to.row(i, a.cols), from.row(i, a.cols))
	}
	w.block.x = to
}

// prefetchNextY tells the kernel which rows of the next part of Y to prefetch. Each
// band of the block takes an equal share.
func (w *worker[T]) prefetchNextY(next, block, band area) {
	from, to := next.rows*(band.i-block.i)/block.rows, next.rows*(band.i+band.rows-block.i)/block.rows
	if w.block.nextRows = to - from; to > from {
		w.block.next = rowMajor[T]{raw.As[T](w.yData), w.y.row}.from(next.i+from, next.j)
	}
}

// loadY points w.block at a part of Y, which it packs if the plan says so.
func (w *worker[T]) loadY(a area) {
	if a == w.loadedY {
		return
	}
	w.loadedY = a
	b, width := &w.block, lineBytes/sizeOf[T]()
	switch {
	case w.shown != nil && !w.swapped:
		b.y = w.gatherRows(rowMajor[T]{w.yCopy, a.rows}, w.yData, w.y.transposed(), a.transposed())
	case w.method == dots:
		b.y = w.rowsOf(w.yCopy, w.yData, w.y.transposed(), a.transposed())
	case w.method != packed:
		b.y, b.panel = w.rowsOf(w.yCopy, w.yData, w.y, a), width
	default:
		b.y, b.panel = rowMajor[T]{w.yCopy, width}, w.panel()
		w.packY(a, width)
	}
}

func (w *worker[T]) packY(a area, width int) {
	if w.complex {
		w.packComplex(a, width)
		return
	}
	panel := func(j int) rowMajor[T] { return w.block.y.from(0, j/width*w.block.panel) }
	if !w.y.byRows() {
		columns := w.rowsOf(w.wide, w.yData, w.y.transposed(), a.transposed())
		for j := 0; j < a.cols; j += width {
			w.transpose(panel(j), columns.from(j, 0), min(width, a.cols-j), a.rows)
		}
		return
	}
	rows, edge := w.rowsOf(w.wide, w.yData, w.y, a), a.cols%width
	whole := a.cols - edge
	if whole > 0 {
		w.pack(w.yCopy, w.block.panel, rows, a.rows, whole/width)
	}
	if edge > 0 {
		to, from := panel(whole), rows.from(0, whole)
		for k := range a.rows {
			copy(to.row(k, edge), from.row(k, edge))
		}
	}
}
