package gemm

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// operands is the memory of one product of a batch, each from its first element on.
type operands struct{ xData, yData, cData, out []byte }

// batchSize returns how many products the loops of [op.Batch] step through.
func batchSize(loops []op.Loop) int {
	n := 1
	for _, loop := range loops {
		n *= loop.Size
	}
	return n
}

// seek points the worker at one product of the batch.
func (w *worker[T]) seek(matrix int) {
	var at [3]int // in A, B and C
	rest := matrix
	for i := len(w.loops) - 1; i >= 0; i-- {
		loop, index := &w.loops[i], rest
		if i > 0 {
			index, rest = rest%loop.Size, rest/loop.Size
		}
		for arg, stride := range loop.Strides {
			at[arg] += index * stride
		}
	}
	if w.swapped {
		at[0], at[1] = at[1], at[0]
	}
	if at[1] != w.yOffset {
		w.yOffset, w.loadedY = at[1], area{}
	}
	size, all := w.elementSize, &w.whole
	w.matrix, w.out = matrix, all.out[matrix*w.resultBytes:]
	w.xData, w.yData, w.cData = all.xData[(w.origins[0]+at[0])*size:], all.yData[(w.origins[1]+at[1])*size:], all.cData[(w.origins[2]+at[2])*size:]
}

// multiplyBlocks does one task: a block of a large product, or several small products.
func (w *worker[T]) multiplyBlocks(task int) {
	if w.perTask == 1 {
		each := w.tasksPerMatrix()
		if a := w.area(task % each); a.rows > 0 {
			w.seek(task / each)
			w.compute(a, 0, w.depth)
		}
		return
	}
	first := task * w.perTask
	end := min(first+w.perTask, w.count)
	tiny := w.rows*w.depth*w.cols <= tinyTerms && w.depth > 0 && !w.half && !w.complex && !w.swapped
	for matrix := first; matrix < end; matrix++ {
		if w.seek(matrix); tiny {
			w.multiplyTiny()
		} else if !w.compute(w.all(), 0, w.depth) {
			return
		}
	}
	if w.epilogue != nil {
		result := w.inResult(w.all())
		w.epilogue(w.number, first*result.rows, 0, (end-first)*result.rows, result.cols)
	}
}

// tinyTerms take less time in plain loops than setting up the micro-kernel does.
const tinyTerms = 100

func (w *worker[T]) multiplyTiny() {
	x, y, c, out := raw.As[T](w.xData), raw.As[T](w.yData), raw.As[T](w.cData), raw.As[T](w.out)
	xStep, yStep, depth, cols := w.x.col, w.y.row, w.depth, w.cols
	for i := range w.rows {
		for j := range cols {
			sum := w.alpha * dotStrided(x[i*w.x.row:], y[j*w.y.col:], xStep, yStep, depth)
			if w.hasC {
				sum += w.beta * c[i*w.c.row+j*w.c.col]
			}
			out[i*cols+j] = sum
		}
	}
}

func dotStrided[T float](x, y []T, xStep, yStep, n int) (sum T) {
	for p := range n {
		sum += x[p*xStep] * y[p*yStep]
	}
	return sum
}

// inResult returns where an area of X·Y lies in A·B, in elements.
func (p *plan) inResult(a area) area {
	if p.complex {
		a.j, a.cols = a.j/2, a.cols/2
	}
	if p.swapped {
		return a.transposed()
	}
	return a
}
