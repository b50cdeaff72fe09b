package op

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// AddMM is Alpha·A·B + Beta·C, for the operands A, B and optionally C.
//
// A is m×k or a vector of k, B is k×n or a vector of k, and C broadcasts to the
// result. Axes before the last two are batches, which broadcast. One of A and B
// may be sparse, and its absent entries are skipped. Beta = 0 does not read C and
// Alpha = 0 does not read A or B; nothing else is skipped, so 0·NaN inside the
// product is NaN. With k = 0 the result is Beta·C. The 16-bit types accumulate in
// float32 and round once.
//
// In a program, every operand has at least two axes, and is sparse or
// [View.IsMatrix]. C is present only if Beta is not 0. Alpha = 0 appears as dense
// operands with k = 0. [Batch] finds the matrices.
type AddMM struct {
	Alpha, Beta float64
	TF32        bool // float32 products may round their inputs to 10 bits
}

// Name implements [Op].
func (AddMM) Name() string { return "addmm" }

var productNames = []string{"A", "B", "C"}

func (AddMM) operandNames() []string { return productNames }

// Results implements [Op].
func (o AddMM) Results(operands []Spec) ([]Spec, error) {
	if err := checkCount(operands, 2, productNames); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkOneType(operands, productNames, Inexact), checkDense(operands[2:], productNames[2:])); err != nil {
		return nil, err
	}
	dtype, a, b := operands[0].DType, operands[0].Shape, operands[1].Shape
	switch {
	case o.TF32 && dtype != tensor.Float32:
		return nil, fmt.Errorf("A is %v, and TF32 applies to float32 only", dtype)
	case operands[0].IsSparse() && operands[1].IsSparse():
		return nil, errors.New("A and B are both sparse, and one must be dense")
	case len(a) == 0:
		return nil, fmt.Errorf("A is %v, and a matrix or a vector is needed", a)
	case len(b) == 0:
		return nil, fmt.Errorf("B is %v, and a matrix or a vector is needed", b)
	}
	left, right := max(len(a)-2, 0), max(len(b)-2, 0) // the axes of each batch
	if a[len(a)-1] != b[right] {
		return nil, fmt.Errorf("A is %v but B is %v: inner sizes differ", a, b)
	}
	batch, ok := broadcast(a[:left], b[:right])
	if !ok {
		return nil, fmt.Errorf("A is %v but B is %v: the batches do not broadcast", a, b)
	}
	shape := slices.Concat(batch, a[left:len(a)-1], b[right+1:])
	if len(operands) == 3 && !broadcastsTo(operands[2].Shape, shape) {
		return nil, fmt.Errorf("C is %v, which does not broadcast to the product, %v", operands[2].Shape, shape)
	}
	return denseResult(dtype, shape)
}

// Operands returns how many the product has in a program.
func (o AddMM) Operands() int {
	if o.Beta == 0 {
		return 2
	}
	return 3
}

// sparseFlops is what one term of a sparse product costs, in the flops of a dense one.
const sparseFlops = 16

// Cost implements [Op] for a program's operands.
func (AddMM) Cost(operands, results []Spec) Cost {
	a, b := operands[0], operands[1]
	left, right := len(a.Shape)-2, len(b.Shape)-2
	batch, _ := broadcast(a.Shape[:left], b.Shape[:right])
	m, k, n := float64(a.Shape[left]), float64(b.Shape[right]), float64(b.Shape[right+1])
	cost := traffic(operands, results)
	switch {
	case a.IsSparse():
		cost.Flops = sparseFlops * float64(a.Entries) * n
	case b.IsSparse():
		cost.Flops = sparseFlops * float64(b.Entries) * m
	default:
		cost.Flops = 2 * m * k * n
	}
	if cost.Flops *= float64(batch.Count()); a.DType.IsComplex() {
		cost.Flops *= 2 // four times the terms, of which the width of the type accounts for two
	}
	return cost
}

// Split implements [Splitter] for a program's operands. Any after B broadcast to the result.
func (AddMM) Split(axis int, operands []Spec) []int {
	rank := max(len(operands[0].Shape), len(operands[1].Shape))
	axes := splitBroadcast(axis, rank, operands)
	if axis >= rank-2 { // A's columns and B's rows are not the result's
		axes[rank-1-axis] = Whole
	}
	if operands[0].IsSparse() && axes[0] != Whole || operands[1].IsSparse() && axes[1] != Whole {
		return nil
	}
	return axes
}

func (o AddMM) String() string {
	return fmt.Sprintf("alpha=%v beta=%v", o.Alpha, o.Beta) + when(o.TF32, " tf32")
}

func when(set bool, text string) string {
	if set {
		return text
	}
	return ""
}

// IsMatrix reports whether a view's last two axes are a matrix as BLAS has them:
// one stride is 1, and the other, the leading dimension, is at least that side. A
// single row or column must be contiguous.
func (v View) IsMatrix() bool {
	if v.Layout == RowMajor || v.Layout != Strided && len(v.Shape) == 2 {
		return true
	}
	last := len(v.Shape) - 1
	rows, cols, strides := v.Shape[last-1], v.Shape[last], v.Strides()[last-1:]
	byRows := (cols == 1 || strides[1] == 1) && (rows == 1 || strides[0] >= cols && cols > 1)
	byCols := (rows == 1 || strides[0] == 1) && (cols == 1 || strides[1] >= rows && rows > 1)
	return byRows || byCols
}
