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
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

//go:generate go run -C ../_generate ./gemm -out ../gemm/avx2_amd64.s -stubs ../gemm/avx2_stubs_amd64.go -pkg gemm
//go:generate go run -C ../_generate ./gemm -avx512 -out ../gemm/avx512_amd64.s -stubs ../gemm/avx512_stubs_amd64.go -pkg gemm

// Engine runs the lowered forms of [op.AddMM] and [op.Fused]. Its methods take
// no large memory but work, which must be aligned to 64 bytes, and return soon
// after ctx is done.
type Engine struct {
	Threads int
	Set     isa.Set // which the processor must support
}

// Workspace returns the bytes of work that a product needs. reduce is what Best
// will be given, or nil for Multiply.
func (e Engine) Workspace(args []op.Spec, reduce *op.IndexReduce) int {
	var p plan
	p.choose(e, args, reduce)
	return p.workspace()
}

// Multiply writes the product to out, in row-major order.
func (e Engine) Multiply(ctx context.Context, o op.AddMM, args []op.Value, out, work []byte) error {
	return e.kernels(args[0].DType).run(ctx, request{engine: e, product: o, args: args, out: out, work: work})
}

// Best reduces each row of the product without holding it whole. values is
// written if the reduction asks for them.
func (e Engine) Best(ctx context.Context, o op.Fused, args []op.Value, indices, values, work []byte) error {
	return e.kernels(args[0].DType).run(ctx, request{
		engine: e, product: o.Product, reduce: o.Reduce, args: args, out: values, indices: indices, work: work,
	})
}

// request is the arguments of Multiply or Best.
type request struct {
	engine             Engine
	product            op.AddMM
	reduce             op.IndexReduce // of no kind for Multiply
	args               []op.Value
	out, indices, work []byte
}

// runner is a kernel set with its accumulator's type hidden.
type runner interface {
	run(ctx context.Context, r request) error
}

type kernelSets map[tensor.DType]runner

func (e Engine) kernels(dtype tensor.DType) runner {
	return [...]kernelSets{isa.Portable: portable, isa.AVX2: avx2, isa.AVX512: avx512}[e.Set][dtype]
}
