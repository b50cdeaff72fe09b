package backendtest

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func referenceConcat(o op.Concat, operands []op.Value) op.Value {
	shape, axis := slices.Clone(operands[0].Shape), fromStart(o.Axis, operands[0].Shape)
	for _, v := range operands[1:] {
		shape[axis] += v.Shape[axis]
	}
	joined, outers := zeros(operands[0].DType, shape...), shape[:axis].Count()
	rest := joined.Data
	for outer := range outers {
		for _, v := range operands {
			size := len(v.Data) / outers
			rest = rest[copy(rest, v.Data[outer*size:][:size]):]
		}
	}
	return joined
}

// indexing returns the shape of the slices of x that some indices name, and the indices,
// with the axis's length in place of a bad one. It also returns the first bad one.
func indexing(x, indices op.Value, axis int) (shape tensor.Shape, chosen []int, bad *op.IndexError) {
	length := x.Shape[axis]
	for i := range indices.Shape.Count() {
		index := wholeAt(indices, i)
		if index >= uint64(length) && bad == nil {
			bad = &op.IndexError{Index: int64(index), Length: length}
		}
		chosen = append(chosen, int(min(index, uint64(length))))
	}
	return slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:]), chosen, bad
}

func referenceTake(o op.Take, operands []op.Value) expected {
	x, axis := operands[0], fromStart(o.Axis, operands[0].Shape)
	shape, chosen, bad := indexing(x, operands[1], axis)
	if o.Fill {
		slice := slices.Clone(x.Shape)
		slice[axis] = 1
		x = referenceConcat(op.Concat{Axis: axis}, []op.Value{x, stretch(reshape(operands[2]), slice)})
	} else if bad != nil {
		return expected{Value: zeros(x.DType, shape...), badIndex: bad}
	}
	return expected{Value: lookUp(x, shape, alongAxis(x.Shape, axis, chosen))}
}

// referenceIndexAdd allows each element the bound of a running sum in any order.
func referenceIndexAdd(o op.IndexAdd, operands []op.Value) (want expected) {
	x, axis := operands[0], fromStart(o.Axis, operands[0].Shape)
	shape, chosen, bad := indexing(x, operands[1], axis)
	if bad != nil {
		return expected{Value: x, badIndex: bad}
	}
	terms := referenceConcat(op.Concat{}, []op.Value{reshape(x, x.Shape.Count()), reshape(stretch(operands[2], shape), shape.Count())})
	lists := make([][]int, x.Shape.Count())
	for i := range lists {
		lists[i] = []int{i}
	}
	for i, target := range alongAxis(x.Shape, axis, chosen) {
		lists[target] = append(lists[target], len(lists)+i)
	}
	if isWhole(x.DType) {
		want = wholeSums(x.DType, terms, lists)
	} else {
		want = boundedSums(terms, lists, func(accumulator format, xs []float64) (float64, interval) {
			return sumBound(accumulator, xs, len(xs)-1)
		})
	}
	want.Shape = x.Shape
	return want
}

var indexFamilies = []family{
	{"Concat", allTypes, concatAxes},
	{"ConcatMany", halfAndSingle, concatMany},
	{"Take", allTypes, takeAxes},
	{"IndexAdd", numericTypes, indexAddAxes},
	{"IndexAddSums", inexactTypes, indexAddSums},
	{"BadIndex", halfAndSingle, badIndices},
	{large, float32Only, indexLarge},
}

var indexedShapes = []tensor.Shape{{9}, {5, 37}, {3, 4, 8}, {2, 1, 3, 2}}

func concatAxes(s *suite) {
	for _, shape := range indexedShapes {
		for axis := range shape {
			var operands []op.Value
			for range 1 + s.rand.IntN(4) {
				own := slices.Clone(shape)
				own[axis] = pick(s, 0, 1, 3, 16, shape[axis])
				operands = append(operands, s.anyLayout(s.noise(own...)))
			}
			s.check(op.Concat{Axis: axis - pick(s, 0, len(shape))}, operands...)
		}
	}
}

func concatMany(s *suite) {
	p := s.problem()
	few := []node{p.input(s.noise(3, 1)), p.input(s.noise(3, 0)), p.input(s.noise(3, 5)), p.input(s.noise(2, 3)).transposed()}
	operands := make([]node, op.MaxConcat)
	for i := range operands {
		operands[i] = pick(s, few...)
	}
	s.solve(p.end(op.Concat{Axis: 1}, operands...))
}

// indices draws positions along an axis, in either of their types.
func (s *suite) indices(length int, shape ...int) op.Value {
	return s.as(pick(s, tensor.Int32, tensor.Int64)).uniform(0, float64(length), shape...)
}

var indexShapes = []tensor.Shape{{}, {0}, {1}, {7}, {40}, {2, 3}}

// outside holds indices that are bad for an axis, among them some that look good in 32 bits.
func outside(dtype tensor.DType, length int) op.Value {
	bad := []float64{-1, float64(length), -float64(length) - 1, math.MaxInt32, math.MinInt32}
	if dtype == tensor.Int64 {
		bad = append(bad, 1<<32, -1<<32, 1<<62, math.MinInt64)
	}
	return (&suite{dtype: dtype}).vector(bad...)
}

func takeAxes(s *suite) {
	for _, shape := range indexedShapes {
		for axis, length := range shape {
			x, indices := s.anyLayout(s.noise(shape...)), s.indices(length, pick(s, indexShapes...)...)
			s.check(op.Take{Axis: axis - pick(s, 0, len(shape))}, x, s.anyLayout(indices))
			indices = s.indices(length, 3, 5)
			s.sprinkle(indices, 3, outside(indices.DType, length))
			s.check(op.Take{Axis: axis, Fill: true}, x, s.anyLayout(indices), s.noise(pick(s, tensor.Shape{}, tensor.Shape{1, 1})...))
		}
	}
	s.check(op.Take{Fill: true}, s.noise(0, 3), s.indices(2, 4), s.noise())
}

func indexAddAxes(s *suite) {
	for _, shape := range indexedShapes {
		for axis, length := range shape {
			indices := s.indices(length, pick(s, indexShapes...)...)
			values := slices.Concat(shape[:axis], indices.Shape, shape[axis+1:])
			o, added := op.IndexAdd{Axis: axis - pick(s, 0, len(shape))}, s.ordinary(pick(s, values, s.narrowed(values))...)
			s.check(o, s.anyLayout(s.ordinary(shape...)), s.anyLayout(indices), s.anyLayout(added))
		}
	}
}

func indexAddSums(s *suite) {
	// The counts are exact in float32 and far too great for 16 bits.
	s.check(op.IndexAdd{}, s.tying(3), s.indices(2, 5000), s.filled(1))
	s.check(op.IndexAdd{}, s.special(30, 5), s.indices(30, 20), s.special(20, 5))
	s.checkRepeatable(op.IndexAdd{}, s.ordinary(7, 3), s.indices(7, 2000), s.ordinary(2000, 3))
}

// checkRepeatable wants the same bits from a call alone and from many at once.
func (s *suite) checkRepeatable(o op.Op, operands ...op.Value) {
	p := s.single(o, operands...)
	if results := s.solve(p); results != nil {
		s.solveOnEveryLane(func() [][]*problem { return [][]*problem{{p.expecting(results[0])}} })
	}
}

// failingAt asks for a result that depends on a step with a bad index.
func (p *problem) failingAt(step, result node) *problem {
	p.failing = &step
	return p.ask(result)
}

// badTake is a problem whose one bad index lies among good ones.
func (s *suite) badTake(x op.Value, index complex128) *problem {
	p, indices := s.problem(), s.as(tensor.Int64).filled(0, 9)
	set(indices, s.rand.IntN(9), index)
	taken := p.step(op.Take{}, p.input(x), p.input(indices))
	return p.failingAt(taken, taken)
}

// badIndices fail their own calls, with the first of them named, and harm no other call.
func badIndices(s *suite) {
	const length = 5
	var batch []*problem
	for _, dtype := range []tensor.DType{tensor.Int32, tensor.Int64} {
		bad := outside(dtype, length)
		for i := range bad.Shape[0] {
			n := pick(s, 2, 70, 3000)
			indices, first := s.as(dtype).uniform(0, length, n), s.rand.IntN(n)
			s.sprinkle(op.Value{Spec: indices.Spec, Data: indices.Data[first*dtype.Size():]}, 9, bad)
			copy(elementBytes(indices, first), elementBytes(bad, i))

			p := s.problem()
			x := p.step(op.Negative.Map(), p.input(s.ordinary(length, 3)))
			taken := p.step(op.Take{}, x, p.input(indices))
			// A later step with a bad index of its own is not the one to be named.
			again := p.step(op.Take{Axis: 1}, taken, p.input(s.as(dtype).vector(4)))
			batch = append(batch, p.failingAt(taken, pick(s, taken, again)))

			p = s.problem()
			sum := p.step(op.IndexAdd{Axis: 1}, p.input(s.ordinary(2, length)), p.input(indices), p.input(s.ordinary(n)))
			batch = append(batch, p.failingAt(sum, p.step(along(op.Sum), sum)), s.single(op.Take{}, s.ordinary(length, 3), s.indices(length, n)))
		}
	}
	batch = append(batch, s.badTake(s.ordinary(0, 3), 0))
	s.solveTogether(batch...)
	for _, p := range batch[:6] {
		s.solve(p)
	}
}

func indexLarge(s *suite) {
	x := s.ordinary(500, 130)
	s.check(op.Concat{Axis: 1}, x, s.ordinary(500, 3), x, x)
	s.check(op.Take{}, x, s.indices(500, 1500))
	s.check(op.Take{Axis: 1}, x, s.indices(130, 300))
	s.checkRepeatable(op.IndexAdd{}, s.ordinary(20, 13), s.indices(20, 11_000), s.ordinary(11_000, 13))
	s.checkRepeatable(op.IndexAdd{}, s.ordinary(3000), s.indices(3000, 100_000), s.ordinary(100_000))

	// Each thread meets a bad index, and only the first may be named.
	p, indices := s.problem(), s.as(tensor.Int32).uniform(0, 500, 200_000)
	for i := 30_000; i < indices.Shape[0]; i += 5000 {
		setWhole(indices, i, uint64(i))
	}
	taken := p.step(op.Take{}, p.input(s.ordinary(500)), p.input(indices))
	s.solve(p.failingAt(taken, taken))
}
