//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// matrices are evenly spaced in memory. The strides are in elements.
type matrices struct {
	at                driver.Ptr
	dtype             tensor.DType
	next, row, column int
}

// from returns the matrices that start at one element of the i-th.
func (m matrices) from(i, row, column int) matrices {
	m.at += driver.Ptr((i*m.next + row*m.row + column*m.column) * m.dtype.Size())
	return m
}

// blas describes matrices of the given size, one of whose strides is 1 unless they are vectors.
func (m matrices) blas(rows, columns int) driver.Matrix {
	described := driver.Matrix{At: m.at, DType: m.dtype, Next: m.next, Leading: m.row}
	if columns > 1 && m.column != 1 {
		described.ColumnMajor, described.Leading = true, m.column
	} else if rows == 1 {
		described.Leading = columns
	}
	return described
}

// product is count products of one size. Its C is used only if Beta is not 0.
type product struct {
	op.AddMM
	dtype          tensor.DType
	count, m, n, k int
	a, b, c        matrices
}

// newBatch describes the first of a task's dense products, and the loops that reach the others.
func newBatch(o op.AddMM, t Task) (product, []op.Loop) {
	loops, views := op.Batch(t.Views()[:o.Operands()])
	a, b := views[0], views[1]
	p := product{AddMM: o, dtype: a.DType, count: 1, m: a.Shape[0], n: b.Shape[1], k: a.Shape[1]}
	for i, m := range []*matrices{&p.a, &p.b, &p.c}[:len(views)] {
		strides := views[i].BroadcastStrides(2)
		*m = matrices{at: stridedOf(t.operand(i), views[i]).at, dtype: p.dtype, row: strides[0], column: strides[1]}
	}
	return p, loops
}

// newProduct describes the product of a task that has no batch.
func newProduct(o op.AddMM, t Task) product {
	p, _ := newBatch(o, t)
	return p
}

// packedAt returns room for a window of each product.
func packedAt(at driver.Ptr, dtype tensor.DType, w window) matrices {
	return matrices{at: at, dtype: dtype, next: w.rows * w.columns, row: w.columns, column: 1}
}

// window is a rectangle of a product, or a range of positions in a range of slices.
type window struct{ row, rows, column, columns int }

func (p product) whole() window { return window{rows: p.m, columns: p.n} }

// sumsFirst reports whether cuBLAS gives float32 sums, to which a kernel adds C.
// Left to add C to a 16-bit result, it may round twice.
func (p product) sumsFirst() bool { return p.dtype.Size() == 2 && p.Beta != 0 && p.k > 0 }

const (
	// tileSide is a multiple of the tiles that cuBLAS computes, and keeps the
	// operands of a window aligned for tensor cores.
	tileSide = 256
	sumBytes = 4
)

func (e *Encoder) addMM(o op.AddMM, tasks []Task) error {
	t := tasks[0]
	if isSparse(t) {
		return e.sparseProduct(o, t)
	}
	p, loops := newBatch(o, t)
	if p.k == 0 && p.Beta == 0 {
		e.Queue.Zero(t.result(0), t.resultSpec().Bytes())
		return e.Queue.Pace(t.Program.Cost(t.Step))
	}
	axes := batchAxes(loops, p.m*p.n)
	if len(tasks) > 1 {
		axes = []batchAxis{{len(tasks), distances(t, tasks[1])}}
	}
	return e.batch(p, packedAt(t.result(0), p.dtype, p.whole()), axes)
}

func isSparse(t Task) bool { return t.Args[0].IsSparse() || t.Args[1].IsSparse() }

// productMap applies the expression to the product where it lies.
func (e *Encoder) productMap(o op.ProductMap, t Task) error {
	if err := e.addMM(o.Product, []Task{t}); err != nil {
		return err
	}
	a, b := t.Args[0].Shape, t.Args[1].Shape
	batch := op.CommonShape([]op.Spec{{Shape: a[:len(a)-2]}, {Shape: b[:len(b)-2]}})
	out := packed(t.result(0), t.resultSpec().DType, append(slices.Clip(batch), a[len(a)-2], b[len(b)-1]))
	inputs := t.inputs()[o.Product.Operands()-1:]
	inputs[0] = out
	e.evaluate(o.Expr, out, inputs...)
	return e.Queue.Pace(op.Cost{Bytes: float64(2 * out.Bytes())})
}

// bySlices computes a long product in slices of its longer side, between which it can be cancelled.
func (e *Encoder) bySlices(p product, out matrices) error {
	w := p.whole()
	start, size, side, other := &w.row, &w.rows, p.m, p.n
	if p.n > p.m {
		start, size, side, other = &w.column, &w.columns, p.n, p.m
	}
	count := min(e.productCost(p, w).Flops/e.SliceFlops, float64(side))
	step := ceilDiv(ceilDiv(side, int(count)+1), tileSide) * tileSide
	if fit := max(e.TileBytes/(sumBytes*other*p.count), 1); p.sumsFirst() && fit < min(step, side) {
		if step = fit; step > tileSide {
			step -= step % tileSide
		}
	}
	for ; *start < side; *start += step {
		*size = min(step, side-*start)
		if err := e.Queue.Pace(e.multiply(p, w, out.from(0, w.row, w.column))); err != nil {
			return err
		}
	}
	return nil
}

// multiply writes a window of each product to out, and returns the cost.
func (e *Encoder) multiply(p product, w window, out matrices) op.Cost {
	g := driver.Gemm{
		TF32: p.TF32 && e.Ampere && p.dtype == tensor.Float32, Count: p.count, M: w.rows, N: w.columns, K: p.k, Alpha: p.Alpha,
		A: p.a.from(0, w.row, 0).blas(w.rows, p.k), B: p.b.from(0, 0, w.column).blas(p.k, w.columns), C: out.blas(w.rows, w.columns),
	}
	switch {
	case p.k == 0:
		e.addC(p, w, 0, out)
	case p.sumsFirst():
		used := e.used
		sums := packedAt(e.take(p.count*w.rows*w.columns*sumBytes), tensor.Float32, w)
		g.C = sums.blas(w.rows, w.columns)
		e.Queue.Gemm(g)
		e.addC(p, w, sums.at, out)
		e.used = used
	case p.Beta != 0: // cuBLAS adds to its result in place, and cannot broadcast
		e.addC(p, w, 0, out)
		g.Beta = 1
		fallthrough
	default:
		e.Queue.Gemm(g)
	}
	return e.productCost(p, w)
}

// productCost counts as many flops as float32 would do in the same time.
func (c Card) productCost(p product, w window) op.Cost {
	// Tensor cores gain about 8 times on the cards that are fast at float64, and 2 on the others.
	tensorGain := 2.0
	if c.DoubleRatio <= 2 {
		tensorGain = 8
	}
	weight := 1.0
	switch {
	case p.dtype == tensor.Float64 || p.dtype == tensor.Complex128:
		weight = float64(c.DoubleRatio)
	case p.dtype.Size() == 2:
		weight = 1 / tensorGain
	case p.TF32 && c.Ampere && p.dtype == tensor.Float32:
		weight = 2 / tensorGain
	}
	if p.dtype.IsComplex() {
		weight *= 4
	}
	m, n, k := float64(w.rows), float64(w.columns), float64(p.k)
	return op.Cost{Flops: 2 * m * n * k * weight * float64(p.count), Bytes: (m*k + k*n + m*n) * float64(p.count*p.dtype.Size())}
}

type addCArgs struct {
	out, c, sums         driver.Ptr
	count, rows, columns int
	outStrides           [2]int
	cStrides             [3]int
	packets              int
	beta                 float64
}

// addC writes a window of beta·C to out, adding the packed sums if there are any.
func (e *Encoder) addC(p product, w window, sums driver.Ptr, out matrices) {
	c, size := p.c.from(0, w.row, w.column), p.dtype.Size()
	args := addCArgs{
		out: out.at, c: c.at, sums: sums, count: p.count, rows: w.rows, columns: w.columns,
		outStrides: [2]int{out.next, out.row}, cStrides: [3]int{c.next, c.row, c.column}, beta: p.Beta,
	}
	jobs := p.count * w.rows * w.columns
	if c.column == 1 && (int(out.at|c.at)|(w.columns|out.next|out.row|c.next|c.row)*size)%packetBytes == 0 {
		args.packets, jobs = 1, jobs*size/packetBytes
	}
	launch(e, typed("addc", p.dtype), jobs, args)
}
