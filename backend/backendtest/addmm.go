package backendtest

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

var addMMFamilies = []family{
	{"Shapes", inexactTypes, addMMShapes},
	{"Vectors", inexactTypes, addMMVectors},
	{"BroadcastC", inexactTypes, addMMBroadcastC},
	{"Empty", inexactTypes, addMMEmpty},
	{"UnreadNaN", inexactTypes, addMMUnreadNaN},
	{"Special", floatTypes, addMMSpecial},
	{"RoundedOnce", halfFloats, addMMRoundedOnce},
	{"TF32", float32Only, addMMTF32},
	{"Blocks", floatSizes, addMMBlocks},
	{"Complex", complexTypes, addMMComplex},
	{"Batched", inexactTypes, addMMBatched},
	{"Sparse", inexactTypes, addMMSparse},
	{"Batched" + large, float32Only, addMMBatchedLarge},
	{"Sparse" + large, float32Only, addMMSparseLarge},
	{large, wideFloats, addMMLarge},
}

var plainProduct = op.AddMM{Alpha: 1, Beta: 1}

func (s *suite) anyScales() op.AddMM {
	return op.AddMM{Alpha: pick(s, 1, 1, -2, 0.3), Beta: pick(s, 1, 1, 0, -0.7)}
}

// checkProduct checks one product of ordinary numbers, with any scales and any C.
func (s *suite) checkProduct(m, k, n int, a, b op.Layout) {
	operands := []op.Value{inLayout(s.ordinary(m, k), a), inLayout(s.ordinary(k, n), b)}
	if !s.oneIn(3) {
		operands = append(operands, s.anyLayout(s.ordinary(s.narrowed(tensor.Shape{m, n})...)))
	}
	s.check(s.anyScales(), operands...)
}

// checkProducts checks each m, k, n with A and B in all four pairs of layouts.
func (s *suite) checkProducts(sizes ...[3]int) {
	for _, size := range sizes {
		for _, a := range layouts {
			for _, b := range layouts {
				s.checkProduct(size[0], size[1], size[2], a, b)
			}
		}
	}
}

func addMMShapes(s *suite) {
	s.checkProducts([][3]int{
		{1, 1, 1}, {2, 3, 4}, {1, 37, 1}, {1, 19, 45}, {45, 19, 1}, {13, 1, 21},
		{6, 8, 16}, {16, 16, 16}, {7, 9, 17}, {2, 67, 35}, {35, 67, 3}, {33, 31, 47},
	}...)
	for m := 1; m <= 18; m++ {
		for range 3 {
			s.checkProduct(m, 1+s.rand.IntN(20), 1+s.rand.IntN(36), pick(s, layouts...), pick(s, layouts...))
		}
	}
	for _, layout := range layouts {
		p := s.problem()
		a := p.input(inLayout(s.ordinary(9, 14), layout))
		p.end(plainProduct, a, a.transposed())
		s.solve(p.end(plainProduct, a.transposed(), a, p.input(s.ordinary(14, 14)).transposed()))
	}
}

func addMMVectors(s *suite) {
	for _, layout := range layouts {
		for _, k := range []int{1, 5, 70} {
			for _, c := range []tensor.Shape{{}, {1}, {11}} {
				s.check(s.anyScales(), s.ordinary(k), inLayout(s.ordinary(k, 11), layout), s.ordinary(c...))
				s.check(s.anyScales(), inLayout(s.ordinary(11, k), layout), s.ordinary(k), s.ordinary(c...))
			}
			s.check(s.anyScales(), inLayout(s.ordinary(k), layout), s.ordinary(k), s.ordinary())
		}
	}
}

func addMMBroadcastC(s *suite) {
	// In the square product, a row of C taken for a column has the right length.
	for _, size := range [][2]int{{19, 19}, {7, 35}, {1, 9}, {9, 1}} {
		m, n := size[0], size[1]
		for _, c := range []tensor.Shape{{}, {1}, {1, 1}, {n}, {1, n}, {m, 1}, {m, n}} {
			for _, layout := range layouts {
				s.check(op.AddMM{Alpha: pick(s, 1, -2.0), Beta: pick(s, 1, 0.5)},
					s.anyLayout(s.small(4, m, 5)), s.anyLayout(s.small(4, 5, n)), inLayout(s.small(50, c...), layout))
			}
		}
	}
}

func addMMEmpty(s *suite) {
	s.checkProducts([][3]int{{0, 3, 4}, {3, 4, 0}, {0, 0, 0}, {1, 0, 1}, {5, 0, 19}}...)
	for _, alpha := range []float64{1, inf, nan} {
		s.check(op.AddMM{Alpha: alpha, Beta: -2}, s.ordinary(9, 0), s.ordinary(0, 17), s.anyLayout(s.ordinary(9, 17)))
		s.check(op.AddMM{Alpha: alpha, Beta: 1}, s.ordinary(9, 0), s.ordinary(0, 17))
	}
	s.check(plainProduct, s.ordinary(0), s.ordinary(0))
	s.check(plainProduct, s.ordinary(4, 0), s.ordinary(0), s.ordinary(4))
}

var specialSizes = [][3]int{{1, 1, 1}, {3, 4, 5}, {1, 20, 37}, {37, 20, 1}, {25, 18, 41}}

func addMMUnreadNaN(s *suite) {
	poison := func(shape ...int) op.Value { return s.anyLayout(s.among(s.vector(nan, inf), shape...)) }
	for _, size := range specialSizes {
		m, k, n := size[0], size[1], size[2]
		s.check(op.AddMM{Alpha: 2}, s.ordinary(m, k), s.ordinary(k, n), poison(m, n))
		s.check(op.AddMM{Beta: 2}, poison(m, k), poison(k, n), s.anyLayout(s.ordinary(m, n)))
		s.check(op.AddMM{Beta: 1}, poison(m, k), poison(k, n), s.ordinary(n))
		s.check(op.AddMM{Beta: 1}, poison(m, k), poison(k, n))
		s.check(op.AddMM{}, poison(m, k), poison(k, n), poison(m, n))
	}
}

func addMMSpecial(s *suite) {
	spiked := func(every int, shape ...int) op.Value {
		return s.anyLayout(s.sprinkle(s.small(2, shape...), every, s.vector(nan, inf, -inf)))
	}
	tiniest := formatOf(s.dtype).tiniest
	for _, size := range specialSizes {
		m, k, n := size[0], size[1], size[2]
		for range 3 {
			s.check(op.AddMM{Alpha: pick(s, 1, -2.0), Beta: 1}, spiked(3*k, m, k), spiked(3*k, k, n), spiked(9, m, n))
		}
		s.check(plainProduct, s.filled(0, m, k), spiked(k, k, n))
		s.check(plainProduct, spiked(k, m, k), s.filled(0, k, n))
		s.check(plainProduct, s.among(s.vector(tiniest, 3*tiniest), m, k), s.among(s.vector(1, 2), k, n))
		s.check(op.AddMM{Alpha: nan}, s.ordinary(m, k), s.ordinary(k, n))
		s.check(op.AddMM{Alpha: 1, Beta: nan}, s.ordinary(m, k), s.ordinary(k, n))
		s.check(op.AddMM{Alpha: 1, Beta: nan}, s.ordinary(m, k), s.ordinary(k, n), s.ordinary(m, n))
	}
}

func addMMRoundedOnce(s *suite) {
	for _, size := range [][3]int{{1, 5000, 1}, {2, 1100, 9}, {17, 1100, 19}, {16, 1104, 24}} {
		m, k, n := size[0], size[1], size[2]
		// The sums are exact in float32 and far too long for 16 bits.
		counts := s.vector(1, 2, 3)
		s.check(plainProduct, s.anyLayout(s.among(counts, m, k)), s.anyLayout(s.among(counts, k, n)), s.small(9, m, n))
		// The sums pass float16's largest value before alpha brings them back.
		s.check(op.AddMM{Alpha: 0x1p-8, Beta: 1}, s.filled(16, m, k), s.among(s.vector(16, 32), k, n), s.small(9, n))
	}
	s.check(plainProduct, s.vector(256, 256), reshape(s.vector(256, -256, 256, -256), 2, 2))
}

func addMMTF32(s *suite) {
	for _, size := range [][3]int{{1, 1, 1}, {64, 8, 64}, {128, 64, 128}} {
		m, k, n := size[0], size[1], size[2]
		// Asking for it must not leave it on for the next call.
		s.check(op.AddMM{Alpha: 1, Beta: 1, TF32: true}, s.ordinary(m, k), s.anyLayout(s.ordinary(k, n)), s.ordinary(n))
		s.check(plainProduct, s.filled(1024.5, m, k), s.filled(1, k, n))
	}
}

// addMMBlocks makes each side in turn longer than a cache block.
func addMMBlocks(s *suite) {
	for _, size := range [][3]int{
		{530, 9, 19}, {13, 1100, 19}, {13, 9, 4200}, {1, 130, 1100}, {1100, 130, 1}, {4, 300, 270}, {1, 40001, 1}, {101, 270, 67},
	} {
		layout := s.rand.IntN(2)
		s.checkProduct(size[0], size[1], size[2], layouts[layout], pick(s, layouts...))
		s.checkProduct(size[0], size[1], size[2], layouts[1-layout], pick(s, layouts...))
	}
}

// addMMLarge has enough work to be shared between threads.
func addMMLarge(s *suite) {
	for _, size := range [][3]int{{131, 530, 149}, {3, 130, 3001}, {3001, 130, 2}, {1, 260, 2003}, {3, 40001, 2}} {
		s.checkProduct(size[0], size[1], size[2], pick(s, layouts...), pick(s, layouts...))
	}
}
