package client

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Scalar returns a number as an operand. It takes the type of the operand beside
// it: a floating type rounds it, and an integer type must hold it exactly. With no
// tensor beside it, it is an int64, a float64, a complex128 or its own Go type.
func Scalar[T bool | int | int64 | uint64 | float32 | float64 | complex128](value T) Operand {
	switch v := any(value).(type) {
	case bool:
		return scalarOf(v)
	case int:
		return scalarOf(int64(v))
	case int64:
		return scalarOf(v)
	case uint64:
		return scalarOf(v)
	case float32:
		return scalarOf(v)
	case float64:
		return scalarOf(v)
	}
	return scalarOf(any(value).(complex128))
}

// scalar is a number, in its own type until a step gives it one.
type scalar struct{ *tensor.Dense }

func scalarOf[T tensor.Element](value T) scalar {
	d, _ := tensor.New([]T{value}) // one element always fills the empty shape
	return scalar{d}
}

// typeScalars returns a step's operands with each scalar made a tensor.
func typeScalars(o op.Op, operands []Operand) ([]Operand, error) {
	if !slices.ContainsFunc(operands, func(x Operand) bool { _, ok := x.(scalar); return ok }) {
		return operands, nil
	}
	var ofTensors, ofScalars tensor.DType
	for i, x := range operands {
		switch _, isScalar := x.(scalar); {
		case isNil(x) || op.OwnType(op.OperandName(o, i)) != 0:
		case isScalar:
			ofScalars = max(ofScalars, x.DType())
		default:
			ofTensors = cmp.Or(ofTensors, x.DType())
		}
	}
	operands = slices.Clone(operands)
	for i, x := range operands {
		if s, ok := x.(scalar); ok {
			name := op.OperandName(o, i)
			typed, err := tensor.Convert(s.Dense, cmp.Or(op.OwnType(name), ofTensors, ofScalars))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			operands[i] = typed
		}
	}
	return operands, nil
}
