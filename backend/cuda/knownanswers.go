//go:build cuda

package cuda

import (
	"context"
	"fmt"
	"math/cmplx"
	"slices"
	"time"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// question is an operation with a known first result.
type question struct {
	op        op.Op
	operands  []op.Value
	answer    op.Value
	tolerance float64 // relative, for a dense answer
}

// checkKnownAnswers runs every kernel, and each kind of product, on every type.
func (g *gpu) checkKnownAnswers() error {
	for dtype := tensor.Float16; dtype <= tensor.Complex128; dtype++ {
		for _, q := range questions(dtype) {
			if err := g.ask(q); err != nil {
				return fmt.Errorf("the known-answer check of %s on %v failed: %w", q.op.Name(), dtype, err)
			}
		}
	}
	return nil
}

func questions(dtype tensor.DType) []question {
	dense := func(rows int, values ...complex128) op.Value { return denseOf(dtype, rows, values) }
	sparse := func(offsets, columns []int64, values ...complex128) op.Value {
		spec := op.Spec{DType: dtype, Shape: tensor.Shape{2, 3}, Layout: op.CSR, Entries: len(columns)}
		return op.Value{Spec: spec, Data: slices.Concat(raw.Bytes(offsets), raw.Bytes(columns), dense(1, values...).Data)}
	}
	z, tolerance := complex128(1), 1e-6
	if dtype.IsComplex() {
		z += 2i
	} else if dtype.Size() == 2 {
		tolerance = 1e-2
	}
	x, s := dense(2, 1, 7*z, 3, 9, 5, -6), sparse([]int64{0, 1, 2}, []int64{1, 0}, 2*z, 4)
	exponents := []complex128{0, z, -2, 1, 3, -z, 2, -1, 0, 4}
	powers := func(alpha complex128) op.Value {
		values := slices.Clone(exponents)
		for i, v := range values {
			values[i] = alpha * cmplx.Exp(v)
		}
		return dense(2, values...)
	}
	byColumns := dense(2, 0, -z, z, 2, -2, -1, 1, 0, 3, 4)
	byColumns.Layout = op.ColumnMajor
	asked := []question{
		{op: op.Add{}, operands: []op.Value{x, x}, answer: dense(2, 2, 14*z, 6, 18, 10, -12)},
		{op: op.Add{}, operands: []op.Value{x, dense(1, 10, 20*z, 30)}, answer: dense(2, 11, 27*z, 33, 19, 5+20*z, 24)},
		{op: op.Add{Subtract: true}, operands: []op.Value{s, x}, answer: dense(2, -1, -5*z, -3, -5, -5, 6)},
		{
			op: op.Add{}, operands: []op.Value{s, sparse([]int64{0, 1, 2}, []int64{0, 2}, 8, 3*z)},
			answer: sparse([]int64{0, 2, 4}, []int64{0, 1, 0, 2}, 8, 2*z, 4, 3*z),
		},
		{op: op.Exp{Alpha: 2}, operands: []op.Value{byColumns}, answer: powers(2), tolerance: tolerance},
		{op: op.Exp{Alpha: -1}, operands: []op.Value{dense(2, exponents...)}, answer: powers(-1), tolerance: tolerance},
	}
	if dtype.IsComplex() {
		return asked
	}
	// A list this long is sorted, and not scanned.
	const long = 300
	ramp, ranks := make([]complex128, long), make([]complex128, long)
	for i := range long {
		ramp[i], ranks[i] = complex(float64(i/2), 0), complex(float64((long-1-i)^1), 0)
	}
	indices := func(values ...complex128) op.Value { return denseOf(tensor.Int64, 1, values) }
	asked = append(asked,
		question{
			op: op.AddMM{Alpha: 2, Beta: -1}, operands: []op.Value{x, dense(3, 1, 0, 0, 1, 2, 3), dense(1, 4, 8)},
			answer: dense(2, 10, 24, -10, -34),
		},
		question{op: op.IndexReduce{Kind: op.Max, Axes: []int{1}}, operands: []op.Value{x}, answer: indices(1, 0)},
		question{ // rows of whole packets
			op: op.IndexReduce{Kind: op.Max, Axes: []int{0}}, operands: []op.Value{dense(3, ramp[:3*16]...)},
			answer: indices(slices.Repeat([]complex128{2}, 16)...),
		},
		question{op: op.IndexReduce{Kind: op.Last, Where: op.Where{Condition: op.Greater, Value: 4.0}}, operands: []op.Value{x}, answer: indices(4)},
		question{op: op.IndexReduce{Kind: op.AbsMax, Top: 3}, operands: []op.Value{x}, answer: indices(3, 1, 5)},
		question{op: op.IndexReduce{Kind: op.Max, Top: long}, operands: []op.Value{dense(1, ramp...)}, answer: indices(ranks...)},
	)
	if dtype == tensor.Float32 { // large enough for tensor cores, where TF32 would lose the half
		const n = 128
		filled := func(v complex128) op.Value { return dense(n, slices.Repeat([]complex128{v}, n*n)...) }
		asked = append(asked, question{op: op.AddMM{Alpha: 1}, operands: []op.Value{filled(1024.5), filled(1)}, answer: filled(n * 1024.5)})
	}
	return asked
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
	p, err := op.Compile(chain)
	if err != nil {
		return nil, err
	}
	call.Program, call.Outputs = p, [][]byte{raw.Make(p.Slots[p.Outputs[0]].Bytes())}
	return call, nil
}

// ask puts a question alone, and then twice in one batch, unless the card declines it.
func (g *gpu) ask(q question) (err error) {
	calls := make([]*device.Call, 3)
	for i := range calls {
		if calls[i], err = newCall([]op.Op{q.op}, q.operands); err != nil || g.card.Check(calls[i].Program) != nil {
			return err
		}
	}
	g.Run(calls[:1], silence{})
	g.Run(calls[1:], silence{})
	for _, call := range calls {
		if call.Err != nil {
			return call.Err
		}
		if err := q.mark(call.Outputs[0]); err != nil {
			return err
		}
	}
	return nil
}

func (q question) mark(got []byte) error {
	if q.tolerance == 0 {
		if !slices.Equal(got, q.answer.Data) {
			return fmt.Errorf("the result's bytes are %.32x, and must be %.32x", got, q.answer.Data)
		}
		return nil
	}
	have, want := numbersOf(q.answer.DType, got), numbersOf(q.answer.DType, q.answer.Data)
	if !slices.EqualFunc(have, want, func(h, w complex128) bool { return cmplx.Abs(h-w) <= q.tolerance*cmplx.Abs(w) }) {
		return fmt.Errorf("the result is %v, and must be %v", have, want)
	}
	return nil
}

// denseOf returns a matrix of numbers that the type can hold.
func denseOf(dtype tensor.DType, rows int, values []complex128) op.Value {
	return op.Value{
		Spec: op.Spec{DType: dtype, Shape: tensor.Shape{rows, len(values) / rows}},
		Data: convert(raw.Bytes(values), tensor.Complex128, dtype),
	}
}

func numbersOf(dtype tensor.DType, data []byte) []complex128 {
	return raw.As[complex128](convert(data, dtype, tensor.Complex128))
}

// convert panics if a number does not fit, which only a mistake in a question can cause.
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

type silence struct{}

func (silence) Kernel(string, tensor.DType, time.Duration) {}
func (silence) Copied(int, int)                            {}
