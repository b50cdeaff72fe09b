package op

import "fmt"

// Search is an [AddMM] followed by an extreme [IndexReduce] along each row of
// the product, which is never held whole. Its operands are a program's AddMM's, and
// then any mask, as a matrix like C. They are real and dense, with no batch and with
// k above 0. Its results are the IndexReduce's. Each element of the product is
// rounded to the operands' type before it is compared.
type Search struct {
	Product AddMM
	Reduce  IndexReduce // along axis 1
}

// Name implements [Op].
func (o Search) Name() string { return "addmm+index_reduce" }

// Results implements [Op].
func (o Search) Results(operands []Spec) ([]Spec, error) {
	product, err := o.Product.Results(operands[:o.Product.Operands()])
	if err != nil {
		return nil, err
	}
	return o.Reduce.Results(append(product, operands[o.Product.Operands():]...))
}

// Cost implements [Op].
func (o Search) Cost(operands, results []Spec) Cost {
	cost := o.Product.Cost(operands, results)
	cost.Flops += o.Reduce.Cost(nil, results).Flops
	return cost
}

// Split implements [Splitter].
func (o Search) Split(axis int, operands []Spec) []int {
	if axis > 0 {
		return nil
	}
	return o.Product.Split(0, operands)
}

func (o Search) String() string { return fmt.Sprint(o.Product, "; ", o.Reduce) }
