package backendtest

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// mapFamilies returns the cases of every row of op.Functions.
func mapFamilies() []family {
	var families []family
	for f := op.Func(1); f.Known(); f++ {
		row := op.Functions[f]
		add := func(name string, types []tensor.DType, cases func(*suite, op.Map)) {
			families = append(families, family{row.Name + "/" + name, accepted(row.Types, types), func(s *suite) {
				if hasFormula(f) {
					cases(s, s.mapOf(f))
				} else {
					s.failf("%v has no reference: add its formula to functions.go", f)
				}
			}})
		}
		add("Example", allTypes, mapExample)
		add("Lengths", allTypes, mapLengths)
		add("Special", allTypes, mapSpecial)
		add("Broadcast", allTypes, mapBroadcast)
		if len(row.Operands) == 1 {
			add("EveryValue", halfFloats, mapEveryValue)
			add("Range", wideFloats, mapRange)
		}
	}
	return append(families, family{"Shapes", allTypes, mapShapes}, family{large, largeMapTypes, mapLarge})
}

var largeMapTypes = []tensor.DType{tensor.Uint8, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128}

func hasFormula(f op.Func) bool {
	_, ok := formulas[f]
	return ok
}

// mapOf returns a function with parameters that suit the suite's type.
func (s *suite) mapOf(f op.Func) op.Map {
	if f == op.Cast {
		return op.Map{Func: f, To: pick(s, castTargets(s.dtype)...)}
	}
	return f.Map()
}

// anyMap draws a function that accepts the suite's type and has at least so many operands.
func (s *suite) anyMap(operands int) op.Map {
	var choices []op.Func
	for f := op.Func(1); f.Known(); f++ {
		if row := op.Functions[f]; row.Types.Has(s.dtype) && len(row.Operands) >= operands && hasFormula(f) {
			choices = append(choices, f)
		}
	}
	return s.mapOf(pick(s, choices...))
}

// operands draws each of a function's operands, given a suite of its type and its position.
func (s *suite) operands(m op.Map, draw func(s *suite, i int) op.Value) []op.Value {
	values := make([]op.Value, len(op.Functions[m.Func].Operands))
	for i := range values {
		if i < m.Func.Conditions() {
			values[i] = draw(s.as(tensor.Bool), i)
		} else {
			values[i] = draw(s, i)
		}
	}
	return values
}

// mapExample holds both the reference and the device to the row's example.
func mapExample(s *suite, m op.Map) {
	example := op.Functions[m.Func].Example
	operands := s.operands(m, func(s *suite, i int) op.Value { return s.vector(example[i]) })
	s.checkExample(m, operands, example[len(operands)])
}

func (s *suite) checkExample(o op.Op, operands []op.Value, result float64) {
	want := reference(o, operands)[0]
	if err := want.compare(reshape(s.as(want.DType).vector(result), want.Shape...), true); err != nil {
		s.failf("the row's example disagrees with the reference: %w", err)
	}
	s.check(o, operands...)
}

// tabulate checks a function on a few operands. The function that it returns checks
// a tensor of any size that is drawn from those, which must give the same bits.
func (s *suite) tabulate(m op.Map) func(layout op.Layout, shape ...int) {
	const entries = 101
	columns := s.operands(m, func(s *suite, _ int) op.Value { return s.sprinkle(s.ordinary(entries), 5, s.uniform(0, 8, 3)) })
	results := s.solve(s.single(m, columns...))
	return func(layout op.Layout, shape ...int) {
		at := make([]int, tensor.Shape(shape).Count())
		for i := range at {
			at[i] = s.rand.IntN(entries)
		}
		operands := s.operands(m, func(_ *suite, i int) op.Value { return inLayout(lookUp(columns[i], shape, at), layout) })
		if results != nil {
			s.solve(s.single(m, operands...).expecting(lookUp(results[0], shape, at)))
		}
	}
}

func mapLengths(s *suite, m op.Map) {
	check := s.tabulate(m)
	for _, n := range awkwardLengths {
		check(op.RowMajor, n)
	}
	check(op.RowMajor, 0)
	check(op.ColumnMajor, 35, 37)
}

// mapSpecial pairs every edge value with every other, stored and broadcast.
func mapSpecial(s *suite, m op.Map) {
	crossed := func(flip int) []op.Value {
		return s.operands(m, func(s *suite, i int) op.Value {
			edges := s.edges()
			return reshape(edges, append([]int{edges.Shape[0]}, slices.Repeat([]int{1}, i^flip)...)...)
		})
	}
	operands := crossed(0)
	if s.check(m, operands...); len(operands) > 1 {
		s.check(m, crossed(1)...)
		s.check(m, s.operands(m, func(_ *suite, i int) op.Value { return stretch(operands[i], commonShape(operands...)) })...)
	}
	s.check(m, s.operands(m, func(s *suite, _ int) op.Value { return s.noise(701) })...)
	if len(operands) == 2 {
		p := s.problem()
		x := p.input(s.edges())
		s.solve(p.end(m, x, x))
	}
}

// checkShapes gives the shapes to a function's operands in turn, each in its layout.
func (s *suite) checkShapes(m op.Map, shapes [2]tensor.Shape, orders [2]op.Layout) {
	s.check(m, s.operands(m, func(s *suite, i int) op.Value { return inLayout(s.ordinary(shapes[i%2]...), orders[i%2]) })...)
}

// mapBroadcast has the forms for which a function may have kernels of its own.
func mapBroadcast(s *suite, m op.Map) {
	for _, shapes := range [][2]tensor.Shape{{{}, {37}}, {{37}, {}}, {{3, 19}, {19}}, {{3, 1}, {3, 19}}} {
		s.checkShapes(m, shapes, [2]op.Layout{pick(s, layouts...), pick(s, layouts...)})
	}
}

func mapEveryValue(s *suite, m op.Map) {
	x := zeros(s.dtype, 1<<16)
	for i := range x.Shape[0] {
		setWhole(x, i, uint64(i))
	}
	s.check(m, x)
}

// mapRange covers the stretches where an approximation is likely to change its method.
func mapRange(s *suite, m op.Map) {
	n := samples(s.dtype)
	for _, r := range [][2]float64{{-1, 1}, {0.6, 1.5}, {0.999, 1.001}, {-7, 7}, {-40, 40}} {
		s.check(m, s.uniform(r[0], r[1], n))
	}
	overflow, subnormal, vanish := expLimits(s.dtype)
	s.check(m, s.uniform(vanish-1, max(subnormal, -overflow)+1, n))
	s.check(m, s.drawn(tensor.Shape{n}, func() float64 { return math.Exp2(-40 * s.rand.Float64()) }))
	s.check(m, s.uniform(0, formatOf(s.dtype).tiniest/formatOf(s.dtype).eps, 30))
}

// samples is how many operands a range gets. The reference for float64 is slow.
func samples(dtype tensor.DType) int {
	if dtype == tensor.Float32 {
		return 2000
	}
	return 200
}

// mapShapes checks the walk over the operands, which all functions share.
func mapShapes(s *suite) {
	for _, shapes := range [][2]tensor.Shape{
		{{}, {}}, {{}, {37}}, {{5, 37}, {1}}, {{5, 37}, {37}}, {{5, 1}, {5, 37}}, {{35, 37}, {35, 37}}, {{70, 3}, {3}},
		{{35, 24}, {35, 24}}, {{0, 3}, {3}}, {{2, 0}, {2, 1}}, {{3, 4, 5}, {3, 4, 5}}, {{3, 1, 5}, {4, 1}}, {deepest, {2, 2, 2, 1}},
	} {
		for _, a := range layouts {
			for _, b := range layouts {
				s.checkShapes(s.anyMap(2), shapes, [2]op.Layout{a, b})
			}
		}
	}
	for range 30 {
		m, shape := s.anyMap(1), s.anyShape(s.rand.IntN(6), 5)
		s.check(m, s.operands(m, func(s *suite, _ int) op.Value { return s.anyLayout(s.ordinary(s.narrowed(shape)...)) })...)
	}
}

// mapLarge has enough elements to be shared between threads.
func mapLarge(s *suite) {
	rows := 2400 / max(s.dtype.Size(), 4)
	a := s.noise(rows, 523)
	s.tabulate(s.anyMap(2))(op.RowMajor, rows, 523)
	s.check(op.Subtract.Map(), s.ordinary(rows, 1), a)
	s.check(op.Subtract.Map(), inLayout(a, op.ColumnMajor), s.ordinary(523))
	if !isWhole(s.dtype) {
		s.tabulate(plainExp)(op.RowMajor, 270001)
		s.tabulate(op.Map{Func: op.Exp, Alpha: -2})(op.ColumnMajor, 301, 257)
	}
}
