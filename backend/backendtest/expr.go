package backendtest

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// exprFamilies are runs of elementwise steps, which the compiler fuses.
var exprFamilies = []family{
	{"Random", allTypes, exprRandom},
	{"Rounding", inexactTypes, exprRounding},
	{"Limits", []tensor.DType{tensor.Int8, tensor.Float16, tensor.Float32, tensor.Complex128}, exprLimits},
	{large, float32Only, exprLarge},
}

// anyMapOf adds a random elementwise step that reads x. Its other operands come from like.
func (p *problem) anyMapOf(x node, like func(dtype tensor.DType) node) node {
	s := p.suite.as(x.known().DType)
	if s.dtype == tensor.Bool && s.oneIn(2) {
		return p.step(op.Select.Map(), x, like(p.suite.dtype), like(p.suite.dtype))
	}
	m, operands := s.anyMap(1), []node{x}
	if s.oneIn(8) {
		m = s.mapOf(op.Cast)
	}
	for range op.Functions[m.Func].Operands[1+m.Func.Conditions():] {
		operands = slices.Insert(operands, s.rand.IntN(2), like(s.dtype))
	}
	for range m.Func.Conditions() {
		operands = slices.Insert(operands, 0, like(tensor.Bool))
	}
	// A product leaves the sign of a zero open, which these two would turn into that of an infinity.
	if (m.Func == op.Divide || m.Func == op.Pow) && p.multiplies() && slices.ContainsFunc(operands, hasZero) {
		m = op.Multiply.Map()
	}
	return p.step(m, operands...)
}

func hasZero(n node) bool {
	v := n.known()
	for i := range v.Shape.Count() {
		if isZero(v, i) {
			return true
		}
	}
	return false
}

// exprRandom mixes functions, types, layouts and broadcasts, and ends some runs with a reduction.
func exprRandom(s *suite) {
	for range 18 {
		p, shape := s.problem(), pick(s, tensor.Shape{67}, tensor.Shape{3, 35}, tensor.Shape{18, 3}, s.anyShape(3, 5))
		fresh := func(dtype tensor.DType, shape tensor.Shape) node {
			return p.input(s.anyLayout(s.sprinkle(s.as(dtype).ordinary(shape...), 40, s.as(dtype).edges())))
		}
		values := []node{fresh(s.dtype, shape)}
		x := values[0]
		for range 2 + s.rand.IntN(7) {
			x = p.anyMapOf(x, func(dtype tensor.DType) node {
				if n := pick(s, values...); n.known().DType == dtype && s.oneIn(2) {
					return n
				}
				return fresh(dtype, s.narrowed(shape))
			})
			values = append(values, x)
		}
		if s.oneIn(3) {
			x = p.step(s.as(x.known().DType).anyReduce(len(shape)), x)
		}
		s.solve(p.ask(x))
	}
}

// exprRounding subtracts a product from itself. Only 0 is left if the product was
// rounded first, and not contracted into the subtraction or kept in a wider type.
func exprRounding(s *suite) {
	for _, reduce := range []bool{false, true} {
		p := s.problem()
		a, b := p.input(s.ordinary(70)), p.input(s.ordinary(70))
		product := p.step(op.Multiply.Map(), a, b)
		x := p.step(op.Subtract.Map(), product, p.input(product.known()))
		if reduce {
			x = p.step(along(op.Sum), x)
		}
		s.solve(p.ask(x))
	}
}

// exprLimits passes an expression's limits on inputs and on instructions, and keeps many values alive.
func exprLimits(s *suite) {
	for _, size := range [][2]int{{op.MaxExprInputs, op.MaxExprCode / 2}, {op.MaxExprInputs + 3, op.MaxExprCode}} {
		p := s.problem()
		var inputs, terms []node
		for range size[0] {
			inputs = append(inputs, p.input(s.anyLayout(s.ordinary(s.narrowed(tensor.Shape{3, 350})...))))
		}
		for i := range size[1] {
			terms = append(terms, p.step(op.Multiply.Map(), inputs[i%len(inputs)], pick(s, inputs...)))
		}
		x := terms[len(terms)-1]
		for _, term := range terms[:len(terms)-1] {
			x = p.step(pick(s, addAndSubtract...), x, term)
		}
		s.solve(p.ask(x))
	}
}

func exprLarge(s *suite) {
	for _, axis := range []int{-1, 0, 1} {
		p := s.problem()
		x := p.input(s.anyLayout(s.ordinary(301, 523)))
		y := p.step(op.Multiply.Map(), p.step(op.Subtract.Map(), x, p.input(s.ordinary(523))), x)
		if y = p.step(op.Add.Map(), y, p.input(s.ordinary(301, 1))); axis >= 0 {
			y = p.step(along(op.Sum, axis), y)
		}
		s.solve(p.ask(y))
	}
}
