package gemm

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/raw"
)

// worker is one thread's share of a product, and its buffers.
type worker[T float] struct {
	*product[T]
	number int
	block  block[T]

	operands
	matrix, yOffset int // which product of the batch those are, and where its Y lies

	yCopy, xCopy, cCopy []T // parts of operands, as the kernels need them
	wide                []T // 16-bit elements on their way to or from float32
	stage               rowMajor[T]
	loadedY             area // the part of Y that block.y holds

	selection[T]
	gathered

	pacer parallel.Pacer
	work  int // multiplications since the last checkpoint

	_ [lineBytes]byte // keeps the next worker off these cache lines
}

// assignBuffers takes the worker's buffers from the start of work, and returns the rest.
func (w *worker[T]) assignBuffers(p *product[T], sizes buffers, work []byte) []byte {
	take := func(n int) []byte {
		taken := work[:n]
		work = work[n:]
		return taken
	}
	w.product = p
	w.yCopy, w.xCopy, w.cCopy = raw.As[T](take(sizes.y)), raw.As[T](take(sizes.x)), raw.As[T](take(sizes.c))
	w.wide = raw.As[T](take(sizes.wide))
	w.stage = rowMajor[T]{raw.As[T](take(sizes.stage)), p.stageStride()}
	w.thresholds, w.hits, w.entries = raw.As[T](take(sizes.thresholds)), take(sizes.hits), raw.As[topk.Entry](take(sizes.entries))
	w.bestRows = raw.As[int32](take(sizes.bestRows))
	w.list = raw.As[int32](take(sizes.list))
	if p.top > 0 && p.stageStride() > p.nc {
		clear(w.stage.data) // padding is compared too, and a NaN there would always be a hit
	}
	return work
}

func (w *worker[T]) release() {
	clear(w.selectors[:w.used])
	*w = worker[T]{selection: selection[T]{selectors: w.selectors}}
}

// checkpointWork is the multiplications between looks at the clock and the context:
// about 50 µs with AVX2, and 1 ms without.
const checkpointWork = 1 << 21

// checkpoint counts work, yields the processor now and then, and returns false
// once the call is cancelled.
func (w *worker[T]) checkpoint(work int) bool {
	if w.work += work; w.work < checkpointWork {
		return true
	}
	if w.ctx.Err() != nil {
		return false
	}
	w.work = 0
	w.pacer.Pause()
	return true
}

// compute sums the terms from k0 to k1 of a block and, if those are all of them,
// delivers it. It returns false if it was cancelled.
func (w *worker[T]) compute(a area, k0, k1 int) bool {
	b := &w.block
	b.cols = a.cols
	for k := k0; k == k0 || k < k1; k += w.kc {
		depth := min(w.kc, k1-k)
		if depth > 0 {
			w.loadY(area{k, a.j, depth, a.cols})
		}
		for i := a.i; i < a.i+a.rows; i += w.band {
			band := area{i, a.j, min(w.band, a.i+a.rows-i), a.cols}
			b.rows, b.depth, b.out, b.flags = band.rows, depth, w.sums(a, i), 0
			if k > k0 {
				b.flags = accumulate
			}
			if depth > 0 {
				w.loadX(area{i, k, band.rows, depth})
			}
			if w.prefetch {
				w.prefetchNextY(area{k + depth, a.j, min(w.kc, k1-k-depth), a.cols}, a, band)
			}
			if w.method == dots || w.method == axpys || w.method == tilePacked {
				w.addTerms()
			}
			switch {
			case k+depth == k1 && w.parts == 0:
				w.finish(band)
			case w.streams() && k > k0 && depth == streamDepth:
				w.stream(b)
			case b.depth > 0:
				w.multiply(b)
			}
			// The additions stand for moving data, which thin blocks mostly do.
			if !w.checkpoint((band.rows + 8) * (a.cols + 8) * (depth + 8)) {
				return false
			}
		}
	}
	return true
}

// sums returns where the band at row i of a block is summed.
func (w *worker[T]) sums(a area, i int) rowMajor[T] {
	switch {
	case !w.staged():
		return rowMajor[T]{raw.As[T](w.out), w.cols}.from(i, a.j)
	case w.wholeStage():
		return w.stage.from(i-a.i, 0)
	}
	return w.stage
}

// addTerms adds w.block's terms to its sums with a kernel that does nothing else, and
// leaves it with none.
func (w *worker[T]) addTerms() {
	b := &w.block
	for i := 0; i < b.rows && b.flags&accumulate == 0; i++ {
		clear(b.out.row(i, b.cols))
	}
	b.flags = accumulate
	if w.method == tilePacked {
		w.multiplyPacking(b, w.yCopy)
	} else {
		add := w.dot
		if w.method == axpys {
			add = w.axpy
		}
		for i := range b.rows {
			add(b.out.row(i, b.cols), b.x.row(i, b.depth), b.y)
		}
	}
	b.depth, b.nextRows = 0, 0
}

// finish adds w.block's terms, the last of a band, and delivers the results.
func (w *worker[T]) finish(band area) {
	b := &w.block
	b.flags, b.alpha, b.beta = b.flags|w.finalFlags, w.alpha, w.beta
	if w.hasC {
		b.c = w.readC(band)
	}
	if b.depth > 0 || b.flags != accumulate {
		w.multiply(b)
	}
	switch {
	case w.top > 0:
		w.selectFrom(b.out, band)
	case w.staged():
		w.write(b.out, band)
	}
	if w.epilogue != nil && w.perTask == 1 {
		a := w.inResult(band)
		w.epilogue(w.number, w.matrix*w.inResult(w.all()).rows+a.i, a.j, a.rows, a.cols)
	}
}

// write moves a band from the stage to the result.
func (w *worker[T]) write(sums rowMajor[T], a area) {
	stride := w.cols
	if w.swapped && w.complex {
		w.transposePairs(rowMajor[T]{raw.As[T](w.out), 2 * w.rows}.from(a.j/2, 2*a.i), sums, a.rows, a.cols/2)
		return
	}
	if w.swapped {
		stride = w.rows
		to := rowMajor[T]{w.wide, a.rows}
		if !w.half {
			to = rowMajor[T]{raw.As[T](w.out), stride}.from(a.j, a.i)
		}
		w.transpose(to, sums, a.rows, a.cols)
		if !w.half {
			return
		}
		sums, a = to, a.transposed()
	}
	for i := range a.rows {
		at := (a.i+i)*stride + a.j
		if w.half {
			w.narrow(raw.As[uint16](w.out)[at:], sums.row(i, a.cols))
		} else {
			copy(raw.As[T](w.out)[at:], sums.row(i, a.cols))
		}
	}
}

func (a area) transposed() area { return area{a.j, a.i, a.cols, a.rows} }
