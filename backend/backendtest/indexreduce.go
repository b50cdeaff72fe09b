package backendtest

import (
	"math"
	"slices"
	"sort"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// slicing returns the shape of a reduction's result, less any axis for top K,
// where each slice of a row-major tensor starts, and where its elements are
// from there.
func slicing(o op.IndexReduce, shape tensor.Shape) (result tensor.Shape, starts, offsets []int) {
	kept, reduced := slices.Clone(shape), slices.Clone(shape)
	for axis, n := range shape {
		if len(o.Axes) > 0 && !slices.Contains(o.Axes, axis) && !slices.Contains(o.Axes, axis-len(shape)) {
			reduced[axis], result = 1, append(result, n)
			continue
		}
		if kept[axis] = 1; o.KeepDims {
			result = append(result, 1)
		}
	}
	return result, positions(kept, shape.Strides()), positions(reduced, shape.Strides())
}

func referenceIndexReduce(o op.IndexReduce, x op.Value) (indices, values op.Value) {
	shape, starts, offsets := slicing(o, x.Shape)
	if o.Top > 0 {
		shape = append(shape, o.Top)
	}
	indices, values = zeros(tensor.Int64, shape...), zeros(x.DType, shape...)
	if o.Int32 {
		indices = zeros(tensor.Int32, shape...)
	}
	places, choose := max(o.Top, 1), chooser(o, x, offsets)
	for slice, start := range starts {
		chosen := choose(start)
		for place := range places {
			i := slice*places + place
			if place < len(chosen) {
				setWhole(indices, i, uint64(chosen[place]))
				copy(elementBytes(values, i), elementBytes(x, start+offsets[chosen[place]]))
				continue
			}
			if set(indices, i, -1); x.DType.IsFloat() {
				set(values, i, complex(nan, 0))
			}
		}
	}
	return indices, values
}

// chooser returns the function that lists a slice's chosen indices, best first.
func chooser(o op.IndexReduce, x op.Value, offsets []int) func(start int) []int {
	if o.Kind == op.First || o.Kind == op.Last {
		holds, walk := condition(o.Where, x), slices.All[[]int]
		if o.Kind == op.Last {
			walk = slices.Backward
		}
		return func(start int) []int {
			for index, offset := range walk(offsets) {
				if holds(start + offset) {
					return []int{index}
				}
			}
			return nil
		}
	}
	beats, isNaN := ranking(o.Kind, x)
	places := max(o.Top, 1)
	return func(start int) (best []int) {
		for index, offset := range offsets {
			passes := func(place int) bool { return beats(start+offset, start+offsets[best[place]]) }
			if o.SkipNaN && isNaN(start+offset) || len(best) == places && !passes(places-1) {
				continue
			}
			best = slices.Insert(best, sort.Search(len(best), passes), index)
			best = best[:min(len(best), places)]
		}
		return best
	}
}

// ranking returns whether x's i-th element is strictly better than its j-th.
func ranking(kind op.Kind, x op.Value) (beats func(i, j int) bool, isNaN func(i int) bool) {
	if x.DType.IsFloat() {
		scores := reals(x)
		for i, value := range scores {
			scores[i] = score(kind, value)
		}
		isNaN = func(i int) bool { return math.IsNaN(scores[i]) }
		return func(i, j int) bool { return scores[i] > scores[j] || isNaN(i) && !isNaN(j) }, isNaN
	}
	scores := make([]uint64, x.Shape.Count())
	for i := range scores {
		n := wholeAt(x, i)
		switch {
		case !isSigned(x.DType):
		case kind == op.Max || kind == op.Min:
			n += 1 << 63
		case int64(n) < 0:
			n = -n
		}
		if scores[i] = n; kind == op.Min || kind == op.AbsMin {
			scores[i] = math.MaxUint64 - n
		}
	}
	return func(i, j int) bool { return scores[i] > scores[j] }, func(int) bool { return false }
}

// score is greatest for the number that an extreme kind chooses.
func score(kind op.Kind, x float64) float64 {
	if kind == op.AbsMax || kind == op.AbsMin {
		x = math.Abs(x)
	}
	if kind == op.Min || kind == op.AbsMin {
		return -x
	}
	return x
}

var indexReduceFamilies = []family{
	{"Lengths", orderedTypes, indexReduceLengths},
	{"Axes", orderedTypes, indexReduceAxes},
	{"Columns", orderedTypes, indexReduceColumns},
	{"Ties", orderedTypes, indexReduceTies},
	{"Special", orderedTypes, indexReduceSpecial},
	{"NaN", floatTypes, indexReduceNaN},
	{"Top", orderedTypes, indexReduceTop},
	{"Conditions", orderedTypes, indexReduceConditions},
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
				var axes []int
				for _, axis := range s.rand.Perm(len(shape)) {
					if subset>>axis&1 == 1 {
						axes = append(axes, axis-pick(s, 0, len(shape)))
					}
				}
				search := s.anySearch(int64(1), 3.5)
				search.Axes, search.KeepDims, search.Int32, search.Values = axes, s.oneIn(2), s.oneIn(2), s.oneIn(2)
				p.end(search, x).end(s.extreme(pick(s, extremes...), 0, axes...), x)
			}
			s.solve(p)
		}
	}
	for _, layout := range layouts {
		deepest := inLayout(s.small(50, slices.Repeat([]int{2, 1, 2, 2}, tensor.MaxRank/4)...), layout)
		s.check(s.extreme(op.Max, 0, 0, 3, 6, 8, 11, 13, 14), deepest)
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
