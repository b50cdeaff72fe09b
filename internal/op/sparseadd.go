package op

import (
	"fmt"
	"slices"
)

// SparseAdd is A + B, or A − B with Subtract set, where one or both are sparse.
//
// Two sparse operands have equal shapes and give a sparse result that is sorted,
// has no repeats and stores no zeros (NaN is kept); it has room for the entries of
// both. A dense operand, which may be any view, broadcasts to the sparse one's
// shape, and the dense result is what +0 in place of each absent entry would give.
//
// In a program, sparse operands have passed [Value.Prepare]: each row's columns
// are in range and strictly increasing. They may store zeros.
type SparseAdd struct {
	Subtract bool
}

// Name implements [Op].
func (o SparseAdd) Name() string {
	if o.Subtract {
		return Subtract.String()
	}
	return Add.String()
}

// Results implements [Op].
func (SparseAdd) Results(operands []Spec) ([]Spec, error) {
	a, b := operands[0], operands[1]
	if i := slices.IndexFunc(operands, func(s Spec) bool { return s.Layout == CSC }); i >= 0 {
		return nil, fmt.Errorf("%s is sparse and transposed, which only addmm takes", binary[i])
	}
	if a.IsSparse() && b.IsSparse() {
		if !slices.Equal(a.Shape, b.Shape) {
			return nil, fmt.Errorf("A is %v but B is %v: sparse operands need equal shapes", a.Shape, b.Shape)
		}
		a.Entries += b.Entries
		return []Spec{a}, a.Validate()
	}
	shape, err := broadcastAll(operands, binary)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(operands, func(s Spec) bool { return s.IsSparse() && !slices.Equal(s.Shape, shape) }) {
		return nil, fmt.Errorf("A is %v but B is %v: a sparse operand does not broadcast", a.Shape, b.Shape)
	}
	return denseResult(a.DType, shape)
}

// mergeFlops is what merging one sparse entry costs, in the flops of a product
// that would take as long.
const mergeFlops = 400

// Cost implements [Op].
func (SparseAdd) Cost(operands, results []Spec) Cost {
	cost := traffic(operands, results)
	cost.Flops = mergeFlops * float64(operands[0].Entries+operands[1].Entries)
	return cost
}
