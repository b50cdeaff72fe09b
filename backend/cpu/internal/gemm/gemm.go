// Package gemm computes matrix products, and the best elements of their rows.
//
// Inside, every product is X·Y, which is either A·B or Bᵀ·Aᵀ. The micro-kernel
// broadcasts elements of X, which it reads in place when the rows are
// contiguous, against vectors from rows of Y. A [plan] chooses which operand is
// which, so that the larger one is not rearranged, and cuts the result into
// blocks. Each worker computes whole blocks with buffers of its own, so workers
// never wait for each other.
package gemm

import (
	"context"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

//go:generate go run -C ../_generate ./gemm -out ../gemm/avx2_amd64.s -stubs ../gemm/avx2_stubs_amd64.go -pkg gemm
//go:generate go run -C ../_generate ./gemm -avx512 -out ../gemm/avx512_amd64.s -stubs ../gemm/avx512_stubs_amd64.go -pkg gemm
//go:generate go run -C ../_generate ./neon/gemm

// Engine runs the [op.AddMM] and [op.Search] steps of a program. Its methods take
// no large memory but work, which must be aligned to 64 bytes, and return soon
// after ctx is done.
type Engine struct {
	Threads int
	Set     isa.Set // which the processor must support
}

// Workspace returns the bytes of work that a product needs. reduce is what Search
// will be given, or nil for Multiply.
func (e Engine) Workspace(args []op.View, reduce *op.IndexReduce) int {
	var p plan
	loops, matrices := op.Batch(args)
	p.choose(e, matrices, batchSize(loops), reduce)
	return p.workspace()
}

// Epilogue is called for each rectangle of a result as soon as it is complete, while it
// is in cache. Rows count through the whole batch. Calls with the same worker, which is
// below Threads, never overlap.
type Epilogue func(worker, row, col, rows, cols int)

// Multiply writes the product, or the batch of them, to out in row-major order. The
// epilogue may be nil.
func (e Engine) Multiply(ctx context.Context, o op.AddMM, args []op.Operand, out, work []byte, epilogue Epilogue) error {
	if len(out) == 0 {
		return nil
	}
	return e.kernels(args[0].DType).run(ctx, request{engine: e, product: o, args: args, out: out, work: work, epilogue: epilogue})
}

// Search reduces each row of the product without holding it whole. It may leave out
// any of the columns before from.
func (e Engine) Search(ctx context.Context, o op.Search, args []op.Operand, from int, out topk.Results, work []byte) error {
	return e.kernels(args[0].DType).run(ctx, request{
		engine: e, product: o.Product, reduce: o.Reduce, args: args, from: from, results: out, work: work,
	})
}

// request is the arguments of Multiply or Search.
type request struct {
	engine    Engine
	product   op.AddMM
	args      []op.Operand
	out, work []byte
	epilogue  Epilogue

	reduce  op.IndexReduce // of no kind for Multiply
	from    int
	results topk.Results
}

// runner is a kernel set with its accumulator's type hidden.
type runner interface {
	run(ctx context.Context, r request) error
	newScorer(o op.AddMM, args []op.Operand) Scorer
}

type kernelSets map[tensor.DType]runner

func (e Engine) kernels(dtype tensor.DType) runner { return kernelsOf[e.Set][dtype] }
