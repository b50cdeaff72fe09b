package backendtest

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func referenceReshape(o op.Reshape, x op.Value) op.Value {
	shape := tensor.Shape(slices.Clone(o.Shape))
	if free := slices.Index(shape, -1); free >= 0 {
		shape[free] = 1
		shape[free] = x.Shape.Count() / shape.Count()
	}
	return reshape(x, shape...)
}

// fromStart counts an axis from the first.
func fromStart(axis int, shape tensor.Shape) int {
	if axis < 0 {
		return axis + len(shape)
	}
	return axis
}

func referencePermute(o op.Permute, x op.Value) op.Value {
	var shape, strides []int
	for _, axis := range o.Axes {
		axis = fromStart(axis, x.Shape)
		shape, strides = append(shape, x.Shape[axis]), append(strides, x.Shape[axis+1:].Count())
	}
	return gather(x, shape, 0, strides)
}

// referenceSlice walks the axis from one end, and keeps each Step-th position that lies
// between the start and the stop.
func referenceSlice(o op.Slice, x op.Value) op.Value {
	axis := fromStart(o.Axis, x.Shape)
	n, start, stop := x.Shape[axis], o.Start, o.Stop
	if start < 0 {
		start += n
	}
	if stop < 0 {
		stop += n
	}
	var between, kept []int
	for i := range n {
		if o.Step > 0 && start <= i && i < stop {
			between = append(between, i)
		} else if back := n - 1 - i; o.Step < 0 && start >= back && back > stop {
			between = append(between, back)
		}
	}
	for count, i := range between {
		if count%o.Step == 0 {
			kept = append(kept, i)
		}
	}
	shape := slices.Clone(x.Shape)
	shape[axis] = len(kept)
	return lookUp(x, shape, alongAxis(x.Shape, axis, kept))
}

// alongAxis lists the elements of a row-major tensor that have the given positions along an axis.
func alongAxis(shape tensor.Shape, axis int, chosen []int) (at []int) {
	inner := shape[axis+1:].Count()
	for outer := range shape[:axis].Count() {
		for _, position := range chosen {
			for i := range inner {
				at = append(at, (outer*shape[axis]+position)*inner+i)
			}
		}
	}
	return at
}

// view adds an input that holds v among other values, and the steps that read v from
// it. Those give it an offset that is not aligned, and perhaps a leading dimension,
// steps to either side and another order of the axes.
func (p *problem) view(v op.Value) node {
	s, rank := p.suite.as(v.DType), len(v.Shape)
	v = inLayout(v, op.RowMajor)
	if rank == 0 || s.oneIn(5) {
		first, count := 1+s.rand.IntN(3), v.Shape.Count()
		stored := s.special(first + count + 1)
		copy(stored.Data[first*v.DType.Size():], v.Data)
		flat := p.step(op.Slice{Start: first, Stop: first + count, Step: 1}, p.shared(p.suite.operand(stored)))
		return p.step(op.Reshape{Shape: v.Shape}, flat)
	}
	order := positions([]int{rank}, []int{1}) // the stored axes, as axes of v
	if s.oneIn(2) {
		order = s.rand.Perm(rank)
	}
	back := make([]int, rank)
	for stored, axis := range order {
		back[axis] = stored
	}
	v = referencePermute(op.Permute{Axes: order}, v)

	shape, cuts := slices.Clone(v.Shape), []op.Slice{}
	for _, axis := range slices.Compact([]int{s.rand.IntN(rank), rank - 1}) {
		step, margin := pick(s, 1, 1, 1, 1, 1, -1, 2, -3), 1+s.rand.IntN(3)
		span := v.Shape[axis] * max(step, -step)
		cut := op.Slice{Axis: axis, Start: margin, Stop: margin + span, Step: step}
		if step < 0 {
			cut.Start, cut.Stop = cut.Stop, cut.Start
		}
		shape[axis], cuts = margin+span+1, append(cuts, cut)
	}
	stored, offset, strides := s.special(shape...), 0, shape.Strides()
	for _, cut := range cuts {
		offset += cut.Start * strides[cut.Axis]
		strides[cut.Axis] *= cut.Step
	}
	for i, at := range positions(v.Shape, strides) {
		copy(elementBytes(stored, offset+at), elementBytes(v, i))
	}
	n := p.shared(p.suite.operand(stored))
	for _, cut := range cuts {
		n = p.step(cut, n)
	}
	return p.step(op.Permute{Axes: back}, n)
}

// inViews runs another family's cases with every dense input read through views.
func inViews(cases func(*suite)) func(*suite) {
	return func(s *suite) {
		s.views = true
		cases(s)
	}
}

var halfAndSingle = []tensor.DType{tensor.Float16, tensor.Float32}

var viewFamilies = []family{
	{"Results", allSizes, viewResults},
	{"Map", allSizes, inViews(viewMaps)},
	{"Expr", halfAndSingle, inViews(exprRandom)},
	{"Reduce", allSizes, inViews(viewReductions)},
	{"Softmax", halfAndSingle, inViews(softmaxAxes)},
	{"IndexReduce", []tensor.DType{tensor.Int8, tensor.Float16, tensor.Float32}, inViews(viewIndexReduce)},
	{"Concat", allSizes, inViews(concatAxes)},
	{"Take", allSizes, inViews(takeAxes)},
	{"IndexAdd", []tensor.DType{tensor.Float16, tensor.Float32, tensor.Complex64}, inViews(indexAddAxes)},
	{"SparseAdd", float32Only, inViews(sparseMixed)},
	{"AddMM", inexactTypes, inViews(viewProducts)},
	{"Batched", halfAndSingle, inViews(addMMBatched)},
	{"Sparse", float32Only, inViews(addMMSparse)},
	{"Fused", halfAndSingle, inViews(viewSearches)},
	{"Segments", float32Only, inViews(fusedSegments)},
	{"Epilogue", halfAndSingle, inViews(epilogueShapes)},
	{large, float32Only, inViews(viewLarge)},
}

// anyView draws a reshape, a permutation or a slice of a shape. A slice may be empty.
func (s *suite) anyView(shape tensor.Shape) op.Op {
	switch choice := s.rand.IntN(3); {
	case choice == 0 && len(shape) > 0:
		axis := s.rand.IntN(len(shape))
		end := func(far int) int { return pick(s, far, far, s.rand.IntN(2*shape[axis]+5)-shape[axis]-2) }
		cut := op.Slice{Axis: axis - pick(s, 0, len(shape)), Start: end(math.MinInt), Stop: end(math.MaxInt), Step: pick(s, 1, 1, 2, 3, math.MaxInt)}
		if s.oneIn(3) {
			cut.Start, cut.Stop, cut.Step = cut.Stop, cut.Start, -cut.Step
		}
		return cut
	case choice == 1:
		return op.Permute{Axes: s.axes(len(shape), -1)}
	}
	left, sides := shape.Count(), []int{}
	for range s.rand.IntN(3) {
		side := 1 + s.rand.IntN(6)
		for left%side != 0 {
			side--
		}
		left, sides = left/side, append(sides, side)
	}
	return op.Reshape{Shape: slices.Insert(sides, s.rand.IntN(len(sides)+1), pick(s, left, -1))}
}

// viewResults asks for views of views, which must then be copied.
func viewResults(s *suite) {
	for range 40 {
		p := s.problem()
		x := p.input(s.anyLayout(s.noise(pick(s, s.anyShape(s.rand.IntN(5), 6), tensor.Shape{36, 70})...)))
		for left := s.rand.IntN(4); left >= 0; left-- {
			if s.oneIn(4) {
				x = x.transposed()
			}
			if x = p.step(s.anyView(x.known().Shape), x); left == 0 || s.oneIn(5) {
				p.ask(x)
			}
		}
		s.solve(p)
	}
}

var viewShapes = []tensor.Shape{{}, {1}, {70}, {5, 37}, {33, 16}, {3, 4, 9}}

func viewMaps(s *suite) {
	for _, shape := range viewShapes {
		for range 3 {
			s.checkShapes(s.anyMap(1), [2]tensor.Shape{shape, pick(s, shape, s.narrowed(shape))}, [2]op.Layout{})
		}
	}
}

func viewReductions(s *suite) {
	for _, shape := range viewShapes {
		for range 3 {
			s.check(s.anyReduce(len(shape)), s.ordinary(shape...))
		}
	}
}

func viewIndexReduce(s *suite) {
	for _, shape := range viewShapes[2:] {
		for axis := range shape {
			s.check(s.extreme(pick(s, extremes...), pick(s, 0, 3), axis), s.ordinary(shape...))
		}
	}
	indexReduceAmong(s)
}

func viewProducts(s *suite) {
	for _, size := range specialSizes {
		for range 6 {
			s.checkProduct(size[0], size[1], size[2], op.RowMajor, op.RowMajor)
		}
	}
	s.checkProducts([3]int{16, 16, 16})
	addMMVectors(s)
}

func viewSearches(s *suite) {
	for _, size := range fusedSizes {
		for axis := range 2 {
			s.checkFused(size, axis, pick(s, 0, 5), s.tying)
		}
	}
	fusedAmong(s)
}

func viewLarge(s *suite) {
	x := s.ordinary(301, 270)
	s.check(op.Subtract.Map(), x, x)
	s.check(along(op.Sum, s.rand.IntN(2)), x)
	s.check(plainProduct, x, s.ordinary(270, 9))
	s.check(plainProduct, s.ordinary(301), x)
}
