package backendtest

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// reduceFamilies returns the cases of every row of op.Reducers.
func reduceFamilies() (families []family) {
	for f := op.ReduceFunc(1); f.Known(); f++ {
		row := op.Reducers[f]
		add := func(name string, types []tensor.DType, cases func(*suite, op.ReduceFunc)) {
			families = append(families, family{row.Name + "/" + name, accepted(row.Types, types), func(s *suite) {
				if reductions[f] != nil {
					cases(s, f)
				} else {
					s.failf("%v has no reference: add it to reduce_reference.go", f)
				}
			}})
		}
		add("Lengths", allTypes, reduceLengths)
		add("Axes", allTypes, reduceAxes)
		add("Special", allTypes, reduceSpecial)
		add("SameBits", inexactTypes, reduceSameBits)
		add("Long", []tensor.DType{tensor.Int8, tensor.Float16, tensor.Float32, tensor.Float64, tensor.Complex64}, reduceLong)
		add(large, float32Only, reduceLarge)
	}
	return families
}

func along(f op.ReduceFunc, axes ...int) op.Reduce { return op.Reduce{Func: f, Axes: axes} }

// anyReduce draws a reduction that accepts the suite's type, along any axes.
func (s *suite) anyReduce(rank int) op.Reduce {
	for {
		if f := op.ReduceFunc(1 + s.rand.IntN(len(op.Reducers)-1)); op.Reducers[f].Types.Has(s.dtype) && reductions[f] != nil {
			return op.Reduce{Func: f, Axes: s.axes(rank, s.rand.Int()), KeepDims: s.oneIn(2)}
		}
	}
}

func reduceLengths(s *suite, f op.ReduceFunc) {
	example := op.Reducers[f].Example
	s.checkExample(along(f), []op.Value{s.vector(example[:len(example)-1]...)}, example[len(example)-1])
	for _, n := range awkwardLengths {
		s.check(along(f, 1), s.ordinary(pick(s, 1, 3), n))
		s.check(along(f, 0), s.ordinary(pick(s, tensor.Shape{3, n}, tensor.Shape{n, 3})...))
	}
}

func reduceAxes(s *suite, f op.ReduceFunc) {
	for _, shape := range []tensor.Shape{{}, {1, 9}, {3, 1, 5}, {4, 3, 2, 5}, {2, 0, 3}} {
		x := s.small(9, shape...)
		for subset := range 1 << len(shape) {
			o := op.Reduce{Func: f, Axes: s.axes(len(shape), subset), KeepDims: s.oneIn(2)}
			if _, _, slice := slicing(shape, o.Axes, false); len(slice) > 0 || op.Reducers[f].Empty != nil {
				s.check(o, s.anyLayout(x))
			}
		}
	}
	s.check(along(f, 0, 3, 6, 8, 11, 13, 14), s.anyLayout(s.small(50, deepest...)))
	s.check(along(f, 1), s.anyLayout(s.ordinary(3, 40, 37)))
}

func reduceSpecial(s *suite, f op.ReduceFunc) {
	edges := s.edges()
	for _, x := range []op.Value{
		// Each slice is all one edge value, which may be a kernel's starting value.
		stretch(reshape(edges, edges.Shape[0], 1), tensor.Shape{edges.Shape[0], 41}),
		s.special(150, 2), s.sprinkle(s.ordinary(20, 75), 70, edges), s.noise(9, 33),
		s.sprinkle(s.among(s.vector(0), 9, 20), 20, s.vector(negativeZero)),
		s.sprinkle(s.among(s.vector(negativeZero), 9, 20), 20, s.vector(0)),
	} {
		s.check(along(f, 1), x)
		s.check(along(f, 0), transpose(x))
	}
}

// checkSameBits checks an operation that works along axis 1. Its bits must not
// change with the layout, with a step before it, or with the length of axis 0.
func (s *suite) checkSameBits(onAxis func(axis int) op.Op, x op.Value) {
	results := s.solve(s.single(onAxis(1), x))
	if results == nil {
		return
	}
	s.solve(s.single(onAxis(1), inLayout(x, op.ColumnMajor)).expecting(results[0]))
	p := s.problem()
	s.solve(p.end(onAxis(1), p.step(op.Subtract.Map(), p.input(x), p.input(zeros(s.dtype)))).expecting(results[0]))
	lastRow := func(v op.Value) op.Value {
		return gather(v, v.Shape[1:], v.Shape.Count()-v.Shape[1:].Count(), v.Shape[1:].Strides())
	}
	s.solve(s.single(onAxis(0), lastRow(x)).expecting(lastRow(results[0])))
}

func reduceSameBits(s *suite, f op.ReduceFunc) {
	for _, shape := range []tensor.Shape{{40, 13}, {9, 300}, {2, 4500}, {3, 130, 9}} {
		s.checkSameBits(func(axis int) op.Op { return along(f, axis) }, s.ordinary(shape...))
	}
}

// reduceLong has sums on which a running total, or one in each lane of a vector,
// misses the bound. It also passes the ranges of the narrow types.
func reduceLong(s *suite, f op.ReduceFunc) {
	const n = 20_000
	x := stretch(s.filled(101.1), tensor.Shape{n})
	s.check(along(f), x)
	s.check(along(f, 0), reshape(x, n/2, 2))
	if x = stretch(s.filled(formatOf(computeType(s.dtype)).eps/2.1), tensor.Shape{n}); s.dtype.IsFloat() {
		set(x, 0, 1)
		s.check(along(f), x)
	}
}

// reduceLarge has enough elements to be shared between threads, along each axis in turn.
func reduceLarge(s *suite, f op.ReduceFunc) {
	x := s.uniform(0.1, 0.1001, 300_000)
	s.checkSameBits(func(axis int) op.Op { return along(f, axis) }, reshape(x, 2, 150_000))
	s.check(along(f, 0), reshape(x, 100_000, 3))
	s.check(along(f, 0), reshape(x, 150, 2000))
	s.check(along(f, 1), reshape(x, 7500, 40))
	s.checkRepeatable(along(f, 0, 2), reshape(x, 100, 3, 1000))
}
