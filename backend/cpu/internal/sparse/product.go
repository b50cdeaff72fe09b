package sparse

import (
	"context"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/elementwise"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// Every product is computed as S·D, where S is sparse and D is dense and row-major: if B
// is the sparse operand, that is Bᵀ·Aᵀ. A last elementwise pass applies alpha and C, and
// transposes and rounds the sums if they need it.

// productPlan is the sizes of S·D and its division. It does not depend on the number of
// threads, so neither do the result's bits.
type productPlan struct {
	swapped        bool
	sparse         op.Spec // S
	dense          op.View // D
	sumType        tensor.DType
	count, m, k, n int // a batch of m×k by k×n
	size           int // of a sum
	steps          int // rows and entries in a piece of a CSR matrix
	pieces         int // of a CSR matrix, or the parts of a CSC one
}

const (
	// pieceTerms are multiplications enough for a task of some 30 µs.
	pieceTerms = 1 << 15
	// minPieceSteps keep the rows that two pieces share a small part of the work.
	minPieceSteps = 1 << 11
	// maxParts of a CSC matrix each have sums of their own, which are then added up.
	maxParts = 16
	// entriesPerSum are the fewest that repay clearing and adding up one such sum.
	entriesPerSum = 4
	lineBytes     = 64
)

func newProductPlan(a, b op.View) productPlan {
	p := productPlan{sparse: a.Spec, dense: b, sumType: a.DType, swapped: b.IsSparse()}
	if p.swapped {
		p.sparse, p.dense = b.Spec.T(), swapLastAxes(a)
	}
	if p.sumType.Size() < 4 {
		p.sumType = tensor.Float32
	}
	batch := p.dense.Shape[:len(p.dense.Shape)-2]
	p.count, p.m, p.k, p.n = batch.Count(), p.sparse.Shape[0], p.sparse.Shape[1], p.dense.Shape[len(batch)+1]
	p.size, p.steps = p.sumType.Size(), max(minPieceSteps, pieceTerms/max(1, p.n))
	entries := p.sparse.Entries
	if p.pieces = ceilDiv(p.m+entries, p.steps); p.sparse.Layout == op.CSC {
		// The extra sums take no more memory than the matrix does.
		sums := max(1, p.count*p.m*p.n*p.size)
		p.pieces = max(1, min(maxParts, entries/p.steps, entries/max(1, entriesPerSum*p.m), 1+p.sparse.Bytes()/sums))
	}
	return p
}

func swapLastAxes(v op.View) op.View {
	shape, strides, last := slices.Clone(v.Shape), v.Strides(), len(v.Shape)-1
	slices.Reverse(shape[last-1:])
	slices.Reverse(strides[last-1:])
	return op.NewView(v.DType, shape, strides, v.Offset)
}

// productBuffers is the bytes of each part of the workspace. Those not needed are empty.
type productBuffers struct{ values, dense, sums, partial int }

func (p *productPlan) buffers() (b productBuffers) {
	lines := func(elements int) int { return ceilDiv(elements*p.size, lineBytes) * lineBytes }
	widened := p.sumType != p.sparse.DType
	if widened {
		b.values = lines(p.sparse.Entries)
	}
	if widened || p.dense.Layout != op.RowMajor {
		b.dense = lines(p.count * p.k * p.n)
	}
	if widened || p.swapped && p.n > 1 {
		b.sums = lines(p.count * p.m * p.n)
	}
	if b.partial = lines(p.count * p.pieces * p.n); p.sparse.Layout == op.CSC {
		b.partial = lines((p.pieces - 1) * p.count * p.m * p.n)
	}
	return b
}

// ProductWorkspace returns the bytes that [Product] needs.
func ProductWorkspace(a, b op.View) int {
	p := newProductPlan(a, b)
	sizes := p.buffers()
	return sizes.values + sizes.dense + sizes.sums + sizes.partial
}

// Product sets dst to an AddMM of which A or B is sparse.
func Product(ctx context.Context, threads int, set isa.Set, o op.AddMM, dst op.Value, args []op.Operand, work []byte) error {
	if len(dst.Data) == 0 {
		return nil
	}
	p := &product{productPlan: newProductPlan(args[0].View, args[1].View), ctx: ctx, threads: threads, set: set, sums: dst.Data}
	s, d := args[0], args[1]
	if p.swapped {
		s, d = d, s
	}
	p.offsets, p.columns, p.elements = s.Packed().Sparse()
	p.kernels, p.factor = kernelsFor(set, p.sumType), d.Data[d.Offset*d.DType.Size():]

	sizes := p.buffers()
	take := func(n int) (taken []byte) {
		taken, work = work[:n], work[n:]
		return taken
	}
	var err error
	if sizes.values > 0 {
		values := op.Value{Spec: op.Spec{DType: s.DType, Shape: []int{p.entries()}}, Data: p.elements}
		p.elements, err = p.convert(values.Operand(), take(sizes.values))
	}
	if sizes.dense > 0 && err == nil {
		p.factor, err = p.convert(op.Operand{View: p.dense, Data: d.Data}, take(sizes.dense))
	}
	if sizes.sums > 0 {
		p.sums = take(sizes.sums)
	}
	if p.partial = work; err == nil {
		err = p.multiply()
	}
	if err != nil || sizes.sums == 0 && o.Alpha == 1 && o.Beta == 0 {
		return err
	}
	return p.finish(o, dst, args[2:])
}

// convert copies x to memory, in row-major order and in the type of the sums.
func (p *product) convert(x op.Operand, memory []byte) ([]byte, error) {
	to := op.Value{Spec: op.Spec{DType: p.sumType, Shape: x.Shape}}
	to.Data = memory[:to.Bytes()]
	cast := op.Map{Func: op.Cast, To: p.sumType}.Expr([]op.Spec{x.Spec})
	return to.Data, elementwise.Map(p.ctx, p.threads, p.set, cast, to, x)
}

// finish sets dst to alpha·sums + beta·C.
func (p *product) finish(o op.AddMM, dst op.Value, c []op.Operand) error {
	shape := append(slices.Clone(p.dense.Shape[:len(p.dense.Shape)-2]), p.m, p.n)
	sums := op.Value{Spec: op.Spec{DType: p.sumType, Shape: shape}, Data: p.sums}.Operand()
	if p.swapped {
		sums.View = swapLastAxes(sums.View)
	}
	result := asReal(op.Operand{View: op.Spec{DType: dst.DType, Shape: sums.Shape}.View(), Data: dst.Data})
	sums = asReal(sums)
	args := []op.Operand{sums, scalar(sums.DType, o.Alpha)}
	if o.Beta != 0 {
		args = append(args, asReal(c[0]), scalar(sums.DType, o.Beta))
	}

	expr := op.Expr{Inputs: len(args)}
	value := expr.Append(op.Multiply.Map(), sums.DType, 0, 1)
	if o.Beta != 0 {
		addend := expr.Append(op.Multiply.Map(), sums.DType, expr.Convert(2, result.DType, sums.DType), 3)
		value = expr.Append(op.Add.Map(), sums.DType, value, addend)
	}
	expr.Convert(value, sums.DType, result.DType)
	return elementwise.Map(p.ctx, p.threads, p.set, expr, result.Packed(), args...)
}

// asReal gives a complex operand a last axis for its two parts, which a real factor
// scales separately.
func asReal(x op.Operand) op.Operand {
	if !x.DType.IsComplex() {
		return x
	}
	strides := x.Strides()
	for i := range strides {
		strides[i] *= 2
	}
	x.View = op.NewView(x.DType-tensor.Complex64+tensor.Float32, append(slices.Clone(x.Shape), 2), append(strides, 1), 2*x.Offset)
	return x
}

func scalar(dtype tensor.DType, v float64) op.Operand {
	data := raw.Bytes([]float64{v})
	if dtype == tensor.Float32 {
		data = raw.Bytes([]float32{float32(v)})
	}
	return op.Value{Spec: op.Spec{DType: dtype}, Data: data}.Operand()
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
