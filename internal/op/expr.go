package op

import (
	"fmt"
	"slices"
	"strings"

	"github.com/linalgd/linalgd/tensor"
)

// The limits of an [Expr].
const (
	MaxExprInputs = 8
	MaxExprCode   = 32
)

// Expr is one or more [Map] steps that run as one pass over memory. Its operands
// are any dense views that broadcast to the result, each of its own type. Every
// instruction rounds to its type, so that fusing changes no bit.
//
// Its values are numbered: first the inputs, then each instruction's result. The
// last value is the result.
type Expr struct {
	Inputs int
	Code   []Instruction
}

// Instruction is one step of an [Expr].
type Instruction struct {
	Map
	DType    tensor.DType // that the operands share
	Operands []int        // values
}

// Result returns the type of the instruction's result.
func (in Instruction) Result() tensor.DType { return in.ResultType(in.DType) }

// Copy returns the expression that packs a view.
func Copy(dtype tensor.DType) Expr { return Map{Func: Cast, To: dtype}.Expr([]Spec{{DType: dtype}}) }

// IsCopy reports whether the expression is a [Copy].
func (o Expr) IsCopy() bool {
	return len(o.Code) == 1 && o.Code[0].Func == Cast && o.Code[0].To == o.Code[0].DType
}

// Name implements [Op].
func (o Expr) Name() string {
	if len(o.Code) == 1 {
		return o.Code[0].Name()
	}
	return "map"
}

// ResultType returns the type of the last value.
func (o Expr) ResultType(operands []Spec) tensor.DType {
	if len(o.Code) == 0 {
		return operands[0].DType
	}
	return o.Code[len(o.Code)-1].Result()
}

// Results implements [Op].
func (o Expr) Results(operands []Spec) ([]Spec, error) {
	return denseResult(o.ResultType(operands), CommonShape(operands))
}

// Cost implements [Op].
func (o Expr) Cost(operands, results []Spec) Cost {
	cost := traffic(operands, results)
	cost.Flops = o.flops(CommonShape(operands).Count())
	return cost
}

func (o Expr) flops(elements int) (flops float64) {
	for _, in := range o.Code {
		flops += Functions[in.Func].Flops * float64(elements*in.DType.Size())
	}
	return flops
}

// Split implements [Splitter].
func (Expr) Split(axis int, operands []Spec) []int {
	return splitBroadcast(axis, len(CommonShape(operands)), operands)
}

// Append adds an instruction, and returns the number of its value. Copies of o keep their code.
func (o *Expr) Append(m Map, dtype tensor.DType, operands ...int) (value int) {
	o.Code = append(slices.Clip(o.Code), Instruction{Map: m, DType: dtype, Operands: operands})
	return o.Inputs + len(o.Code) - 1
}

// Convert returns the number of a value in another type. It adds nothing if the types are equal.
func (o *Expr) Convert(value int, from, to tensor.DType) int {
	if from == to {
		return value
	}
	return o.Append(Map{Func: Cast, To: to}, from, value)
}

// String lists the instructions, with $0, $1… for the values.
func (o Expr) String() string {
	lines := make([]string, len(o.Code))
	for i, in := range o.Code {
		lines[i] = fmt.Sprintf("$%d = %s", o.Inputs+i, in.Name())
		for _, value := range in.Operands {
			lines[i] += fmt.Sprint(" $", value)
		}
		if in.Func == Exp && in.Alpha != 1 {
			lines[i] += fmt.Sprint(" alpha=", in.Alpha)
		}
		if in.Result() != in.DType {
			lines[i] += fmt.Sprint(" to ", in.Result())
		}
	}
	return strings.Join(lines, "; ")
}
