package gemm

import "github.com/linalgd/linalgd/internal/raw"

// A search checks its mask for each hit, which is enough for the right answer. To save
// work, it also skips a block of candidates that the mask hides from all of the block's
// queries. If few are shown it gathers those, and multiplies them as a smaller block.

// gathered is the candidates that the current block consists of.
type gathered struct {
	list   []int32 // room for a block's
	shown  []int32 // counted from offset; nil if the block is used as it lies
	offset int
}

// gathers reports whether a masked search can gather candidates, which must be contiguous.
func (p *plan) gathers() bool {
	return p.masked && (p.swapped && p.x.byRows() || !p.swapped && p.method == dots)
}

// applyMask returns how many of a block's candidates must be multiplied.
func (w *worker[T]) applyMask(start, count int) int {
	limit := 0
	if w.gathers() {
		// Gathering a candidate costs about as much as multiplying it by 18 queries, and
		// reading it in place as by 13.
		queries := max(w.queries, 13)
		limit = count * queries / (queries + 18)
	}
	shown, few := w.mask.Shown(w.list[:count], w.first, w.queries, start, limit)
	if w.shown, w.offset = nil, start; !w.swapped {
		w.loadedY = area{}
	}
	if !few {
		return count
	}
	w.shown = shown
	return len(shown)
}

// candidate returns the number of the candidate at a row or column of the block.
func (g *gathered) candidate(at int) int {
	if g.shown == nil {
		return at
	}
	return g.offset + int(g.shown[at-g.offset])
}

// gatherRows is [worker.rowsOf] for an area whose rows are gathered candidates.
func (w *worker[T]) gatherRows(to rowMajor[T], data []byte, s strides, a area) rowMajor[T] {
	for i := range a.rows {
		at := w.candidate(a.i+i)*s.row + a.j*s.col
		if w.half {
			w.widen(to.row(i, a.cols), raw.As[uint16](data)[at:][:a.cols])
		} else {
			copy(to.row(i, a.cols), raw.As[T](data)[at:])
		}
	}
	return to
}

// gatherC is [worker.readC] for a block of gathered candidates.
func (w *worker[T]) gatherC(a area) rowMajor[T] {
	to := rowMajor[T]{w.cCopy, w.stage.stride}
	for i := range a.rows {
		for j := range a.cols {
			row, col := a.i+i, a.j+j
			if w.swapped {
				row = w.candidate(row)
			} else {
				col = w.candidate(col)
			}
			if at := row*w.c.row + col*w.c.col; w.half {
				w.widen(to.from(i, j).data, raw.As[uint16](w.cData)[at:][:1])
			} else {
				to.data[i*to.stride+j] = raw.As[T](w.cData)[at]
			}
		}
	}
	return to
}
