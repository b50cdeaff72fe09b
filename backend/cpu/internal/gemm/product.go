package gemm

import (
	"context"
	"math"

	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// product is one request under way.
type product[T float] struct {
	plan
	*kernels[T]
	ctx context.Context

	views       [4]op.View // room for the arguments'
	whole       operands   // of the batch, with the memory before their first elements
	origins     [3]int     // where those first elements are
	loops       []op.Loop
	elementSize int
	resultBytes int // of one product
	alpha, beta T
	finalFlags  flags // applied with the last terms of each sum
	epilogue    Epilogue

	reduce  op.IndexReduce
	mask    topk.Mask
	from    int // a block of candidates that ends by here is skipped
	results topk.Results

	states   []worker[T]
	partials []byte // the stages of the parts of k
	// body calls task. It is made once, as each new closure would be allocated.
	body       func(worker, i int)
	task       task
	firstQuery int // of the block that the workers are searching together
}

// task is a kind of work that the threads share.
type task uint8

const (
	multiplyBlocks task = iota
	sumPart
	searchQueries
	searchCandidates
	mergeQuery
)

func (k *kernels[T]) run(ctx context.Context, r request) error {
	p, ok := k.idle.Get().(*product[T])
	if !ok {
		p = &product[T]{kernels: k}
		p.body = p.do
	}
	p.start(ctx, r)
	var err error
	switch {
	case p.parts > 0:
		for matrix := 0; matrix < p.count && err == nil; matrix++ {
			err = p.sumInParts(matrix)
		}
	case p.top > 0:
		err = p.search()
	default:
		err = p.runTasks(multiplyBlocks, p.tasks())
	}
	// An idle product must not keep the caller's memory alive.
	for i := range p.states {
		p.states[i].release()
	}
	*p = product[T]{kernels: k, body: p.body, states: p.states}
	k.idle.Put(p)
	return err
}

func (p *product[T]) start(ctx context.Context, r request) {
	views := p.views[:len(r.args)]
	for i, arg := range r.args {
		views[i] = arg.View
	}
	var reduce *op.IndexReduce
	if p.reduce = r.reduce; p.reduce.Kind.Extreme() {
		reduce = &p.reduce
	}
	p.loops, views = op.Batch(views)
	p.choose(r.engine, views, batchSize(p.loops), reduce)
	p.ctx, p.epilogue, p.mask, p.from, p.results = ctx, r.epilogue, topk.MaskOf(r.reduce, r.args), r.from, r.results
	p.elementSize, p.resultBytes = views[0].DType.Size(), len(r.out)/p.count
	x, y := r.args[0], r.args[1]
	if p.swapped {
		x, y = y, x
	}
	p.whole, p.origins = operands{xData: x.Data, yData: y.Data, out: r.out}, [3]int{x.Offset, y.Offset}

	p.alpha, p.beta = T(r.product.Alpha), T(r.product.Beta)
	if p.depth == 0 {
		// The empty sum must not change beta·C, even a −0 in it, whatever alpha is.
		p.alpha = 1
		if p.hasC {
			p.alpha = T(math.Copysign(0, -1))
		}
	}
	if p.alpha != 1 {
		p.finalFlags = scale
	}
	if p.hasC {
		p.whole.cData, p.origins[2] = r.args[2].Data, r.args[2].Offset
		if p.c.col == 0 && !p.complex {
			p.finalFlags |= addScalars
		} else {
			p.finalFlags |= addRows
		}
	}

	if cap(p.states) < p.workers {
		p.states = make([]worker[T], p.workers)
	}
	p.states = p.states[:p.workers]
	sizes := p.buffers()
	for i := range p.states {
		r.work = p.states[i].assignBuffers(p, sizes, r.work)
		p.states[i].number = i
		p.states[i].seek(0)
	}
	p.partials = r.work
}

func (p *product[T]) runTasks(t task, n int) error {
	p.task = t
	return parallel.For(p.ctx, p.workers, n, p.body)
}

func (p *product[T]) do(worker, i int) {
	w := &p.states[worker]
	switch p.task {
	case multiplyBlocks:
		w.multiplyBlocks(i)
	case sumPart:
		w.stage = p.partial(i)
		w.compute(p.all(), p.partStart(i), p.partStart(i+1))
	case searchQueries:
		w.searchQueries(i)
	case searchCandidates:
		w.searchCandidates(i)
	case mergeQuery:
		w.mergeQuery(i)
	}
}

// area is a part of X·Y.
type area struct{ i, j, rows, cols int }

func (p *plan) all() area { return area{0, 0, p.rows, p.cols} }

func (p *plan) blockAt(i, j int) area { return area{i, j, min(p.mc, p.rows-i), min(p.nc, p.cols-j)} }

// tailCuts is how many pieces each of the last blocks is cut into, so that the
// workers finish together.
const tailCuts = 4

func (p *plan) tail() int {
	if p.workers == 1 || p.count > 1 || p.mc < 4*tailCuts*bandUnit {
		return 0
	}
	return p.workers
}

func (p *plan) tasksPerMatrix() int { return p.blocks() + p.tail()*(tailCuts-1) }

func (p *plan) tasks() int { return ceilDiv(p.count, p.perTask) * p.tasksPerMatrix() }

// area returns slice n of a product, which may be empty. Slices go down each
// column of blocks in turn, so that a worker's packed Y often serves again.
func (p *plan) area(n int) area {
	down, whole := ceilDiv(p.rows, p.mc), p.blocks()-p.tail()
	if p.method == dots && n < whole {
		n = whole - 1 - n // Y is read once, and if it has just been written its end is in the cache
	}
	if n < whole {
		return p.blockAt(n%down*p.mc, n/down*p.nc)
	}
	n, cut := whole+(n-whole)/tailCuts, (n-whole)%tailCuts
	a := p.blockAt(n%down*p.mc, n/down*p.nc)
	rows := roundUp(ceilDiv(a.rows, tailCuts), bandUnit)
	return area{a.i + cut*rows, a.j, min(rows, a.rows-cut*rows), a.cols}
}

// partStart returns the first term of a part of k. Later parts are shorter, so that
// the workers finish together.
func (p *plan) partStart(part int) int {
	if part == p.parts {
		return p.depth
	}
	const unit = 16
	left := float64(p.parts-part) / float64(p.parts)
	return unit * (part + int(float64(p.depth/unit-p.parts)*(1-left*left)))
}

func (p *product[T]) partial(part int) rowMajor[T] {
	return rowMajor[T]{raw.As[T](p.partials[part*p.stageBytes():][:p.stageBytes()]), p.stageStride()}
}

// sumInParts computes a small result with a long k. Each part has sums of its own,
// so the bits do not depend on which worker took it.
func (p *product[T]) sumInParts(matrix int) error {
	for i := range p.states {
		p.states[i].seek(matrix)
	}
	if err := p.runTasks(sumPart, p.parts); err != nil {
		return err
	}
	w := &p.states[0]
	if p.top > 0 {
		w.beginQueries(0)
	}
	for i := 0; i < p.rows; i += p.band {
		band := area{i, 0, min(p.band, p.rows-i), p.cols}
		w.block = block[T]{rows: band.rows, cols: band.cols, out: p.partial(0).from(i, 0), flags: accumulate | addRows, beta: 1}
		for part := 1; part < p.parts; part++ {
			w.block.c = p.partial(part).from(i, 0)
			w.multiply(&w.block)
		}
		w.block.flags = accumulate
		w.finish(band)
	}
	if p.top > 0 {
		w.endQueries()
	}
	return p.ctx.Err()
}
