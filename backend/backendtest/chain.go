package backendtest

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

var chainFamilies = []family{
	{"Softmax", floatTypes, func(s *suite) { s.solve(s.softmax()) }},
	{"RBF", floatTypes, func(s *suite) { s.solve(s.rbf()) }},
	{"Intermediates", floatTypes, chainIntermediates},
	{"Longest", float32Only, chainLongest},
	{"Random", append([]tensor.DType{tensor.Int32, tensor.Complex64}, floatTypes...), chainRandom},
}

// softmax gives the numerators of each row's softmax, and their sums.
func (s *suite) softmax() *problem {
	p := s.problem()
	scores := p.step(op.AddMM{Alpha: 0.25}, p.input(s.tying(19, 8)), p.input(s.tying(45, 8)).transposed())
	best := p.step(op.IndexReduce{Kind: op.Max, Axes: []int{-1}, KeepDims: true}, scores)
	numerators := p.step(plainExp, p.step(op.Subtract.Map(), scores, *best.chosen))
	return p.ask(numerators).end(plainProduct, numerators, p.input(s.filled(1, 45)))
}

// rbf predicts with a Gaussian kernel.
func (s *suite) rbf() *problem {
	p := s.problem()
	cross := p.step(op.AddMM{Alpha: 0.25, Beta: -0.125}, p.input(s.tying(21, 4)), p.input(s.tying(4, 33)), p.input(s.small(8, 33)))
	weights := p.step(plainExp, p.step(op.Add.Map(), cross, p.input(s.uniform(-2, 0, 21, 1))))
	return p.end(plainProduct, weights, p.input(s.ordinary(33, 2)))
}

func chainIntermediates(s *suite) {
	start := func() (*problem, node) {
		p := s.problem()
		return p, p.step(plainProduct, p.input(s.tying(13, 5)), p.input(s.tying(5, 13)))
	}
	// The product is a result too, so it cannot be fused away.
	p, x := start()
	s.solve(p.end(s.extreme(op.Max, 0, 1), x).ask(x))

	// One intermediate is A, B and C, in both orders.
	p, x = start()
	s.solve(p.end(plainProduct, x.transposed(), x, x.transposed()).end(op.Subtract.Map(), x, x.transposed()))

	// Only the values are wanted, and one step is read by nothing.
	p, x = start()
	p.step(plainExp, x)
	s.solve(p.ask(*p.step(s.extreme(op.AbsMax, 4, 0), x).chosen))

	// Only the indices are read on.
	p, x = start()
	rows, columns := op.IndexReduce{Kind: op.Min, Axes: []int{1}}, op.IndexReduce{Kind: op.Min, Axes: []int{0}}
	s.solve(p.end(op.Add.Map(), p.step(rows, x), p.step(columns, x)))

	// An empty intermediate feeds results that are not empty.
	p, x = start()
	empty := p.step(plainProduct, x, p.input(s.tying(13, 0)))
	p.ask(empty).end(plainProduct, empty, empty.transposed(), x)
	s.solve(p.end(op.IndexReduce{Kind: op.First, Axes: []int{1}, Values: true, Where: op.Where{Condition: op.Finite}}, p.step(plainExp, empty)))
}

// chainLongest keeps a few intermediates alive at a time, so the arena's places are reused often.
func chainLongest(s *suite) {
	p := s.problem()
	recent := []node{p.input(s.ordinary(5, 15)), p.input(s.ordinary(15)), p.input(s.ordinary(5, 1))}
	for range op.MaxSteps {
		last := len(recent) - 1
		recent = append(recent, p.step(pick(s, addAndSubtract...), recent[last], recent[last-1-s.rand.IntN(2)]))
	}
	s.solve(p.ask(recent[len(recent)-1], recent[op.MaxSteps/2]))
}

// assorted returns problems of every operation and of several types.
func (s *suite) assorted() []*problem {
	defer func(dtype tensor.DType) { s.dtype = dtype }(s.dtype)
	var problems []*problem
	for _, s.dtype = range floatTypes {
		problems = append(problems,
			s.single(s.anyScales(), s.ordinary(9, 7), s.anyLayout(s.ordinary(7, 11)), s.ordinary(11)),
			s.single(plainProduct, s.ordinary(0, 7), s.ordinary(7, 3)),
			s.single(op.Add.Map(), s.ordinary(3), s.ordinary(3)),
			s.single(op.Subtract.Map(), s.sparse(9, 9, 5), s.sparse(9, 9, 5)),
			s.single(plainExp, s.ordinary(13)),
			s.single(op.Softmax{Axis: 1}, s.ordinary(3, 13)),
			s.single(op.Take{}, s.ordinary(5, 3), s.indices(5, 7)),
			s.single(op.IndexAdd{}, s.tying(5, 3), s.indices(5, 7), s.tying(7, 3)),
			s.single(plainProduct, s.sparse(9, 9, 5), s.tying(9)),
			s.badTake(s.ordinary(5, 3), -1),
			s.fibonacci(4),
			s.single(along(op.Sum, 0), s.ordinary(13, 3)),
			s.single(s.extreme(op.Max, 3, 1), s.tying(5, 33)),
			s.fused(plainProduct, s.extreme(op.Min, 0, 1), s.tying(5, 4), s.tying(4, 50)),
			s.randomChain())
	}
	for _, s.dtype = range []tensor.DType{tensor.Int8, tensor.Complex128} {
		problems = append(problems, s.single(op.Add.Map(), s.ordinary(7), s.ordinary()))
	}
	s.rand.Shuffle(len(problems), func(i, j int) { problems[i], problems[j] = problems[j], problems[i] })
	return problems
}
