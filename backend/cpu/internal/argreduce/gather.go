package argreduce

import "github.com/linalgd/linalgd/internal/raw"

// gather returns n elements of each of a span's slices, in rows pitch elements apart.
func (w *worker[K]) gather(s span, at, n, pitch int) []byte {
	dst, start := raw.Bytes(w.gathered[:]), w.starts.at(s.first)
	if adjacent := w.starts.at(s.first+s.count-1) == start+s.count-1; !adjacent || w.reversed || s.count < minColumns/2 {
		gatherers[w.size](dst, &w.output, s, at, n, pitch)
		return dst
	}
	columns := w.columns[:n]
	for j := range columns {
		columns[j] = w.offsets.at(at + j)
	}
	w.gatherer.Columns(dst, w.x[start*w.size:], columns, s.count, pitch)
	return dst
}

var gatherers = [...]func(dst []byte, o *output, s span, at, n, pitch int){
	1: gatherAs[uint8], 2: gatherAs[uint16], 4: gatherAs[uint32], 8: gatherAs[uint64],
}

func gatherAs[T any](dstBytes []byte, o *output, s span, at, n, pitch int) {
	dst, src := raw.As[T](dstBytes), raw.As[T](o.x)
	origin, direction := 0, 1
	if o.reversed {
		origin, direction = len(src)-1, -1
	}
	var memory [maxGathered]int
	starts := memory[:s.count]
	for i := range starts {
		starts[i] = origin + direction*o.starts.at(s.first+i)
	}
	for j := range n {
		to, offset := j, direction*o.offsets.at(at+j)
		for _, start := range starts {
			dst[to] = src[start+offset]
			to += pitch
		}
	}
}
