package backendtest

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func referenceAdd(o op.Add, a, b op.Value) op.Value {
	if a.Layout == op.CSR && b.Layout == op.CSR {
		return referenceSparseAdd(o, a, b)
	}
	a, b = densify(a), densify(b)
	shape := make(tensor.Shape, max(len(a.Shape), len(b.Shape)))
	for axis := range shape {
		shape[axis] = 1
		for _, v := range []op.Value{a, b} {
			if own := axis - len(shape) + len(v.Shape); own >= 0 && v.Shape[own] != 1 {
				shape[axis] = v.Shape[own]
			}
		}
	}
	sum, b := stretch(a, shape), stretch(b, shape)
	sum.Data = append(zeros(sum.DType, shape...).Data[:0], sum.Data...)
	for i := range shape.Count() {
		accumulate(o, sum, i, b, i)
	}
	return sum
}

// accumulate adds or subtracts v's j-th element at sum's i-th. For the narrower
// floating types, float64 is so wide that rounding twice equals rounding once.
func accumulate(o op.Add, sum op.Value, i int, v op.Value, j int) {
	switch whole := isWhole(v.DType); {
	case whole && o.Subtract:
		setWhole(sum, i, wholeAt(sum, i)-wholeAt(v, j))
	case whole:
		setWhole(sum, i, wholeAt(sum, i)+wholeAt(v, j))
	case o.Subtract:
		set(sum, i, at(sum, i)-at(v, j))
	default:
		set(sum, i, at(sum, i)+at(v, j))
	}
}

var addFamilies = []family{
	{"Lengths", numericTypes, addLengths},
	{"Special", numericTypes, addSpecial},
	{"Broadcast", numericTypes, addBroadcast},
	{large, []tensor.DType{tensor.Uint8, tensor.Float32, tensor.Complex128}, addLarge},
}

var addAndSubtract = []op.Add{{}, {Subtract: true}}

func addLengths(s *suite) {
	for _, n := range slices.Concat([]int{0}, awkwardLengths) {
		s.check(op.Add{}, s.ordinary(n), s.ordinary(n))
		s.check(op.Add{Subtract: true}, s.ordinary(n), s.ordinary(n))
	}
}

func addSpecial(s *suite) {
	edges := s.edges()
	n := edges.Shape[0]
	column, row := reshape(edges, n, 1), reshape(edges, 1, n)
	for _, o := range addAndSubtract {
		s.check(o, column, row)
		s.check(o, row, column)
		s.check(o, stretch(column, tensor.Shape{n, n}), stretch(row, tensor.Shape{n, n}))
		s.check(o, s.noise(2001), s.noise(2001))
		p := s.problem()
		x := p.input(edges)
		s.solve(p.end(o, x, x))
	}
}

func addBroadcast(s *suite) {
	deepest := slices.Repeat(tensor.Shape{2, 1, 1, 2}, tensor.MaxRank/4)
	for _, shapes := range [][2]tensor.Shape{
		{{}, {}}, {{}, {37}}, {{5, 37}, {1}}, {{5, 37}, {37}}, {{5, 1}, {5, 37}}, {{35, 37}, {35, 37}}, {{70, 3}, {3}},
		{{35, 24}, {35, 24}}, {{0, 3}, {3}}, {{2, 0}, {2, 1}}, {{3, 4, 5}, {3, 4, 5}}, {{3, 1, 5}, {4, 1}}, {deepest, {2, 2, 2, 1}},
	} {
		for _, a := range layouts {
			for _, b := range layouts {
				s.check(pick(s, addAndSubtract...), inLayout(s.ordinary(shapes[0]...), a), inLayout(s.ordinary(shapes[1]...), b))
			}
		}
	}
	for range 20 {
		shape := s.anyShape(s.rand.IntN(6), 5)
		s.check(pick(s, addAndSubtract...), s.anyLayout(s.ordinary(s.narrowed(shape)...)), s.anyLayout(s.ordinary(s.narrowed(shape)...)))
	}
}

func addLarge(s *suite) {
	rows := 2400 / max(s.dtype.Size(), 4)
	a := s.noise(rows, 523)
	s.check(op.Add{}, a, s.noise(rows, 523))
	s.check(op.Add{Subtract: true}, s.ordinary(rows, 1), a)
	s.check(op.Add{Subtract: true}, inLayout(a, op.ColumnMajor), s.ordinary(523))
}
