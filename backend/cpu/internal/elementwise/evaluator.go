package elementwise

import (
	"sync"

	"github.com/linalgd/linalgd/internal/op"
)

// Rect is some of a plan's elements: Rows runs of Cols, the first at Start and each
// Pitch after the last. Pitch is at least Cols.
type Rect struct {
	Start, Rows, Cols, Pitch int
}

// Range returns the rectangle of n consecutive elements.
func Range(start, n int) Rect { return Rect{start, 1, n, n} }

// find returns where a run starts in r, if it lies within one row.
func (r Rect) find(from, n int) (row, column int, ok bool) {
	if r.Rows == 0 || from < r.Start {
		return 0, 0, false
	}
	row, column = (from-r.Start)/r.Pitch, (from-r.Start)%r.Pitch
	return row, column, row < r.Rows && column+n <= r.Cols
}

// Evaluator interprets a plan on one thread, a tile at a time. It gathers each input
// that is not contiguous, and then calls one kernel for each instruction.
type Evaluator struct {
	*Plan
	expected  Rect
	operands  operands
	readers   [op.MaxExprInputs]reader
	values    [op.MaxExprInputs + maxCode][]byte
	registers [maxCode][]byte
}

// maxCode leaves room for a cast to a reduction's accumulator.
const maxCode = op.MaxExprCode + 1

var evaluators = sync.Pool{New: func() any { return new(Evaluator) }}

// Evaluator returns an evaluator, whose buffers come from a pool.
func (p *Plan) Evaluator() *Evaluator {
	e := evaluators.Get().(*Evaluator)
	e.Plan, e.expected = p, Rect{}
	for i := range p.inputs {
		r := &e.readers[i]
		r.input, r.expanded, r.repeats, r.panel.Rows = &p.inputs[i], false, 0, 0
	}
	return e
}

// Release ends the use of an evaluator.
func (e *Evaluator) Release() {
	if e.stream {
		fence()
	}
	clear(e.values[:len(e.inputs)+len(e.code)])
	e.Plan, e.operands = nil, operands{}
	evaluators.Put(e)
}

// Expect says that the next calls of [Evaluator.Values] will work through a
// rectangle, so that a transposed input can be gathered for all of it at once.
func (e *Evaluator) Expect(r Rect) { e.expected = r }

// Values returns n elements of the result, at most a tile, in memory that the next
// call may overwrite and that the caller must not.
func (e *Evaluator) Values(from, n int) []byte { return e.evaluate(nil, from, n, false) }

// evaluate computes at most a tile. If dst is not nil it takes the result, and n is
// a multiple of the plan's step. Otherwise kernels round n up, and what they compute
// from the spare elements is ignored.
func (e *Evaluator) evaluate(dst []byte, from, n int, stream bool) []byte {
	o, values := &e.operands, e.values[:len(e.inputs)+len(e.code)]
	padded := roundUp(n, e.step)
	for i := range e.inputs {
		r := &e.readers[i]
		values[i] = r.read(e, from, n, padded)[:padded*r.size]
	}
	for i := range e.code {
		c, result := &e.code[i], dst
		if o.stream = stream; dst == nil || i < len(e.code)-1 {
			result, o.stream = grow(&e.registers[c.register], padded*c.size), false
		}
		for j, value := range c.operands {
			o.src[j] = values[value]
		}
		o.dst, o.ahead, o.alphaRe, o.alphaIm = result[:roundUp(n, c.step)*c.size], o.src[0], real(c.alpha), imag(c.alpha)
		if c.prefetch >= 0 {
			tile := values[c.prefetch]
			o.ahead = tile[len(tile):]
		}
		c.run(o)
		values[len(e.inputs)+i] = result[:padded*c.size]
	}
	return values[len(values)-1][:n*e.size]
}

// roundUp returns the first multiple of a power of two that is not below n.
func roundUp(n, step int) int { return (n + step - 1) &^ (step - 1) }

// Fill computes a rectangle of the row-major result, which may also be an input.
func (e *Evaluator) Fill(result []byte, r Rect) {
	e.expected = Rect{}
	if e.pitch > 0 {
		e.expected = r
	} else if r.Cols == r.Pitch {
		r = Range(r.Start, r.Rows*r.Cols)
	}
	for row := range r.Rows {
		from := r.Start + row*r.Pitch
		e.fillRun(result[from*e.size:][:r.Cols*e.size], from, r.Cols)
	}
}

// minStreamBytes is the shortest run that is streamed. Its ends cannot be.
const minStreamBytes = 1 << 10

func (e *Evaluator) fillRun(dst []byte, from, n int) {
	head, stream := 0, false // the elements before the first whole cache line
	if e.stream && len(dst) >= minStreamBytes {
		if bytes := toLine(dst, e.size); bytes < lineBytes {
			head, stream = bytes/e.size, true
		}
	}
	for n > 0 {
		count := min(n, e.tile)
		if head > 0 {
			count, head = head, 0
		} else if count > maxStep {
			count &^= e.step - 1
		}
		if count&(e.step-1) == 0 {
			e.evaluate(dst, from, count, stream && toLine(dst, lineBytes) == 0)
		} else {
			copy(dst, e.Values(from, count))
		}
		dst, from, n = dst[count*e.size:], from+count, n-count
	}
}
