//go:build cuda

package kernels

import (
	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Product is what must agree for steps to run as one batched product.
type Product struct {
	op.AddMM
	dtype   tensor.DType
	m, n, k int
	layouts [2]op.Layout
}

// ProductOf describes a step, if it is an AddMM.
func ProductOf(step op.Step) (Product, bool) {
	o, ok := step.Op.(op.AddMM)
	if !ok {
		return Product{}, false
	}
	return newProduct(o, step.Args), true
}

func newProduct(o op.AddMM, args []op.Arg) Product {
	if len(args) < 3 {
		o.Beta = 0
	}
	a, b := args[0], args[1]
	return Product{o, a.DType, a.Shape[0], b.Shape[1], a.Shape[1], [2]op.Layout{a.Layout, b.Layout}}
}

// Continues reports whether next can join the batched product of some
// independent AddMM tasks: it agrees with them, and keeps their operands at even
// steps in memory.
func Continues(tasks []Task, next Task) bool {
	first, _ := ProductOf(tasks[0].Step)
	if p, _ := ProductOf(next.Step); p != first {
		return false
	}
	step := distances(tasks[len(tasks)-1], next)
	near := min(step[0], step[1], step[2]) >= 0 && max(step[0], step[1], step[2]) < 1<<31 // as in one batch's block
	return near && (len(tasks) == 1 || step == distances(tasks[0], tasks[1]))
}

// distances returns the elements from one product's A, B and result to another's.
func distances(from, to Task) [3]int {
	size := from.Args[0].DType.Size()
	between := func(a, b driver.Ptr) int { return (int(b) - int(a)) / size }
	return [3]int{between(from.operand(0), to.operand(0)), between(from.operand(1), to.operand(1)), between(from.result(0), to.result(0))}
}

// window is a rectangle of a product, or a range of positions in a range of slices.
type window struct{ row, rows, column, columns int }

// tileSide is a multiple of the tiles that cuBLAS computes, and keeps the
// operands of a window aligned for tensor cores.
const tileSide = 256

func (e *Encoder) addMM(o op.AddMM, tasks []Task) error {
	t := tasks[0]
	p := newProduct(o, t.Args)
	whole := window{rows: p.m, columns: p.n}
	if p.k == 0 {
		for _, t := range tasks {
			if p.Beta == 0 {
				e.Queue.Zero(t.result(0), t.resultSpec().Bytes())
			} else {
				e.spreadC(t, whole, p.Beta, t.result(0))
			}
		}
		return e.Queue.Pace(t.Program.Cost(t.Step))
	}
	if p.Beta != 0 {
		for _, t := range tasks {
			e.spreadC(t, whole, p.signOfC(), t.result(0))
		}
	}
	// A long product goes in slices of its longer side.
	w := whole
	start, size, side := &w.row, &w.rows, p.m
	if p.n > p.m {
		start, size, side = &w.column, &w.columns, p.n
	}
	slices := min(p.cost(whole, len(tasks)).Flops/e.SliceFlops, float64(side))
	step := ceilDiv(ceilDiv(side, int(slices)+1), tileSide) * tileSide
	for ; *start < side; *start += step {
		*size = min(step, side-*start)
		g := e.gemm(p, t, w, t.result(0)+driver.Ptr((w.row*p.n+w.column)*p.dtype.Size()), p.n)
		if g.Count = len(tasks); g.Count > 1 {
			next := distances(t, tasks[1])
			g.A.Next, g.B.Next, g.C.Next = next[0], next[1], next[2]
		}
		e.Queue.Gemm(g)
		if err := e.Queue.Pace(p.cost(w, len(tasks))); err != nil {
			return err
		}
	}
	return nil
}

func (p Product) cost(w window, count int) op.Cost {
	m, n, k := float64(w.rows), float64(w.columns), float64(p.k)
	return op.Cost{Flops: 2 * m * n * k * float64(count), Bytes: (m*k + k*n + m*n) * float64(count*p.dtype.Size())}
}

// signOfC multiplies both C and beta, which changes no result. Given a beta of 1,
// cuBLAS on an H200 gave 16-bit results as if it rounded before adding C, and again after.
func (p Product) signOfC() float64 {
	if p.dtype.Size() == 2 && p.Beta > 0 {
		return -1
	}
	return 1
}

// spreadC writes a window of factor·C to out, packed. cuBLAS adds to its result
// in place, and cannot broadcast.
func (e *Encoder) spreadC(t Task, w window, factor float64, out driver.Ptr) {
	c := t.Args[2]
	strides := c.BroadcastStrides(2)
	loops := []op.Loop{{Size: w.rows, Strides: [2]int{strides[0]}}, {Size: w.columns, Strides: [2]int{strides[1]}}}
	if strides[0] == w.columns*strides[1] {
		loops = []op.Loop{{Size: w.rows * w.columns, Strides: [2]int{strides[1]}}}
	}
	from := t.operand(2) + driver.Ptr((w.row*strides[0]+w.column*strides[1])*c.DType.Size())
	e.elementwise("scale", c.DType, mapArgs{out: out, in: [2]driver.Ptr{from}, factor: complex(factor, 0)}, loops)
}

// gemm describes a window of a product, to be written at out.
func (e *Encoder) gemm(p Product, t Task, w window, out driver.Ptr, leading int) driver.Gemm {
	matrix := func(i, row, column int) driver.Matrix {
		shape, size := t.Args[i].Shape, p.dtype.Size()
		if p.layouts[i] == op.ColumnMajor {
			return driver.Matrix{At: t.operand(i) + driver.Ptr((column*shape[0]+row)*size), Leading: shape[0], ColumnMajor: true}
		}
		return driver.Matrix{At: t.operand(i) + driver.Ptr((row*shape[1]+column)*size), Leading: shape[1]}
	}
	return driver.Gemm{
		DType: p.dtype, TF32: p.TF32 && e.Ampere, Count: 1, M: w.rows, N: w.columns, K: p.k, Alpha: p.Alpha, Beta: p.signOfC() * p.Beta,
		A: matrix(0, w.row, 0), B: matrix(1, 0, w.column), C: driver.Matrix{At: out, Leading: leading},
	}
}
