package op

import "fmt"

// ProductMap is a dense [AddMM] followed by an [Expr] whose input 0 is the product,
// rounded to its type. Its operands are the product's and then the Expr's other
// inputs, which are any views that broadcast to batch × m × n. The result has the
// product's type and shape, so the Expr can work in place.
type ProductMap struct {
	Product AddMM
	Expr    Expr
}

// Name implements [Op].
func (ProductMap) Name() string { return "addmm+map" }

// Results implements [Op].
func (o ProductMap) Results(operands []Spec) ([]Spec, error) {
	return o.Product.Results(operands[:o.Product.Operands()])
}

// Cost implements [Op].
func (o ProductMap) Cost(operands, results []Spec) Cost {
	cost := o.Product.Cost(operands, results)
	cost.Flops += o.Expr.flops(results[0].Shape.Count())
	return cost
}

// Split implements [Splitter].
func (o ProductMap) Split(axis int, operands []Spec) []int { return o.Product.Split(axis, operands) }

func (o ProductMap) String() string { return fmt.Sprint(o.Product, "; ", o.Expr) }
