//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// These repeat interpreter.cuh, which describes them.
type (
	source struct{ kind, index uint8 }

	instruction struct {
		function      op.Func
		dtype, result tensor.DType
		save          uint8
		a, b          source
	}

	group [16]byte

	interpreterArgs struct {
		fold           fold
		constants      [op.MaxExprCode]group
		grid           grid
		out            operand
		in             [op.MaxExprInputs]operand
		rounds, length int32
		code           [2*op.MaxExprCode + 1]instruction
	}
)

const (
	fromConstant = iota + 1
	fromPrevious
	fromSaved
	fromInput
)

// The opcodes that are not rows of op's table: TEST in interpreter.cuh, and QuickExp.
const test, quickExp op.Func = 0, 255

func opcode(in op.Instruction) op.Func {
	if in.Func == op.Exp && in.DType.Size() == 2 {
		return quickExp
	}
	return in.Func
}

// assemble translates an expression for the interpreter's two registers.
func (args *interpreterArgs) assemble(expr op.Expr) {
	lastReader := make([]int, expr.Inputs+len(expr.Code))
	for i, in := range expr.Code {
		for _, value := range in.Operands {
			lastReader[value] = i
		}
	}
	var saved []int // the value that is saved under each number from 1
	for i, in := range expr.Code {
		var sources [3]source
		for n, value := range in.Operands {
			switch {
			case value < expr.Inputs:
				sources[n] = source{fromInput, uint8(value)}
			case value == expr.Inputs+i-1:
				sources[n] = source{kind: fromPrevious}
			default:
				sources[n] = source{fromSaved, uint8(slices.Index(saved, value) + 1)}
			}
		}
		next := instruction{function: opcode(in), dtype: in.DType, result: in.Result(), a: sources[0], b: sources[1]}
		switch {
		case len(in.Operands) == 3:
			args.emit(instruction{function: test, dtype: tensor.Bool, b: sources[0]})
			next.a, next.b = sources[1], sources[2]
		case in.Func == op.Exp && in.Alpha == 0:
			next = instruction{function: op.Cast, a: source{fromConstant, uint8(i)}}
		case in.Func == op.Exp:
			args.constants[i], next.b = groupOf(in.DType, in.Alpha), source{fromConstant, uint8(i)}
		case in.Func == op.Cast && in.Result() == in.DType: // with no type, every bit is kept
			next = instruction{function: op.Cast, a: next.a}
		}
		if value := expr.Inputs + i; lastReader[value] > i+1 {
			free := slices.IndexFunc(saved, func(held int) bool { return lastReader[held] <= i })
			if free < 0 {
				free, saved = len(saved), append(saved, 0)
			}
			saved[free], next.save = value, uint8(free+1)
		}
		args.emit(next)
	}
}

func (args *interpreterArgs) emit(in instruction) {
	args.code[args.length] = in
	args.length++
}

// groupOf returns a group of one number, in the type that a floating or complex type is computed in.
func groupOf(dtype tensor.DType, z complex128) group {
	switch dtype {
	case tensor.Complex128:
		return repeated(z)
	case tensor.Complex64:
		return repeated(complex64(z))
	case tensor.Float64:
		return repeated(real(z))
	}
	return repeated(float32(real(z)))
}

func repeated[T tensor.Element](x T) group {
	return group(raw.Bytes([]T{x, x, x, x}))
}
