package backendtest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// csr builds a sparse matrix from its row offsets, columns and stored elements.
func csr(shape tensor.Shape, offsets, columns []int64, elements op.Value) op.Value {
	spec := op.Spec{DType: elements.DType, Shape: shape, Layout: op.CSR, Entries: len(columns)}
	data := raw.Make(spec.Bytes())[:0]
	data = append(append(append(data, raw.Bytes(offsets)...), raw.Bytes(columns)...), elements.Data[:len(columns)*spec.DType.Size()]...)
	return op.Value{Spec: spec, Data: data}
}

// entries returns a sparse matrix's arrays, cut to what is in use.
func entries(v op.Value) (offsets, columns []int64, elements op.Value) {
	offsets, columns, data := v.Sparse()
	used := int(offsets[v.Shape[0]])
	return offsets, columns[:used], op.Value{Spec: op.Spec{DType: v.DType, Shape: tensor.Shape{used}}, Data: data[:used*v.DType.Size()]}
}

// withoutRepeats stores each position of a sparse matrix once, with the columns in order.
// Repeats are added in stored order.
func withoutRepeats(v op.Value) op.Value {
	offsets, columns, elements := entries(v)
	order, sums := positions([]int{len(columns)}, []int{1}), zeros(v.DType, len(columns))
	starts, kept := []int64{0}, []int64{}
	for r := range v.Shape[0] {
		row := order[offsets[r]:offsets[r+1]]
		slices.SortFunc(row, func(i, j int) int { return cmp.Or(cmp.Compare(columns[i], columns[j]), i-j) })
		for place, i := range row {
			if place > 0 && columns[i] == kept[len(kept)-1] {
				accumulate(op.Add, sums, len(kept)-1, elements, i)
				continue
			}
			copy(elementBytes(sums, len(kept)), elementBytes(elements, i))
			kept = append(kept, columns[i])
		}
		starts = append(starts, int64(len(kept)))
	}
	return csr(v.Shape, starts, kept, sums)
}

// transposeSparse keeps entries at the same position in their order.
func transposeSparse(v op.Value) op.Value {
	offsets, columns, elements := entries(v)
	starts, rows, at := make([]int64, v.Shape[1]+1), make([]int64, len(columns)), make([]int, len(columns))
	for _, column := range columns {
		starts[column+1]++
	}
	for column := range v.Shape[1] {
		starts[column+1] += starts[column]
	}
	next := slices.Clone(starts)
	for r := range v.Shape[0] {
		for i := offsets[r]; i < offsets[r+1]; i++ {
			rows[next[columns[i]]], at[next[columns[i]]] = int64(r), int(i)
			next[columns[i]]++
		}
	}
	return csr(reversed(v.Shape), starts, rows, lookUp(elements, elements.Shape, at))
}

// densify puts +0 in place of a sparse matrix's absent entries.
func densify(v op.Value) op.Value {
	if v.Layout != op.CSR {
		return v
	}
	dense := zeros(v.DType, v.Shape...)
	offsets, columns, elements := entries(withoutRepeats(v))
	for r := range v.Shape[0] {
		for i := offsets[r]; i < offsets[r+1]; i++ {
			copy(elementBytes(dense, r*v.Shape[1]+int(columns[i])), elementBytes(elements, int(i)))
		}
	}
	return dense
}

// referenceSparseAdd adds or subtracts operands of which one or both are sparse.
func referenceSparseAdd(m op.Map, a, b op.Value) op.Value {
	if a.Layout != b.Layout {
		return referenceMap(m, []op.Value{densify(a), densify(b)}).Value
	}
	a, b = withoutRepeats(a), withoutRepeats(b)
	offsets, columns, elements := []int64{0}, []int64{}, zeros(a.DType, a.Entries+b.Entries)
	zero := zeros(a.DType)
	// row returns a row's columns, and a function that finds its element in a column, or +0.
	row := func(v op.Value, r int) ([]int64, func(column int64) (op.Value, int)) {
		offsets, columns, elements := entries(v)
		columns = columns[offsets[r]:offsets[r+1]]
		return columns, func(column int64) (op.Value, int) {
			if i, stored := slices.BinarySearch(columns, column); stored {
				return elements, int(offsets[r]) + i
			}
			return zero, 0
		}
	}
	for r := range a.Shape[0] {
		aColumns, inA := row(a, r)
		bColumns, inB := row(b, r)
		either := slices.Concat(aColumns, bColumns)
		slices.Sort(either)
		for _, column := range slices.Compact(either) {
			next := len(columns)
			copy(elementBytes(elements, next), elementBytes(inA(column)))
			other, i := inB(column)
			if accumulate(m.Func, elements, next, other, i); !isZero(elements, next) {
				columns = append(columns, column)
			}
		}
		offsets = append(offsets, int64(len(columns)))
	}
	return csr(a.Shape, offsets, columns, elements)
}

// accumulate adds or subtracts v's j-th element at sum's i-th.
func accumulate(f op.Func, sum op.Value, i int, v op.Value, j int) {
	if isWhole(v.DType) {
		setWhole(sum, i, formulas[f].unsigned(wholeAt(sum, i), wholeAt(v, j)))
	} else {
		set(sum, i, formulas[f].complex(at(sum, i), at(v, j)))
	}
}

func compareSparse(got, want op.Value, anyZero bool) error {
	wantOffsets, wantColumns, wantElements := entries(want)
	offsets, columns, _ := got.Sparse()
	for r, offset := range wantOffsets {
		if offsets[r] != offset {
			return fmt.Errorf("row offset %d is %d, want %d", r, offsets[r], offset)
		}
	}
	for i, column := range wantColumns {
		if columns[i] != column {
			return fmt.Errorf("entry %d has column %d, want %d", i, columns[i], column)
		}
	}
	_, _, elements := entries(got)
	return expected{Value: wantElements}.compare(elements, anyZero)
}

// scattered draws a matrix whose row r has length(r) entries in any order,
// repeats included, with elements from draw.
func (s *suite) scattered(rows, cols int, length func(r int) int, draw func(shape ...int) op.Value) op.Value {
	offsets, columns := []int64{0}, []int64{}
	for r := range rows {
		for range length(r) {
			columns = append(columns, s.rand.Int64N(int64(cols)))
		}
		offsets = append(offsets, int64(len(columns)))
	}
	return csr(tensor.Shape{rows, cols}, offsets, columns, draw(len(columns)))
}

// sparse draws a matrix with up to longest small entries in a row, many of which cancel.
func (s *suite) sparse(rows, cols, longest int) op.Value {
	return s.scattered(rows, cols, s.upTo(longest), s.cancelling)
}

func (s *suite) upTo(longest int) func(int) int {
	return func(int) int { return s.rand.IntN(longest + 1) }
}

func (s *suite) cancelling(shape ...int) op.Value { return s.small(1, shape...) }

func (s *suite) special(shape ...int) op.Value { return s.among(s.edges(), shape...) }

var addAndSubtract = []op.Map{op.Add.Map(), op.Subtract.Map()}

var sparseFamilies = []family{
	{"Merge", numericTypes, sparseMerge},
	{"Empty", numericTypes, sparseEmpty},
	{"Special", numericTypes, sparseSpecial},
	{"Mixed", numericTypes, sparseMixed},
	{large, []tensor.DType{tensor.Float64}, sparseLarge},
}

func sparseMerge(s *suite) {
	for _, o := range addAndSubtract {
		for _, size := range [][3]int{{1, 1, 3}, {1, 90, 200}, {70, 1, 2}, {9, 7, 6}, {270, 40, 4}, {5, 1 << 40, 9}} {
			rows, cols, longest := size[0], size[1], size[2]
			s.check(o, s.sparse(rows, cols, longest), s.sparse(rows, cols, longest))
		}
		s.check(o, s.scattered(20, 9, s.upTo(30), s.ordinary), s.scattered(20, 9, s.upTo(30), s.ordinary))
		a := s.sparse(12, 30, 9)
		s.check(o, a, a)

		// A step's sparse result has more room than entries.
		p := s.problem()
		x, y := p.input(a), p.input(s.sparse(12, 30, 9))
		sum := p.step(o, x, y)
		p.end(op.Subtract.Map(), p.step(op.Add.Map(), sum, sum), x)
		s.solve(p.end(o, p.input(s.ordinary(30)), sum))
	}
}

func sparseEmpty(s *suite) {
	for _, o := range addAndSubtract {
		for _, shape := range []tensor.Shape{{0, 0}, {0, 4}, {4, 0}, {4, 5}} {
			empty := s.sparse(shape[0], shape[1], 0)
			s.check(o, empty, empty)
			s.check(o, empty, s.ordinary(shape...))
		}
		s.check(o, s.sparse(6, 5, 0), s.sparse(6, 5, 4))
		s.check(o, s.sparse(6, 5, 4), s.sparse(6, 5, 0))
	}
}

func sparseSpecial(s *suite) {
	for _, o := range addAndSubtract {
		s.check(o, s.scattered(120, 6, s.upTo(5), s.special), s.scattered(120, 6, s.upTo(5), s.special))
		s.check(o, s.scattered(60, 6, s.upTo(5), s.special), s.special(60, 6))
		s.check(o, s.special(60, 6), s.scattered(60, 6, s.upTo(5), s.special))
	}
}

func sparseMixed(s *suite) {
	const rows, cols = 13, 37
	for _, o := range addAndSubtract {
		for _, shape := range []tensor.Shape{{}, {cols}, {rows, 1}, {rows, cols}} {
			for _, layout := range layouts {
				s.check(o, s.sparse(rows, cols, 9), inLayout(s.ordinary(shape...), layout))
				s.check(o, inLayout(s.ordinary(shape...), layout), s.sparse(rows, cols, 9))
			}
		}
	}
}

func sparseLarge(s *suite) {
	s.check(op.Add.Map(), s.sparse(20011, 50, 8), s.sparse(20011, 50, 8))
	oneLongRow := func(r int) int {
		if r == 7 {
			return 20000
		}
		return r % 2
	}
	s.check(op.Subtract.Map(), s.scattered(40, 30000, oneLongRow, s.cancelling), s.scattered(40, 30000, oneLongRow, s.cancelling))
	s.check(op.Subtract.Map(), s.noise(601, 401), s.sparse(601, 401, 30))
}
