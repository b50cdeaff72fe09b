package op

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// Map applies a function element by element to operands that broadcast as in
// NumPy. Integers wrap, and the 16-bit floating types are computed in float32.
// Add and Subtract also take sparse operands, as [SparseAdd] describes.
type Map struct {
	Func Func
	// Alpha scales Exp. 0 gives zeros whatever X holds, and 1 skips the
	// multiplication. With no imaginary part it scales each part of a complex
	// result separately, so it makes no NaN of an infinity.
	Alpha complex128
	// To is the type of Cast's result, which is rounded once. Floating to integer
	// truncates and saturates, with 0 for NaN; integers wrap; to bool is "not zero".
	To tensor.DType
}

// Name implements [Op].
func (o Map) Name() string { return o.Func.String() }

func (o Map) operandNames() []string {
	if !o.Func.Known() {
		return nil
	}
	return Functions[o.Func].Operands
}

// Sparse returns the operation for operands of which one is sparse, if there is one.
func (o Map) Sparse(operands []Spec) (SparseAdd, bool) {
	return SparseAdd{Subtract: o.Func == Subtract}, o.Func.TakesSparse() && slices.ContainsFunc(operands, Spec.IsSparse)
}

// Results implements [Op].
func (o Map) Results(operands []Spec) ([]Spec, error) {
	if !o.Func.Known() {
		return nil, fmt.Errorf("function %d is unknown", o.Func)
	}
	names := o.operandNames()
	if err := checkCount(operands, len(names), names); err != nil {
		return nil, err
	}
	n := o.Func.Conditions()
	dtype := operands[n].DType
	if err := checkOneType(operands[n:], names[n:], Functions[o.Func].Types); err != nil {
		return nil, err
	}
	if n > 0 && operands[0].DType != tensor.Bool {
		return nil, checkOneType(operands[:n], names, Bools)
	}
	if sparse, ok := o.Sparse(operands); ok {
		return sparse.Results(operands)
	}
	shape, err := broadcastAll(operands, names)
	if err = cmp.Or(checkDense(operands, names), err, o.checkParameters(dtype)); err != nil {
		return nil, err
	}
	return denseResult(o.ResultType(dtype), shape)
}

func (o Map) checkParameters(dtype tensor.DType) error {
	switch {
	case imag(o.Alpha) != 0 && !dtype.IsComplex():
		return fmt.Errorf("alpha is %v but X is %v: a complex alpha needs complex data", o.Alpha, dtype)
	case o.Func != Cast && o.To != 0:
		return errors.New("a type to convert to applies to cast only")
	case o.Func == Cast && !AnyType.Has(o.To):
		return errors.New("the type to convert to is missing or unknown")
	case o.Func == Cast && dtype.IsComplex() && !o.To.IsComplex():
		return fmt.Errorf("X is %v, and a cast to %v would drop its imaginary part", dtype, o.To)
	}
	return nil
}

// ResultType returns the type of the result, given that of the operands.
func (o Map) ResultType(dtype tensor.DType) tensor.DType {
	if result := Functions[o.Func].Result; result != nil {
		return result(dtype)
	}
	return cmp.Or(o.To, dtype)
}

// Cost implements [Op].
func (o Map) Cost(operands, results []Spec) Cost { return o.Expr(operands).Cost(operands, results) }

// Expr returns the expression of this one step.
func (o Map) Expr(operands []Spec) Expr {
	n := len(operands)
	return Expr{Inputs: n, Code: []Instruction{{Map: o, DType: operands[n-1].DType, Operands: firstInputs[:n:n]}}}
}

var firstInputs = []int{0, 1, 2}
