package backendtest

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// RunLarge checks tensors of more than 2 GiB and more than 2^31 elements, out
// to their far ends. It needs about 9 GiB of memory, and as much on a device
// that has its own.
func RunLarge(t *testing.T, d backend.Device) {
	narrow := []tensor.DType{tensor.Uint8, tensor.Float16, tensor.Float32}
	for _, f := range []family{
		{"IndexReduce", narrow, largeIndexReduce},
		{"Elementwise", narrow, largeElementwise},
		{"AddMM", narrow[1:], largeAddMM},
		{"Sparse", float32Only, largeSparse},
		{"Arrays", narrow[1:2], largeArrays},
	} {
		t.Run(f.name, func(t *testing.T) { runFamily(t, d, f) })
	}
}

// A tall matrix repeats one row until the last, which differs, so the reference
// needs only those two. The width is odd so that an offset cut to 31 or 32 bits
// lands in the wrong column.
const (
	tallWidth = 4099
	tallRows  = 1<<31/tallWidth + 2
)

// tall returns the tall matrix that a matrix of two rows stands for.
func tall(two op.Value, rows int) *operand {
	spec := op.Spec{DType: two.DType, Shape: tensor.Shape{rows, two.Shape[1]}}
	o := inPlace(spec)
	data, rowSize := o.memory.data, len(two.Data)/2
	for n := copy(data, two.Data[:rowSize]); n < len(data); {
		n += copy(data[n:], data[:n])
	}
	copy(data[len(data)-rowSize:], two.Data[rowSize:])
	return o
}

// inPlace returns an operand to be filled in. It has no second copy, so a
// change to it shows only in the results of later calls.
func inPlace(spec op.Spec) *operand {
	runtime.GC()
	memory := newGuarded(spec.Bytes())
	return &operand{written: op.Value{Spec: spec}, prepared: memory.data, memory: memory}
}

// solveEnlarged runs a small problem with a large operand in place of its first,
// and hands each result to check with what the small problem would give.
func (s *suite) solveEnlarged(small *problem, first *operand, check func(got op.Value, want expected) error) {
	runtime.GC()
	enlarged := *small
	enlarged.operands = slices.Concat([]*operand{first}, small.operands[1:])
	enlarged.chain.Inputs = slices.Concat([]op.Spec{first.written.Spec}, small.chain.Inputs[1:])
	t := s.start(&enlarged)
	if t == nil {
		return
	}
	s.send(t)
	err := t.checkCall()
	for i, got := range t.results() {
		if err == nil {
			err = check(got, small.results[i].want())
		}
	}
	if err != nil {
		s.failf("%w%v", err, &enlarged)
	}
}

// rowByRow checks a result that has a row for each of a tall matrix's.
func rowByRow(got op.Value, want expected) error {
	rows, rowSize := got.Shape[0], len(want.Data)/2
	two := zeros(got.DType, want.Shape...)
	copy(two.Data[rowSize:], got.Data[(rows-1)*rowSize:])
	for r := range rows - 1 {
		if row := got.Data[r*rowSize:][:rowSize]; r == 0 || !bytes.Equal(row, two.Data[:rowSize]) {
			copy(two.Data, row)
			if err := want.compare(two, true); err != nil {
				return fmt.Errorf("taking row %d and the last together, %w", r, err)
			}
		}
	}
	return nil
}

// movedBy checks indices that are the small problem's, moved on by shift if they
// are at least from.
func movedBy(from, shift int) func(op.Value, expected) error {
	return func(got op.Value, want expected) error {
		if want.DType == tensor.Int64 {
			for i, index := range raw.As[int64](want.Data) {
				if index >= int64(from) {
					setWhole(want.Value, i, uint64(index)+uint64(shift))
				}
			}
		}
		return want.compare(got, false)
	}
}

func largeIndexReduce(s *suite) {
	two := s.among(s.vector(3, 4, 5), 2, tallWidth)
	for i, x := range []complex128{9, 1, 8, 9} {
		set(two, 2*tallWidth-1-i*1000, x)
	}
	x := tall(two, tallRows)
	whole := movedBy(tallWidth, (tallRows-2)*tallWidth)
	for _, o := range []op.IndexReduce{
		{Kind: op.Max, Values: true},
		{Kind: op.AbsMin},
		{Kind: op.Max, Top: 3, Values: true},
		{Kind: op.First, Where: op.Where{Condition: op.Greater, Value: int64(5)}},
		{Kind: op.Last, Where: op.Where{Condition: op.Equal, Value: int64(8)}},
	} {
		s.solveEnlarged(s.single(o, two), x, whole)
	}
	s.solveEnlarged(s.single(op.IndexReduce{Kind: op.Min, Axes: []int{0}, Values: true}, two), x, movedBy(1, tallRows-2))
	s.solveEnlarged(s.single(op.IndexReduce{Kind: op.Max, Axes: []int{1}, Values: true}, two), x, rowByRow)
}

func largeElementwise(s *suite) {
	// An input and a result of float32 fit only at half the height, which still passes 2^32 bytes.
	two, rows := s.ordinary(2, tallWidth), tallRows
	if s.dtype == tensor.Float32 {
		rows = tallRows/2 + 1
	}
	x := tall(two, rows)
	p := s.problem()
	both := p.input(two)
	s.solveEnlarged(p.end(op.Add.Map(), both, both), x, rowByRow)
	s.solveEnlarged(s.single(op.Subtract.Map(), two, s.ordinary(tallWidth)), x, rowByRow)
	if s.dtype.IsFloat() {
		s.solveEnlarged(s.single(plainExp, two), x, rowByRow)
	}
}

func largeAddMM(s *suite) {
	wide := s.tying(2, tallWidth)
	s.solveEnlarged(s.single(plainProduct, wide, s.tying(tallWidth, 2)), tall(wide, tallRows), rowByRow)

	// Here it is the product that is large, first as a result and then never held.
	narrow, b, c := s.small(9, 2, 3), s.small(9, 3, tallWidth), s.small(9, tallWidth)
	a := tall(narrow, tallRows)
	s.solveEnlarged(s.single(plainProduct, narrow, b, c), a, rowByRow)
	p := s.problem()
	product := p.step(plainProduct, p.input(narrow), p.input(b), p.input(c))
	s.solveEnlarged(p.end(op.IndexReduce{Kind: op.Max, Axes: []int{1}, Values: true}, product), a, rowByRow)
}

// largeArrays reaches the far end of a tall matrix with each kind of array operation.
func largeArrays(s *suite) {
	two := s.tying(2, tallWidth)
	x := tall(two, tallRows)
	s.solveEnlarged(s.single(along(op.Sum, 1), two), x, rowByRow)
	s.solveEnlarged(s.single(softmaxAlong(1), two), x, rowByRow)
	s.solveEnlarged(s.single(op.Take{Axis: 1}, two, s.indices(tallWidth, 3)), x, rowByRow)
	s.solveEnlarged(s.single(op.IndexAdd{Axis: 1}, two, s.indices(tallWidth, 3), s.tying(3)), x, rowByRow)
	s.solveEnlarged(s.single(along(op.MaxValue, 0), two), x, movedBy(0, 0))
	s.solveEnlarged(s.single(op.Slice{Start: -1, Stop: -3, Step: -1}, two), x, movedBy(0, 0))
	p := s.problem()
	both := p.input(two)
	s.solveEnlarged(p.end(op.Concat{Axis: 1}, both, p.step(op.Slice{Axis: 1, Stop: 2, Step: 1}, both)), x, rowByRow)
	p = s.problem()
	s.solveEnlarged(p.end(along(op.MaxValue, 1), p.step(softmaxAlong(1), p.input(two))), x, rowByRow) // in blocks
}

// largeSparse has 2 GiB of row offsets, and entries only in its last row, at columns past 2^32.
func largeSparse(s *suite) {
	const rows, cols = 1<<28 + 1, 1 << 40
	last := csr(tensor.Shape{1, cols}, []int64{0, 3}, []int64{5, 1 << 32, cols - 1}, s.vector(1, 0, 3))
	spec := last.Spec
	spec.Shape = tensor.Shape{rows, cols}
	a, emptyRows := inPlace(spec), 8*(rows-1)
	clear(a.memory.data)
	copy(a.memory.data[emptyRows:], last.Data)

	p := s.problem()
	both := p.input(last)
	s.solveEnlarged(p.end(op.Add.Map(), both, both), a, func(got op.Value, want expected) error {
		if !bytes.Equal(got.Data[:emptyRows], a.memory.data[:emptyRows]) {
			return fmt.Errorf("the first %d rows are not all empty", rows-1)
		}
		got.Shape, got.Data = last.Shape, got.Data[emptyRows:]
		return want.compare(got, false)
	})
}
