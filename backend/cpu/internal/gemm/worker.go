package gemm

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/pick"
	"github.com/linalgd/linalgd/backend/cpu/internal/team"
	"github.com/linalgd/linalgd/internal/raw"
)

// worker is one thread's share of a product, and its buffers.
type worker[T float] struct {
	*product[T]
	block block[T]

	yCopy, xCopy, cCopy []T // parts of operands, as the kernels need them
	wide                []T // 16-bit elements on their way to or from float32
	stage               view[T]
	held                area // the part of Y that yCopy holds

	selection[T]

	pacer team.Pacer
	spent int // work since the last pause

	_ [lineBytes]byte // keeps the next worker off these cache lines
}

// equip takes the worker's buffers from the start of work, and returns the rest.
func (w *worker[T]) equip(p *product[T], sizes buffers, work []byte) []byte {
	take := func(n int) []byte {
		taken := work[:n]
		work = work[n:]
		return taken
	}
	w.product = p
	w.yCopy, w.xCopy, w.cCopy = raw.As[T](take(sizes.y)), raw.As[T](take(sizes.x)), raw.As[T](take(sizes.c))
	w.wide = raw.As[T](take(sizes.wide))
	w.stage = view[T]{raw.As[T](take(sizes.stage)), p.stageStride()}
	w.bars, w.hits, w.entries = raw.As[T](take(sizes.bars)), take(sizes.hits), raw.As[pick.Entry](take(sizes.entries))
	w.best = raw.As[int32](take(sizes.leaders))
	if p.top > 0 && p.stageStride() > p.nc {
		clear(w.stage.data) // padding is sifted too, and a NaN there would always be a hit
	}
	return work
}

func (w *worker[T]) release() {
	clear(w.selectors[:w.used])
	*w = worker[T]{selection: selection[T]{selectors: w.selectors}}
}

// pauseEvery is the multiplications between looks at the clock and the context:
// about 50 µs with AVX2, and 1 ms without.
const pauseEvery = 1 << 21

// pause counts work, and reports whether it should go on.
func (w *worker[T]) pause(work int) bool {
	if w.spent += work; w.spent < pauseEvery {
		return true
	}
	if w.ctx.Err() != nil {
		return false
	}
	w.spent = 0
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
			b.rows, b.depth, b.out, b.steps = band.rows, depth, w.sums(a, i), 0
			if k > k0 {
				b.steps = accumulate
			}
			if depth > 0 {
				w.loadX(area{i, k, band.rows, depth})
			}
			if w.fetch {
				w.fetchShare(area{k + depth, a.j, min(w.kc, k1-k-depth), a.cols}, a, band)
			}
			if w.method == dots {
				w.sumDots()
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
			if !w.pause((band.rows + 8) * (a.cols + 8) * (depth + 8)) {
				return false
			}
		}
	}
	return true
}

// sums returns where the band at row i of a block is summed.
func (w *worker[T]) sums(a area, i int) view[T] {
	switch {
	case !w.staged():
		return view[T]{raw.As[T](w.out), w.cols}.from(i, a.j)
	case w.wholeStage():
		return w.stage.from(i-a.i, 0)
	}
	return w.stage
}

// sumDots adds w.block's terms to its sums, and leaves it with none.
func (w *worker[T]) sumDots() {
	b := &w.block
	for i := range b.rows {
		out := b.out.row(i, b.cols)
		if b.steps&accumulate == 0 {
			clear(out)
		}
		w.dot(out, b.x.row(i, b.depth), b.y)
	}
	b.depth, b.steps = 0, accumulate
}

// finish adds w.block's terms, the last of a band, and delivers the results.
func (w *worker[T]) finish(band area) {
	b := &w.block
	b.steps, b.alpha, b.beta = b.steps|w.finishing, w.alpha, w.beta
	if w.hasC {
		b.c = w.readC(band)
	}
	if b.depth > 0 || b.steps != accumulate {
		w.multiply(b)
	}
	switch {
	case w.top > 0:
		w.consider(b.out, band)
	case w.staged():
		w.write(b.out, band)
	}
}

// write moves a band from the stage to the result.
func (w *worker[T]) write(sums view[T], a area) {
	stride := w.cols
	if w.swapped {
		stride = w.rows
		to := view[T]{w.wide, a.rows}
		if !w.half {
			to = view[T]{raw.As[T](w.out), stride}.from(a.j, a.i)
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
