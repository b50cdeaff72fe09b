package sparse

import (
	"context"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// MixedSum sets the dense dst to a ± b, of which one is sparse. It takes the sparse
// operand as zero everywhere, and then computes its entries' places again.
func MixedSum(ctx context.Context, threads int, set isa.Set, f op.Func, dst op.Value, a, b op.Operand) error {
	operands, side := [2]op.Operand{a, b}, 0
	if b.Layout == op.CSR {
		side = 1
	}
	p := patcher{elementwise.NewBinary(set, f, a.DType), dst, operands[1-side], newCSR(operands[side].Packed()), side, operands[1-side].BroadcastStrides(2)}
	operands[side] = op.Value{Spec: op.Spec{DType: a.DType}, Data: raw.Make(a.DType.Size())}.Operand()
	if err := elementwise.Map(ctx, threads, set, f.Map().Expr([]op.Spec{a.Spec, b.Spec}), dst, operands[:]...); err != nil {
		return err
	}
	entries := p.sparse.entries()
	return parallel.For(ctx, threads, (entries+pieceSteps-1)/pieceSteps, func(_, i int) {
		patchers[a.DType.Size()](&p, i*pieceSteps, min((i+1)*pieceSteps, entries))
	})
}

type patcher struct {
	kernel  elementwise.Binary
	dst     op.Value
	dense   op.Operand
	sparse  csr
	side    int   // 0 if the sparse operand is A, and 1 if it is B
	strides []int // of the dense operand
}

var patchers = [...]func(p *patcher, from, to int){
	1: patch[uint8], 2: patch[uint16], 4: patch[uint32], 8: patch[uint64], 16: patch[complex128],
}

// patchBatch is how many entries are gathered for one call of the kernel.
const patchBatch = 256

// patch computes the result at a range of the sparse operand's entries.
func patch[T any](p *patcher, from, to int) {
	dst, dense, elements := raw.As[T](p.dst.Data), raw.As[T](p.dense.Data), raw.As[T](p.sparse.elements)
	offsets := p.sparse.offsets
	row := 0
	var places [patchBatch]int
	buffer := make([]T, min(patchBatch, to-from))
	for ; from < to; from += patchBatch {
		batch := buffer[:min(patchBatch, to-from)]
		for i := range batch {
			if int(offsets[row+1]) <= from+i {
				row = p.sparse.rowOf(from+i, row+1)
			}
			column := int(p.sparse.columns[from+i])
			places[i], batch[i] = row*p.dst.Shape[1]+column, dense[p.dense.Offset+row*p.strides[0]+column*p.strides[1]]
		}
		var runs [2][]byte
		runs[p.side], runs[1-p.side] = raw.Bytes(elements[from:][:len(batch)]), raw.Bytes(batch)
		p.kernel.Apply(raw.Bytes(batch), runs[0], runs[1])
		for i, x := range batch {
			dst[places[i]] = x
		}
	}
}
