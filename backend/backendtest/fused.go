package backendtest

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

var fusedFamilies = []family{
	{"Exact", floatTypes, fusedExact},
	{"NaN", floatTypes, fusedNaN},
	{"Vectors", floatTypes, fusedVectors},
	{"Rounded", halfFloats, fusedRounded},
	{"Inexact", floatTypes, fusedInexact},
	{"Among", floatTypes, fusedAmong},
	{"Segments", floatTypes, fusedSegments},
	{"Segments" + large, float32Only, fusedSegmentsLarge},
	{"Screened" + large, floatSizes, fusedScreened},
	{"Blocks", floatSizes, fusedBlocks},
	{large, float32Only, fusedLarge},
}

// fused is the problem of a product that only a reduction reads.
func (s *suite) fused(product op.AddMM, reduce op.IndexReduce, operands ...op.Value) *problem {
	p := s.problem()
	var nodes []node
	for _, v := range operands {
		nodes = append(nodes, p.input(s.anyLayout(v)))
	}
	return p.end(reduce, p.step(product, nodes...))
}

// exactScales keeps a product of small whole numbers exact.
func (s *suite) exactScales() op.AddMM {
	return op.AddMM{Alpha: pick(s, 1, 1, -2, 0.5), Beta: pick(s, 1.0, 1, 0, -1)}
}

// checkFused reduces an m×n product along an axis, with any kind and any C. The
// operands come from draw, and top is cut to the slices' length.
func (s *suite) checkFused(size [3]int, axis, top int, draw func(shape ...int) op.Value) {
	m, k, n := size[0], size[1], size[2]
	shape := tensor.Shape{m, n}
	operands := []op.Value{draw(m, k), draw(k, n)}
	if !s.oneIn(3) {
		operands = append(operands, draw(s.narrowed(shape)...))
	}
	s.solve(s.fused(s.exactScales(), s.extreme(pick(s, extremes...), min(top, shape[axis]), axis), operands...))
}

func (s *suite) tying(shape ...int) op.Value { return s.small(2, shape...) }

var fusedSizes = [][3]int{{1, 1, 1}, {1, 4, 70}, {70, 4, 1}, {3, 2, 130}, {17, 9, 17}, {67, 5, 41}}

func fusedExact(s *suite) {
	for _, size := range fusedSizes {
		for axis := range 2 {
			for _, top := range []int{0, 0, 0, 1, 5, 200} {
				s.checkFused(size, axis, top, s.tying)
			}
			for _, kind := range extremes {
				// Every element is negative, so the zeros that pad a tile would win.
				m, k, n := size[0], size[1], size[2]
				s.solve(s.fused(plainProduct, s.extreme(kind, 0, axis), s.among(s.vector(1, 2), m, k), s.among(s.vector(-1, -2), k, n)))
			}
		}
	}
}

func fusedNaN(s *suite) {
	for _, size := range fusedSizes {
		spiked := func(shape ...int) op.Value {
			return s.sprinkle(s.tying(shape...), 6*size[1], s.vector(nan, inf, -inf))
		}
		for axis := range 2 {
			for _, top := range []int{0, 0, 0, 4, 4, 200} {
				s.checkFused(size, axis, top, spiked)
			}
			m, k, n := size[0], size[1], size[2]
			s.solve(s.fused(op.AddMM{Alpha: 1}, s.extreme(op.Max, 0, axis), s.tying(m, k), s.tying(k, n), s.filled(nan, m, n)))
			s.solve(s.fused(op.AddMM{Beta: 1}, s.extreme(op.Min, 0, axis), s.filled(nan, m, k), s.tying(k, n), s.tying(m, n)))
			for _, x := range []float64{nan, inf, -inf} {
				s.solve(s.fused(plainProduct, s.extreme(pick(s, extremes...), 0, axis), s.tying(m, k), s.tying(k, n), s.filled(x)))
			}
		}
	}
}

func fusedVectors(s *suite) {
	for _, kind := range extremes {
		for _, top := range []int{0, 3} {
			s.solve(s.fused(s.exactScales(), s.extreme(kind, top), s.tying(6), s.tying(6, 75), s.tying(75)))
			s.solve(s.fused(s.exactScales(), s.extreme(kind, top, 0), s.tying(75, 6), s.tying(6), s.tying(75)))
			s.solve(s.fused(s.exactScales(), s.extreme(kind, top), s.tying(9, 6), s.tying(6, 11)))
			for axis := range 2 {
				p := s.problem()
				product := p.step(s.exactScales(), p.input(s.tying(9, 6)), p.input(s.tying(21, 6)).transposed(), p.input(s.tying(21)))
				s.solve(p.end(s.extreme(kind, top, axis), product.transposed()))
			}
		}
		s.solve(s.fused(plainProduct, s.extreme(kind, 0), s.tying(6), s.tying(6)))
	}
}

// fusedRounded has sums that differ in float32 and tie, or overflow, in 16 bits.
func fusedRounded(s *suite) {
	for _, kind := range extremes {
		for _, top := range []int{0, 6} {
			for axis := range 2 {
				reduce := s.extreme(kind, top, axis)
				s.solve(s.fused(plainProduct, reduce, s.tying(35, 3), s.tying(3, 45), s.filled(8192)))
				s.solve(s.fused(op.AddMM{Alpha: 0x1p14}, reduce, s.tying(35, 7), s.tying(7, 45)))
			}
		}
	}
}

func fusedAmong(s *suite) {
	for _, size := range [][3]int{{1, 4, 70}, {70, 4, 1}, {17, 9, 17}, {67, 5, 41}, {3, 2, 2100}} {
		m, k, n := size[0], size[1], size[2]
		for axis, length := range []int{m, n} {
			for _, top := range []int{0, min(5, length)} {
				p := s.problem()
				a, b := s.sprinkle(s.tying(m, k), 9*k, s.vector(nan, inf)), s.sprinkle(s.tying(k, n), 9*k, s.vector(nan, -inf))
				product := p.step(s.exactScales(), p.input(s.anyLayout(a)), p.input(s.anyLayout(b)), p.input(s.tying(n)))
				mask := s.mask(pick(s, 2, 20), pick(s, tensor.Shape{m, n}, tensor.Shape{n}, tensor.Shape{m, 1})...)
				s.solve(p.end(among(s.extreme(pick(s, extremes...), top, axis)), product, p.input(s.anyLayout(mask))))
			}
		}
	}
}

func fusedInexact(s *suite) {
	for _, size := range [][3]int{{1, 64, 500}, {23, 300, 90}} {
		for _, kind := range extremes {
			m, k, n := size[0], size[1], size[2]
			product, operands := s.anyScales(), []op.Value{s.ordinary(m, k), s.ordinary(k, n), s.ordinary(n)}
			reduce := op.IndexReduce{Kind: kind, Axes: []int{1}, Top: pick(s, 1, 10), Values: true}
			t := s.start(s.fused(product, reduce, operands...))
			if t == nil {
				continue
			}
			s.send(t)
			err := t.checkCall()
			if err == nil {
				_, allowed := productBounds(product, operands)
				err = checkNearBest(kind, allowed, t.results()[0], t.results()[1])
			}
			if err != nil {
				s.failf("%w%v", err, t.problem)
			}
		}
	}
}

// checkNearBest checks each row's top K of a product known only within its
// bound: no element may be surely better than one that was placed before it.
func checkNearBest(kind op.Kind, allowed []interval, indices, values op.Value) error {
	rows, top := indices.Shape[0], indices.Shape[1]
	n := len(allowed) / rows
	for row := range rows {
		var placed []uint64
		for i := row * top; i < (row+1)*top; i++ {
			index, value := wholeAt(indices, i), real(at(values, i))
			if index >= uint64(n) || slices.Contains(placed, index) || !allowed[row*n+int(index)].holds(value) {
				return fmt.Errorf("row %d: index %d with value %v is out of range, repeated or not the product's", row, int64(index), value)
			}
			placed = append(placed, index)
			for other, r := range allowed[row*n:][:n] {
				worst := min(score(kind, r.low), score(kind, r.high), score(kind, min(max(0, r.low), r.high)))
				if worst > score(kind, value) && !slices.Contains(placed, uint64(other)) {
					return fmt.Errorf("row %d: index %d with value %v was placed before index %d, which is in %v", row, index, value, other, r)
				}
			}
		}
	}
	return nil
}

// rareWinners ties a few elements, far apart, for each extreme.
func (s *suite) rareWinners(shape ...int) op.Value {
	return s.sprinkle(s.among(s.vector(1, 2), shape...), 900, s.vector(-9, 9))
}

func fusedBlocks(s *suite) {
	for _, size := range [][3]int{{7, 3, 4500}, {4500, 3, 7}, {19, 600, 35}, {1, 5, 9000}} {
		for axis := range 2 {
			s.checkFused(size, axis, 0, s.rareWinners)
			s.checkFused(size, axis, 10, s.rareWinners)
		}
	}
}

func fusedLarge(s *suite) {
	s.checkFused([3]int{701, 12, 603}, s.rand.IntN(2), 0, s.tying)
	s.checkFused([3]int{1, 8, 70001}, 1, 10, s.rareWinners)
	s.checkFused([3]int{30011, 16, 9}, 0, 300, s.rareWinners)
}
