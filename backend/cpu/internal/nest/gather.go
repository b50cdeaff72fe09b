package nest

import (
	"sync"

	"github.com/linalgd/linalgd/backend/cpu/internal/gather"
	"github.com/linalgd/linalgd/internal/raw"
)

// tile is a part of an operand: its first element, and its size.
type tile struct {
	at, rows, cols int
}

// worker is a thread's buffers, one for each operand.
type worker struct {
	buffers [2][]byte
	holds   [2]tile
}

var workers = sync.Pool{New: func() any { return new(worker) }}

// gather returns a tile of operand n in rows of the plan's pitch. A broadcast
// operand often repeats its last tile, which then costs nothing.
func (w *worker) gather(p *plan, n int, t tile) []byte {
	if w.holds[n] == t {
		return w.buffers[n]
	}
	w.holds[n] = t
	s, size := &p.sources[n], p.size
	src, pitch, stride := s.data[t.at*size:], p.pitch*size, p.axes[rowAxis].strides[n]
	if need := t.rows*pitch + gather.Slack; len(w.buffers[n]) < need {
		w.buffers[n] = raw.Make(need)
	}
	dst := w.buffers[n]
	switch {
	case s.columns == nil:
		p.gatherer.Spread(dst, src, t.rows, p.pitch, stride)
	case s.run > 1:
		for r := range t.rows {
			for c, at := range s.columns {
				copy(dst[r*pitch+c*s.run*size:], src[(r*stride+at)*size:][:s.run*size])
			}
		}
	default:
		p.gatherer.Columns(dst, src, s.columns[:t.cols], t.rows, p.pitch, stride)
	}
	return dst
}
