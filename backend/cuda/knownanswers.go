//go:build cuda

package cuda

import (
	"context"
	"errors"
	"fmt"
	"math/cmplx"
	"slices"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// knownAnswer is an operation with a known first result.
type knownAnswer struct {
	op        op.Op
	operands  []op.Value
	answer    op.Value
	tolerance float64        // relative, for a dense answer
	fault     *op.IndexError // if not nil, the call must fail with it
}

func (k knownAnswer) call() (*device.Call, error) { return newCall([]op.Op{k.op}, k.operands) }

func knownAnswers(dtype tensor.DType) []knownAnswer {
	return slices.Concat(tableAnswers(dtype), castAnswers(dtype), softmaxAnswers(dtype), indexAnswers(dtype), sparseAnswers(dtype), selectionAnswers(dtype))
}

func exactly(answer op.Value, o op.Op, operands ...op.Value) knownAnswer {
	return knownAnswer{op: o, operands: operands, answer: answer}
}

// nearly allows for a few roundings to the answer's type.
func nearly(answer op.Value, o op.Op, operands ...op.Value) knownAnswer {
	k := exactly(answer, o, operands...)
	if k.tolerance = 1e-6; answer.DType.Size() == 2 && answer.DType.IsFloat() {
		k.tolerance = 1e-2
	}
	return k
}

// tableAnswers holds the examples of op's functions and reductions.
func tableAnswers(dtype tensor.DType) (all []knownAnswer) {
	if dtype.IsInteger() && dtype.Size() < 4 { // these are computed as int32 and uint32
		return nil
	}
	lengths := []int{5} // which ends within a group
	if dtype.IsFloat() {
		lengths = append(lengths, 8) // whole packets, for the flat kernels
	}
	for f := op.Func(1); f.Known(); f++ {
		row, o := op.Functions[f], f.Map()
		if !row.Types.Has(dtype) || f == op.Cast {
			continue
		}
		types := []tensor.DType{tensor.Bool, dtype, dtype, o.ResultType(dtype)}
		for _, columns := range lengths {
			values := make([]op.Value, len(row.Example))
			for i, x := range row.Example {
				values[i] = filled(types[len(types)-len(values)+i], 1, columns, complex(x, 0))
			}
			all = append(all, nearly(values[len(values)-1], o, values[:len(values)-1]...))
		}
	}
	for f := op.ReduceFunc(1); f.Known(); f++ {
		if row := op.Reducers[f]; row.Types.Has(dtype) {
			example, n := numbersOf(tensor.Float64, raw.Bytes(row.Example)), len(row.Example)-1
			all = append(all, nearly(denseOf(row.Result(dtype), 1, example[n]), op.Reduce{Func: f}, denseOf(dtype, 1, example[:n]...)))
		}
	}
	if dtype.IsComplex() { // the examples are real
		all = append(all, nearly(denseOf(dtype, 1, 2i*cmplx.Exp(1+2i)), op.Map{Func: op.Exp, Alpha: 2i}, denseOf(dtype, 1, 1+2i)))
	}
	return all
}

// hasOwnKernels reports whether kernels other than the interpreter need checking
// on a type. The integers and bool share theirs.
func hasOwnKernels(dtype tensor.DType) bool { return op.Inexact.Has(dtype) || dtype == tensor.Int16 }

// sparseOf returns a 2×3 matrix.
func sparseOf(dtype tensor.DType, offsets, columns []int64, values ...complex128) op.Value {
	spec := op.Spec{DType: dtype, Shape: tensor.Shape{2, 3}, Layout: op.CSR, Entries: len(columns)}
	return op.Value{Spec: spec, Data: slices.Concat(raw.Bytes(offsets), raw.Bytes(columns), denseOf(dtype, 1, values...).Data)}
}

func sparseAnswers(dtype tensor.DType) []knownAnswer {
	if !hasOwnKernels(dtype) {
		return nil
	}
	z := complex(1, 0)
	if dtype.IsComplex() {
		z += 2i
	}
	x, s := denseOf(dtype, 2, 1, 7*z, 3, 9, 5, -6), sparseOf(dtype, []int64{0, 1, 2}, []int64{1, 0}, 2*z, 4)
	sum := sparseOf(dtype, []int64{0, 2, 4}, []int64{0, 1, 0, 2}, 8, 2*z, 4, 3*z)
	return []knownAnswer{
		exactly(denseOf(dtype, 2, -1, -5*z, -3, -5, -5, 6), op.Subtract.Map(), s, x),
		exactly(sum, op.Add.Map(), s, sparseOf(dtype, []int64{0, 1, 2}, []int64{0, 2}, 8, 3*z)),
	}
}

func selectionAnswers(dtype tensor.DType) []knownAnswer {
	if !hasOwnKernels(dtype) || dtype.IsComplex() {
		return nil
	}
	const long = 300 // a list this long is sorted, and not scanned
	ramp, ranks := make([]complex128, long), make([]complex128, long)
	for i := range long {
		ramp[i], ranks[i] = complex(float64(i/2), 0), complex(float64((long-1-i)^1), 0)
	}
	x := denseOf(dtype, 2, 1, 7, 3, 9, 5, -6)
	indices := func(values ...complex128) op.Value { return denseOf(tensor.Int64, 1, values...) }
	return []knownAnswer{
		exactly(indices(1, 0), op.IndexReduce{Kind: op.Max, Axes: []int{1}}, x),
		exactly(filled(tensor.Int64, 1, 16, 2), op.IndexReduce{Kind: op.Max, Axes: []int{0}}, denseOf(dtype, 3, ramp[:3*16]...)), // whole packets
		exactly(indices(4), op.IndexReduce{Kind: op.Last, Where: op.Where{Condition: op.Greater, Value: 4.0}}, x),
		exactly(indices(3, 1, 5), op.IndexReduce{Kind: op.AbsMax, Top: 3}, x),
		exactly(indices(ranks...), op.IndexReduce{Kind: op.Max, Top: long}, denseOf(dtype, 1, ramp...)),
	}
}

// newCall makes a call of steps that each read the one before. The first reads the operands.
func newCall(steps []op.Op, operands []op.Value) (*device.Call, error) {
	var chain op.Chain
	call := &device.Call{Context: context.Background()}
	for i, operand := range operands {
		chain.Inputs, call.Inputs = append(chain.Inputs, operand.Spec), append(call.Inputs, device.Input{Data: operand.Data})
		chain.Results = append(chain.Results, op.Ref{Index: i})
	}
	for i, o := range steps {
		chain.Links = append(chain.Links, op.Link{Op: o, Operands: chain.Results})
		chain.Results = []op.Ref{{Source: op.FromStep, Index: i}}
	}
	p, err := compile.Compile(chain)
	if err != nil {
		return nil, err
	}
	call.Program, call.Outputs = p, [][]byte{raw.Make(p.Slots[p.Outputs[0]].Bytes())}
	return call, nil
}

// verify says how a finished call differs from the answer, if it does.
func (k knownAnswer) verify(call *device.Call) error {
	fault, _ := errors.AsType[*op.IndexError](call.Err)
	switch {
	case k.fault != nil && fault != nil && *fault == *k.fault:
		return nil
	case call.Err != nil:
		return call.Err
	case k.fault != nil:
		return fmt.Errorf("the call succeeded, though %w", k.fault)
	}
	return k.compare(call.Outputs[0])
}

func (k knownAnswer) compare(got []byte) error {
	if k.tolerance == 0 {
		if !slices.Equal(got, k.answer.Data) {
			return fmt.Errorf("the result's bytes are %.32x, and must be %.32x", got, k.answer.Data)
		}
		return nil
	}
	have, want := numbersOf(k.answer.DType, got), numbersOf(k.answer.DType, k.answer.Data)
	if !slices.EqualFunc(have, want, func(h, w complex128) bool { return cmplx.Abs(h-w) <= k.tolerance*cmplx.Abs(w) }) {
		return fmt.Errorf("the result is %v, and must be %v", have, want)
	}
	return nil
}

// denseOf returns a matrix of numbers that the type can hold.
func denseOf(dtype tensor.DType, rows int, values ...complex128) op.Value {
	return op.Value{
		Spec: op.Spec{DType: dtype, Shape: tensor.Shape{rows, len(values) / rows}},
		Data: convert(raw.Bytes(values), tensor.Complex128, dtype),
	}
}

func filled(dtype tensor.DType, rows, columns int, z complex128) op.Value {
	return denseOf(dtype, rows, slices.Repeat([]complex128{z}, rows*columns)...)
}

func numbersOf(dtype tensor.DType, data []byte) []complex128 {
	return raw.As[complex128](convert(data, dtype, tensor.Complex128))
}

// convert panics if a number does not fit, which only a mistake in a known answer can cause.
func convert(data []byte, from, to tensor.DType) []byte {
	d, err := tensor.FromBytes(from, data, len(data)/from.Size())
	if err == nil {
		d, err = tensor.Convert(d, to)
	}
	if err != nil {
		panic(err)
	}
	return d.Bytes()
}
