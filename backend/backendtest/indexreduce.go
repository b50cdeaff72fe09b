package backendtest

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

var indexReduceFamilies = []family{
	{"Lengths", orderedTypes, indexReduceLengths},
	{"Axes", orderedTypes, indexReduceAxes},
	{"Columns", orderedTypes, indexReduceColumns},
	{"Ties", orderedTypes, indexReduceTies},
	{"Special", orderedTypes, indexReduceSpecial},
	{"NaN", floatTypes, indexReduceNaN},
	{"Top", orderedTypes, indexReduceTop},
	{"Conditions", orderedTypes, indexReduceConditions},
	{"Among", orderedTypes, indexReduceAmong},
	{"Among" + large, float32Only, indexReduceAmongLarge},
	{large, []tensor.DType{tensor.Int16, tensor.Float32, tensor.Float64}, indexReduceLarge},
}

var extremes = []op.Kind{op.Max, op.Min, op.AbsMax, op.AbsMin}

// extreme is a reduction with its other options drawn at random.
func (s *suite) extreme(kind op.Kind, top int, axes ...int) op.IndexReduce {
	return op.IndexReduce{
		Kind: kind, Axes: axes, Top: top,
		KeepDims: top == 0 && s.oneIn(3), SkipNaN: s.oneIn(2), Int32: s.oneIn(3), Values: !s.oneIn(3),
	}
}

// checkExtremes checks every extreme kind on the rows of a matrix, stored in
// either order, with and without skipping NaN.
func (s *suite) checkExtremes(x op.Value, top int) {
	p := s.problem()
	for _, layout := range layouts {
		stored := p.input(inLayout(x, layout))
		for _, kind := range extremes {
			o := s.extreme(kind, top, 1)
			if p.end(o, stored); s.dtype.IsFloat() {
				o.SkipNaN = !o.SkipNaN
				p.end(o, stored)
			}
		}
	}
	s.solve(p)
}

func indexReduceLengths(s *suite) {
	for _, n := range awkwardLengths {
		s.check(s.extreme(pick(s, extremes...), 0), s.ordinary(n))
		s.check(s.extreme(pick(s, extremes...), 0, 1), s.ordinary(5, n))
		s.check(s.extreme(pick(s, extremes...), 0, 0), s.ordinary(5, n))
	}
	// The winner stands at every position in turn.
	const n = 70
	x := s.filled(0, n, n)
	for i := range n {
		set(x, i*n+i, 1)
	}
	for axis := range 2 {
		s.check(s.extreme(op.Max, 0, axis), x)
		for _, kind := range []op.Kind{op.First, op.Last} {
			s.check(op.IndexReduce{Kind: kind, Axes: []int{axis}, Where: op.Where{Condition: op.Greater}}, x)
		}
	}
}

func indexReduceAxes(s *suite) {
	for _, shape := range []tensor.Shape{{}, {1}, {1, 9}, {9, 1}, {3, 1, 5}, {4, 3, 2, 5}} {
		for _, layout := range layouts {
			p := s.problem()
			x := p.input(inLayout(s.small(9, shape...), layout))
			for subset := range 1 << len(shape) {
				axes := s.axes(len(shape), subset)
				search := s.anySearch(int64(1), 3.5)
				search.Axes, search.KeepDims, search.Int32, search.Values = axes, s.oneIn(2), s.oneIn(2), s.oneIn(2)
				p.end(search, x).end(s.extreme(pick(s, extremes...), 0, axes...), x)
			}
			s.solve(p)
		}
	}
	for _, layout := range layouts {
		deep := inLayout(s.small(50, slices.Repeat([]int{2, 1, 2, 2}, tensor.MaxRank/4)...), layout)
		s.check(s.extreme(op.Max, 0, 0, 3, 6, 8, 11, 13, 14), deep)
		s.check(s.extreme(op.AbsMin, 5, 0, 2), inLayout(s.small(9, 6, 5, 40), layout))
		s.check(s.extreme(op.Min, 0, 1), inLayout(s.small(9, 3, 40, 37), layout))
		s.check(s.extreme(op.Max, 0, 1), inLayout(s.ordinary(0, 3), layout))
	}
}

// The rows are whole vectors, so a kernel may search many columns at once.
func indexReduceColumns(s *suite) {
	for _, shape := range []tensor.Shape{{1, 1, 16}, {3, 7, 24}, {1, 131, 136}, {2, 1030, 16}} {
		p := s.problem()
		x := p.input(s.sprinkle(s.small(40, shape...), 3*shape[1], s.edges()))
		for _, kind := range extremes {
			search := s.anySearch(int64(39), 38.5)
			search.Axes, search.Values = []int{1}, true
			p.end(search, x).end(s.extreme(kind, 0, 1), x)
		}
		s.solve(p)
	}
	s.check(op.IndexReduce{Kind: op.First, Axes: []int{0}, Where: op.Where{Condition: op.NotEqual, Value: 3.5}}, zeros(s.dtype, 0, 16))
}

func indexReduceTies(s *suite) {
	for _, shape := range []tensor.Shape{{37, 5}, {9, 70}, {2, 700}} {
		s.checkExtremes(s.small(2, shape...), 0)
		s.checkExtremes(s.filled(1, shape...), 0)
		s.checkExtremes(s.among(s.vector(0, negativeZero), shape...), 0)
		s.checkExtremes(s.sprinkle(s.filled(2, shape...), shape[1]/4, s.vector(-3, -1, 1, 3)), 0)
	}
}

func indexReduceSpecial(s *suite) {
	edges := s.edges()
	n := edges.Shape[0]
	for _, length := range []int{1, 2, 41} {
		// Each slice is all one edge value, which may be a kernel's starting value.
		s.checkExtremes(stretch(reshape(edges, n, 1), tensor.Shape{n, length}), 0)
	}
	s.checkExtremes(s.special(150, 3), 0)
	s.checkExtremes(s.sprinkle(s.ordinary(20, 75), 30, edges), 0)
	s.checkExtremes(s.noise(9, 130), 0)
	s.checkExtremes(s.uniform(-100, -1, 9, 45), 0)
}

func indexReduceNaN(s *suite) {
	nans := s.vector(nan, -nan)
	for _, n := range []int{3, 41, 300} {
		for _, top := range []int{0, 3} {
			s.checkExtremes(s.among(nans, 3, n), top)
			s.checkExtremes(s.sprinkle(s.ordinary(11, n), n, nans), top)
			s.checkExtremes(s.sprinkle(s.among(nans, 11, n), n, s.vector(-inf, inf, 0, 1)), top)
		}
	}
}

func indexReduceTop(s *suite) {
	for _, size := range [][3]int{{3, 1, 1}, {19, 9, 1}, {5, 9, 9}, {3, 130, 10}, {2, 200, 33}} {
		s.checkExtremes(s.sprinkle(s.small(5, size[0], size[1]), 9, s.edges()), size[2])
	}
	for _, size := range [][2]int{{700, 16}, {700, 129}, {300, 300}, {2100, 1100}} {
		s.check(s.extreme(pick(s, extremes...), size[1], -1), s.anyLayout(s.sprinkle(s.ordinary(2, size[0]), 5, s.edges())))
	}
	// Each element of a sorted slice displaces one of the best so far, or none does.
	sorted := zeros(s.dtype, 1, 120)
	for i := range sorted.Shape[1] {
		set(sorted, i, complex(float64(i), 0))
	}
	s.checkExtremes(sorted, 7)
	s.check(s.extreme(op.Max, 1), s.ordinary())
}

func indexReduceLarge(s *suite) {
	// The few extremes tie with one another from different threads' shares.
	const n = 300_000
	common := s.among(s.vector(2, 3, 4), n/100)
	rare := func() op.Value {
		return s.sprinkle(reshape(stretch(common, tensor.Shape{100, n / 100}), n), n/12, s.vector(-5, 1, 5))
	}
	p := s.problem()
	clean := rare()
	long := p.input(clean)
	p.end(s.extreme(op.Max, 0), long).end(s.extreme(op.AbsMin, 20), long)
	for _, kind := range []op.Kind{op.First, op.Last} {
		p.end(op.IndexReduce{Kind: kind, Where: op.Where{Condition: op.Less, Value: int64(2)}}, long)
	}
	if s.dtype.IsFloat() {
		spoiled := p.input(s.sprinkle(rare(), n/3, s.vector(nan)))
		p.end(op.IndexReduce{Kind: op.Min}, spoiled).end(op.IndexReduce{Kind: op.AbsMax, SkipNaN: true}, spoiled)
		p.end(op.IndexReduce{Kind: op.Last, Where: op.Where{Condition: op.Inf}}, long)
	}
	s.solve(p)
	s.check(s.extreme(op.Min, 0, 0), reshape(clean, n/3, 3))
	s.check(s.extreme(op.Max, 0, 1), reshape(clean, n/40, 40))
	s.check(s.extreme(op.Max, 0, 0), reshape(clean, 300, n/300))
	s.check(s.extreme(op.AbsMax, 3, 0, 2), reshape(clean, 100, 3, n/300))
	s.check(s.extreme(op.Max, 5000), s.ordinary(70001))
}

// mask draws bools of which about one in so many is true.
func (s *suite) mask(every int, shape ...int) op.Value {
	bools := s.as(tensor.Bool)
	return bools.sprinkle(zeros(tensor.Bool, shape...), every, bools.vector(1))
}

func among(o op.IndexReduce) op.IndexReduce {
	o.Among = true
	return o
}

// indexReduceAmong hides NaNs and winners, and leaves slices with too few elements or
// with only those that a kernel might use as its starting value.
func indexReduceAmong(s *suite) {
	for _, shape := range []tensor.Shape{{5}, {9, 70}, {2, 600}, {3, 17, 16}} {
		for _, every := range []int{2, 20} {
			p, axis := s.problem(), s.rand.IntN(len(shape))
			x := p.input(s.anyLayout(s.sprinkle(s.small(9, shape...), 2, s.edges())))
			full, narrow := p.input(s.anyLayout(s.mask(every, shape...))), p.input(s.anyLayout(s.mask(every, s.narrowed(shape)...)))
			search := s.anySearch(int64(1), 3.5)
			search.Axes, search.Values = []int{axis}, true
			p.end(among(search), x, pick(s, full, narrow))
			p.end(among(s.extreme(pick(s, extremes...), 0, -1)), x, full)
			p.end(among(s.extreme(pick(s, extremes...), 0, s.axes(len(shape), s.rand.Int())...)), x, narrow)
			s.solve(p.end(among(s.extreme(pick(s, extremes...), min(pick(s, 3, 40, 300), shape[axis]), axis)), x, pick(s, full, narrow)))
		}
	}
}

func indexReduceAmongLarge(s *suite) {
	p := s.problem()
	x, mask := p.input(s.small(999, 150_000)), p.input(s.mask(40, 150_000))
	p.end(among(s.extreme(op.Max, 0)), x, mask).end(among(s.extreme(op.Min, 20)), x, mask)
	s.solve(p.end(among(op.IndexReduce{Kind: op.Last, Where: op.Where{Condition: op.Greater, Value: int64(990)}}), x, mask))
}
