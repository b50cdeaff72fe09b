package backendtest

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// addMMComplex has sides longer than a cache block, and NaN, which no zero may hide.
func addMMComplex(s *suite) {
	for _, size := range [][3]int{{140, 5, 9}, {5, 600, 9}, {3, 5, 1100}, {1, 70, 130}, {40, 70, 45}} {
		s.checkProduct(size[0], size[1], size[2], pick(s, layouts...), pick(s, layouts...))
	}
	spiked := func(shape ...int) op.Value { return s.anyLayout(s.sprinkle(s.small(1, shape...), 40, s.filled(nan))) }
	s.check(s.exactScales(), spiked(19, 9), spiked(9, 21), spiked(19, 21))
}

func addMMBatched(s *suite) {
	for _, shapes := range [][3]tensor.Shape{
		{{3, 5, 7}, {3, 7, 9}, {3, 5, 9}},
		{{4, 17, 8}, {8, 19}, {4, 17, 19}}, // the batch may fold into A's rows
		{{4, 1, 8}, {8, 19}, {4, 1, 19}},
		{{5, 7}, {3, 7, 9}, {3, 5, 9}},
		{{2, 1, 5, 7}, {3, 7, 4}, {2, 3, 5, 4}},
		{{2, 3, 2, 4, 3}, {2, 1, 2, 3, 2}, {2, 3, 2, 4, 2}},
		{{7}, {3, 7, 9}, {3, 9}},
		{{3, 5, 7}, {7}, {3, 5}},
		{{70, 3, 3}, {70, 3, 3}, {70, 3, 3}},
		{{6, 1, 9}, {6, 9, 1}, {6, 1, 1}},
		{{1, 5, 7}, {1, 1, 7, 9}, {1, 1, 5, 9}},
		{{3, 5, 0}, {3, 0, 9}, {3, 5, 9}},
		{{0, 5, 7}, {7, 9}, {0, 5, 9}},
	} {
		a, b, result := shapes[0], shapes[1], shapes[2]
		s.check(s.anyScales(), s.ordinary(a...), s.ordinary(b...), s.ordinary(result...))
		s.check(s.anyScales(), s.anyLayout(s.ordinary(a...)), s.anyLayout(s.ordinary(b...)))

		p := s.problem()
		swapped := func(shape tensor.Shape) node {
			v := s.ordinary(shape...)
			if len(shape) < 2 || s.oneIn(3) {
				return p.input(v)
			}
			return p.step(lastAxesSwapped(len(shape)), p.input(swapLastAxes(v)))
		}
		s.solve(p.end(op.AddMM{Alpha: pick(s, 1, -2.0, 0), Beta: 0.5}, swapped(a), swapped(b), swapped(s.narrowed(result))))
	}
}

func addMMBatchedLarge(s *suite) {
	s.check(s.exactScales(), s.tying(3000, 4, 5), s.tying(3000, 5, 3), s.tying(3000, 1, 3))
	s.check(s.exactScales(), s.tying(5, 70, 64), s.tying(5, 64, 90))
}

// checkSparse multiplies a sparse matrix and a dense operand of so many columns, on
// each side, transposed and not. With 0 columns, the dense one is a vector.
func (s *suite) checkSparse(o op.AddMM, sparse op.Value, n int, draw func(shape ...int) op.Value) {
	p := s.problem()
	stored := p.input(sparse)
	for i, a := range []node{stored, stored.transposed()} {
		dense, result := tensor.Shape{sparse.Shape[1-i], n}, tensor.Shape{sparse.Shape[i], n}
		if n == 0 {
			dense, result = dense[:1], result[:1]
		}
		b, c := p.input(s.anyLayout(draw(dense...))), p.input(s.anyLayout(draw(s.narrowed(result)...)))
		p.end(o, a, b, c)
		p.end(o, p.input(s.anyLayout(draw(reversed(dense)...))), a.transposed())
	}
	s.solve(p)
}

func addMMSparse(s *suite) {
	for _, size := range [][4]int{{1, 1, 2, 0}, {13, 37, 9, 0}, {13, 37, 9, 1}, {40, 9, 3, 5}, {3, 150, 200, 19}, {9, 7, 4, 70}, {5, 4, 0, 3}, {4, 0, 0, 3}} {
		sparse := s.scattered(size[0], size[1], s.upTo(size[2]), s.ordinary)
		s.checkSparse(s.anyScales(), sparse, size[3], s.ordinary)
	}
	// An absent entry hides NaN, a stored zero does not, and alpha = 0 hides both.
	specials := s.filled(nan)
	if s.dtype.IsFloat() {
		specials = s.vector(nan, inf, -inf)
	}
	spiked := func(shape ...int) op.Value { return s.sprinkle(s.tying(shape...), 9, specials) }
	for _, n := range []int{0, 9} {
		s.checkSparse(s.exactScales(), s.scattered(20, 15, s.upTo(4), spiked), n, spiked)
		s.checkSparse(op.AddMM{Beta: 1}, s.scattered(20, 15, s.upTo(4), spiked), n, spiked)
	}
	// The sums are exact in float32 and far too long for 16 bits.
	ones := func(shape ...int) op.Value { return s.filled(1, shape...) }
	s.checkSparse(plainProduct, s.scattered(1, 2500, func(int) int { return 3000 }, ones), 0, ones)

	// The dense operand has a batch, and the sparse one is a step's result, with room to spare.
	p := s.problem()
	sum := p.step(op.Add.Map(), p.input(s.sparse(6, 7, 3)), p.input(s.sparse(6, 7, 3)))
	p.end(s.exactScales(), sum, p.input(s.tying(3, 7, 5)), p.input(s.tying(3, 1, 5)))
	p.end(s.exactScales(), sum.transposed(), p.input(s.tying(2, 6, 5)))
	s.solve(p.end(s.exactScales(), p.input(s.tying(2, 3, 4, 6)), sum))
}

// addMMSparseLarge has one row with a third of the entries, and many rows with none.
func addMMSparseLarge(s *suite) {
	uneven := func(r int) int {
		if r == 7 {
			return 8000
		}
		return r % 3 * 4
	}
	sparse := s.scattered(4000, 9000, uneven, s.tying)
	s.checkSparse(s.exactScales(), sparse, 0, s.tying)
	s.checkSparse(s.exactScales(), sparse, 3, s.tying)
}

// epilogueFamilies are products that the elementwise steps after them are fused with.
var epilogueFamilies = []family{
	{"Shapes", inexactTypes, epilogueShapes},
	{"Random", inexactTypes, epilogueRandom},
	{"Rounded", halfFloats, epilogueRounded},
	{"Blocks", wideFloats, epilogueBlocks},
	{large, float32Only, epilogueLarge},
}

// checkEpilogue follows an exact product with steps that must each be applied just once.
func (s *suite) checkEpilogue(a, b tensor.Shape) {
	p := s.problem()
	operand := func(shape ...int) node { return p.input(s.anyLayout(s.tying(shape...))) }
	operands := []node{operand(a...), operand(b...)}
	specs, _ := plainProduct.Results([]op.Spec{{DType: s.dtype, Shape: a}, {DType: s.dtype, Shape: b}})
	shape := specs[0].Shape
	if s.oneIn(2) {
		operands = append(operands, operand(s.narrowed(shape)...))
	}
	product := p.step(s.exactScales(), operands...)
	x := p.step(op.Subtract.Map(), operand(s.narrowed(shape)...), product)
	if s.dtype.IsFloat() {
		x = p.step(op.Maximum.Map(), x, operand())
	}
	s.solve(p.end(op.Multiply.Map(), x, pick(s, product, operand(shape...))).compilingTo("addmm+map"))
}

func epilogueShapes(s *suite) {
	for _, shapes := range [][2]tensor.Shape{
		{{1, 1}, {1, 1}}, {{7, 9}, {9, 17}}, {{19, 5}, {5, 19}}, {{33, 31}, {31, 47}}, {{1, 9}, {9, 70}}, {{70, 9}, {9, 1}}, {{5, 0}, {0, 7}},
		{{9}, {9, 37}}, {{37, 9}, {9}}, {{9}, {9}},
		{{3, 5, 7}, {3, 7, 9}}, {{4, 5, 7}, {7, 9}}, {{2, 1, 5, 7}, {3, 7, 4}}, {{7}, {3, 7, 9}}, {{3, 5, 7}, {7}},
	} {
		s.checkEpilogue(shapes[0], shapes[1])
		s.checkEpilogue(shapes[0], shapes[1])
	}
}

// epilogueRandom passes through any functions and types, and ends in the product's type.
func epilogueRandom(s *suite) {
	for range 12 {
		p, shape := s.problem(), s.anyShape(2, 20)
		x := p.step(s.exactScales(), p.input(s.anyLayout(s.tying(shape[0], 5))), p.input(s.anyLayout(s.tying(5, shape[1]))))
		for range 1 + s.rand.IntN(3) {
			x = p.anyMapOf(x, func(dtype tensor.DType) node { return p.input(s.anyLayout(s.as(dtype).ordinary(s.narrowed(shape)...))) })
		}
		if dtype := x.known().DType; dtype != s.dtype && slices.Contains(castTargets(dtype), s.dtype) {
			x = p.step(op.Map{Func: op.Cast, To: s.dtype}, x)
		}
		s.solve(p.ask(x))
	}
}

// epilogueRounded has sums whose low bits must be lost before the next step sees them.
func epilogueRounded(s *suite) {
	p := s.problem()
	large := p.input(s.filled(8192))
	product := p.step(plainProduct, p.input(s.tying(35, 3)), p.input(s.tying(3, 45)), large)
	s.solve(p.end(op.Subtract.Map(), product, large).compilingTo("addmm+map"))
}

// epilogueBlocks makes each side in turn longer than a cache block.
func epilogueBlocks(s *suite) {
	for _, size := range [][3]int{{530, 3, 19}, {13, 1100, 19}, {7, 3, 4200}, {1, 130, 1100}, {1100, 130, 1}, {1, 40001, 2}} {
		s.checkEpilogue(tensor.Shape{size[0], size[1]}, tensor.Shape{size[1], size[2]})
	}
}

func epilogueLarge(s *suite) {
	s.checkEpilogue(tensor.Shape{201, 70}, tensor.Shape{70, 190})
	s.checkEpilogue(tensor.Shape{3, 40001}, tensor.Shape{40001, 2})
}
