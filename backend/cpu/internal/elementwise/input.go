package elementwise

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// input is an operand, broadcast to a plan's shape and counted in row-major order.
type input struct {
	Gatherer
	data   []byte
	offset int    // of its first element in data
	axes   []axis // the fewest that walk it, outermost first, and at least one
	period int    // it repeats after so many elements
	across int    // if it is transposed, the outer axis along which it is contiguous; else −1
}

func (in *input) reset(set isa.Set, x op.Operand, shape tensor.Shape, count int) {
	*in = input{NewGatherer(x.DType.Size(), set), x.Data, x.Offset, in.axes[:0], count, -1}
	switch n := x.Shape.Count(); {
	case n == count && x.Layout == op.RowMajor:
		in.axes = append(in.axes, axis{count, 1, 1})
	case n == 1:
		in.axes = append(in.axes, axis{count, 0, 1})
	default:
		for _, loop := range op.Loops(shape, x.View) {
			count /= loop.Size
			in.axes = append(in.axes, axis{loop.Size, loop.Strides[0], count})
		}
	}
	if in.axes[0].stride == 0 {
		in.period = in.axes[0].pitch
	}
	if in.inner().stride > 1 {
		in.across = slices.IndexFunc(in.axes, func(a axis) bool { return a.stride == 1 })
	}
}

func (in *input) inner() axis { return in.axes[len(in.axes)-1] }

// contiguous reports whether the input is read in place from start to end.
func (in *input) contiguous() bool { return len(in.axes) == 1 && in.axes[0].stride == 1 }

// locate returns where an element lies in the data, and its index along the inner axis.
func (in *input) locate(element int) (at, inner int) {
	at = in.offset
	for _, a := range in.axes[:len(in.axes)-1] {
		at, element = at+element/a.pitch*a.stride, element%a.pitch
	}
	return at + element*in.inner().stride, element
}

// reader is one thread's buffer for an input, and what that holds.
type reader struct {
	*input
	memory   []byte
	columns  []int
	expanded bool // it holds a period and then a tile more
	// It holds the element at this place in the data so many times.
	repeatedAt, repeats int
	// It holds this rectangle, with rows so many elements apart.
	panel      Rect
	panelPitch int
}

// buffer returns memory for n elements, and forgets what it held.
func (r *reader) buffer(n int) []byte {
	r.repeats, r.panel = 0, Rect{}
	return grow(&r.memory, (n+maxStep)*r.size)
}

// grow makes memory at least n bytes long, and aligned to a cache line.
func grow(memory *[]byte, n int) []byte {
	if len(*memory) < n {
		*memory = raw.Make(n + lineBytes)
		*memory = (*memory)[toLine(*memory, 8):]
	}
	return *memory
}

// toLine returns the first multiple of size at which b starts a cache line, or
// lineBytes if there is none.
func toLine(b []byte, size int) (n int) {
	for n < min(lineBytes, len(b)) && !raw.Aligned(b[n:], lineBytes) {
		n += size
	}
	return n
}

// read returns memory that starts with n of the input's elements, and has room for
// padded elements.
func (r *reader) read(e *Evaluator, from, n, padded int) []byte {
	if r.period < e.count && r.period <= e.tile {
		if !r.expanded {
			length := min(r.period+e.tile, e.count)
			dst := r.buffer(length)[:length*r.size]
			r.gather(r.memory, r.offset, r.axes, 0, r.period, axis{})
			for done := r.period * r.size; done < len(dst); {
				done += copy(dst[done:], dst[:done])
			}
			r.expanded = true
		}
		return r.memory[from%r.period*r.size:]
	}
	at, inner := r.locate(from)
	if a := r.inner(); inner+n <= a.size {
		switch {
		case a.stride == 1 && (at+padded)*r.size <= len(r.data):
			return r.data[at*r.size:]
		case a.stride == 0:
			if at != r.repeatedAt || n > r.repeats {
				r.gather(r.buffer(n), r.offset, r.axes, from, n, axis{})
				r.repeatedAt, r.repeats = at, n
			}
			return r.memory
		}
	}
	if r.across >= 0 {
		if row, _, ok := e.expected.find(from, n); ok {
			return r.fromPanel(e.expected, row, from, n)
		}
	}
	r.gather(r.buffer(n), r.offset, r.axes, from, n, axis{})
	return r.memory
}

// fromPanel reads a transposed input, which would use one element of each cache line
// if it were gathered a run at a time. Instead it gathers as many rows of the
// rectangle as it can, from the given one on.
func (r *reader) fromPanel(rect Rect, row, from, n int) []byte {
	if _, _, ok := r.panel.find(from, n); !ok {
		// Rows are a cache line apart, or those of a power of two would evict each other.
		rect.Start, r.panelPitch = rect.Start+row*rect.Pitch, rect.Cols+lineBytes/r.size
		if a := r.axes[r.across]; a.pitch == rect.Pitch && rect.Start%a.pitch+rect.Cols <= a.pitch {
			rect.Rows = min(rect.Rows-row, a.size-rect.Start/a.pitch%a.size)
			column := rect.Start % a.pitch
			at, _ := r.locate(rect.Start - column)
			r.gather(r.buffer(rect.Rows*r.panelPitch), at, r.axes[r.across+1:], column, rect.Cols, axis{rect.Rows, 1, r.panelPitch})
		} else {
			rect.Rows = 1
			r.gather(r.buffer(rect.Cols), r.offset, r.axes, rect.Start, rect.Cols, axis{})
		}
		r.panel = rect
	}
	row, column, _ := r.panel.find(from, n)
	return r.memory[(row*r.panelPitch+column)*r.size:]
}

// gather copies n of the elements that the axes visit from data[at], starting with
// number from. If rows has a size, it does so for each of those rows. The range is
// whole steps of the outer axis, with a part of a step on either side.
func (r *reader) gather(dst []byte, at int, axes []axis, from, n int, rows axis) {
	for a := axes[0]; n > 0; {
		start, done := at+from/a.pitch*a.stride, min(n, a.pitch-from%a.pitch)
		if done < a.pitch {
			r.gather(dst, start, axes[1:], from%a.pitch, done, rows)
		} else {
			var memory [tensor.MaxRank + 1]axis
			box := memory[:0]
			if rows.size > 0 {
				box = append(box, rows)
			}
			done = n - n%a.pitch
			r.box(dst, r.data, start, append(append(box, axis{n / a.pitch, a.stride, a.pitch}), axes[1:]...), &r.columns)
		}
		dst, from, n = dst[done*r.size:], from+done, n-done
	}
}
