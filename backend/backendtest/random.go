package backendtest

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func chainRandom(s *suite) {
	for range 40 {
		s.solve(s.randomChain())
	}
}

// randomChain draws up to eight steps of any kind, each of which reads an earlier result.
func (s *suite) randomChain() *problem {
	g := &generator{problem: s.problem()}
	g.readable = []node{g.fresh(s.dtype, pick(s, s.anyShape(2, 20), s.anyShape(2, 20), s.anyShape(3, 6))...)}
	for left := s.rand.IntN(8); left >= 0; left-- {
		x := pick(s, g.readable[max(len(g.readable)-2, 0):]...)
		if s.oneIn(6) {
			x = x.transposed()
		}
		n := g.anyStep(x)
		// Nothing may depend on a product whose bits are not defined.
		_, product := g.chain.Links[n.ref.Index].Op.(op.AddMM)
		open := product && n.want().accepts != nil
		if !open {
			g.readable = append(g.readable, n)
		}
		if open || left == 0 || s.oneIn(7) {
			g.ask(n)
		}
	}
	return g.problem
}

// generator draws the steps of a random chain.
type generator struct {
	*problem
	readable []node
}

func (g *generator) fresh(dtype tensor.DType, shape ...int) node {
	s := g.suite.as(dtype)
	v := s.tying(shape...)
	if dtype.IsFloat() {
		s.sprinkle(v, 400, s.vector(nan, inf))
	}
	return g.input(s.anyLayout(v))
}

// like returns an earlier tensor of the given type and shape, or a new input.
func (g *generator) like(dtype tensor.DType, shape ...int) node {
	n := pick(g.suite, g.readable...)
	if v := n.known(); v.DType == dtype && slices.Equal(v.Shape, shape) && (isWhole(dtype) || multipliable(v)) {
		return n
	}
	return g.fresh(dtype, shape...)
}

// anyStep adds a step that reads x. It is elementwise if the kind drawn does not suit x.
func (g *generator) anyStep(x node) node {
	v := x.known()
	s, shape, rank := g.suite.as(v.DType), v.Shape, len(v.Shape)
	axis := s.rand.IntN(max(rank, 1))
	switch choice := s.rand.IntN(16); {
	case choice < 3:
		return g.step(s.anyView(shape), x)
	case rank == 0 || shape.Count() == 0 || shape.Count() > 2000:
	case choice < 7 && !isWhole(v.DType) && multipliable(v):
		return g.anyProduct(x)
	case choice == 7 && !v.DType.IsComplex():
		o, operands := s.extreme(pick(s, extremes...), pick(s, 0, s.rand.IntN(shape[axis]+1)), axis), []node{x}
		if o.Among = s.oneIn(3); o.Among {
			operands = append(operands, g.like(tensor.Bool, s.narrowed(shape)...))
		}
		indices := g.step(o, operands...)
		if s.oneIn(2) {
			return g.step(op.Take{Fill: true}, g.fresh(g.suite.dtype, shape[axis], 3), indices, g.fresh(g.suite.dtype))
		}
		g.ask(indices)
		return *indices.chosen
	case choice == 8:
		return g.step(s.anyReduce(rank), x)
	case choice == 9 && v.DType.IsFloat():
		return g.step(op.Softmax{Axis: axis}, x)
	case choice == 10:
		other := slices.Clone(shape)
		other[axis] = pick(s, 0, 2, shape[axis])
		return g.step(op.Concat{Axis: axis}, slices.Insert([]node{x}, s.rand.IntN(2), g.like(v.DType, other...))...)
	case choice == 11:
		return g.step(op.Take{Axis: axis}, x, g.input(s.indices(shape[axis], s.anyShape(s.rand.IntN(3), 4)...)))
	case choice == 12 && v.DType != tensor.Bool:
		target := slices.Clone(shape)
		target[axis] = 1 + s.rand.IntN(5)
		return g.step(op.IndexAdd{Axis: axis}, g.like(v.DType, target...), g.input(s.indices(target[axis], shape[axis])), x)
	}
	return g.anyMapOf(x, func(dtype tensor.DType) node { return g.like(dtype, s.narrowed(shape)...) })
}

// anyProduct multiplies x, on either side, by a vector, a batch or a dense or sparse matrix.
func (g *generator) anyProduct(x node) node {
	s, shape := g.suite.as(x.known().DType), x.known().Shape
	left, side := s.oneIn(3), 1+s.rand.IntN(12)
	matrix := tensor.Shape{shape[len(shape)-1], side}
	if left {
		matrix = tensor.Shape{side, shape[max(len(shape)-2, 0)]}
	}
	var other node
	switch s.rand.IntN(6) {
	case 0:
		other = g.like(s.dtype, matrix.Count()/side)
	case 1:
		other = g.like(s.dtype, append(s.narrowed(shape[:max(len(shape)-2, 0)]), matrix...)...)
	case 2:
		other = g.input(s.sparse(matrix[1], matrix[0], 4)).transposed()
	default:
		other = g.like(s.dtype, matrix...)
	}
	operands := []node{x, other}
	if left {
		slices.Reverse(operands)
	}
	if s.oneIn(2) {
		result := referenceAddMM(op.AddMM{}, []op.Value{operands[0].known(), operands[1].known()})
		operands = append(operands, g.like(s.dtype, s.narrowed(result.Shape)...))
	}
	return g.step(s.exactScales(), operands...)
}

// multipliable reports whether a product with v stays clear of overflow and underflow,
// where AddMM's bound does not hold, and of complex infinities, which it leaves open.
func multipliable(v op.Value) bool {
	return !slices.ContainsFunc(reals(v), func(x float64) bool {
		_, exponent := math.Frexp(x)
		return max(exponent, -exponent) > 30 || v.DType.IsComplex() && !isFinite(x)
	})
}
