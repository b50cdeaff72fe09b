package gemm

import "github.com/linalgd/linalgd/internal/raw"

// rowsOf returns a part of an operand whose rows are contiguous: in place, or
// widened into spare.
func (w *worker[T]) rowsOf(spare []T, data []byte, s strides, a area) view[T] {
	at := a.i*s.row + a.j*s.col
	if !w.half {
		return view[T]{raw.As[T](data)[at:], s.row}
	}
	from, to := raw.As[uint16](data)[at:], view[T]{spare, a.cols}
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
func (w *worker[T]) read(spare []T, stride int, data []byte, s strides, a area) view[T] {
	if s.byRows() {
		return w.rowsOf(spare, data, s, a)
	}
	to := view[T]{spare, stride}
	w.transpose(to, w.rowsOf(w.wide, data, s.transposed(), a.transposed()), a.cols, a.rows)
	return to
}

func (w *worker[T]) readC(a area) view[T] {
	if w.c.row == 0 {
		a.rows = 1
	}
	if w.c.col == 0 {
		a.cols = 1
	}
	c := w.read(w.cCopy, w.stage.stride, w.cData, w.c, a)
	if w.c.row == 0 {
		c.stride = 0
	}
	return c
}

// loadX makes a part of X the block's.
func (w *worker[T]) loadX(a area) {
	to := view[T]{w.xCopy, w.padded(w.kc)}
	from := w.read(to.data, to.stride, w.xData, w.x, a)
	if w.block.x = from; w.copiesX() || !w.streams() {
		return
	}
	// Every row is read for each panel, so they must not compete for a set of L1.
	for i := range a.rows {
		copy(to.row(i, a.cols), from.row(i, a.cols))
	}
	w.block.x = to
}

// fetchShare has a band of a block prefetch its share of the next part of Y.
func (w *worker[T]) fetchShare(next, block, band area) {
	from, to := next.rows*(band.i-block.i)/block.rows, next.rows*(band.i+band.rows-block.i)/block.rows
	if w.block.nextRows = to - from; to > from {
		w.block.next = view[T]{raw.As[T](w.yData), w.y.row}.from(next.i+from, next.j)
	}
}

// loadY makes a part of Y the block's.
func (w *worker[T]) loadY(a area) {
	if a == w.held {
		return
	}
	w.held = a
	b, width := &w.block, lineBytes/sizeOf[T]()
	switch w.method {
	case dots:
		b.y = w.rowsOf(w.yCopy, w.yData, w.y.transposed(), a.transposed())
	case inPlace:
		b.y, b.panel = w.rowsOf(w.yCopy, w.yData, w.y, a), width
	case packed:
		b.y, b.panel = view[T]{w.yCopy, width}, w.panel()
		w.packY(a, width)
	}
}

func (w *worker[T]) packY(a area, width int) {
	panel := func(j int) view[T] { return w.block.y.from(0, j/width*w.block.panel) }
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
