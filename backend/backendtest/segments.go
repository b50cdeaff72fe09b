package backendtest

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// checkSegments searches rows that lie in several matrices of the given heights, which
// a concat joins. The operands come from draw, and top is cut to the number of rows.
func (s *suite) checkSegments(queries, k int, heights []int, top int, draw func(shape ...int) op.Value) {
	p, n, byRows := s.problem(), 0, s.oneIn(2)
	var segments []node
	for _, height := range heights {
		v := draw(height, k)
		if n += height; !byRows {
			v = transpose(v)
		}
		if v = s.anyLayout(v); s.views {
			segments = append(segments, p.input(v))
		} else {
			segments = append(segments, p.shared(s.resident(v)))
		}
	}
	operands := []node{p.input(s.anyLayout(draw(queries, k)))}
	if byRows {
		operands = append(operands, p.step(op.Concat{}, segments...).transposed())
	} else {
		operands = append(operands, p.step(op.Concat{Axis: 1}, segments...))
	}
	beside := func() tensor.Shape {
		return pick(s, tensor.Shape{n}, tensor.Shape{queries, n}, tensor.Shape{queries, 1})
	}
	if s.oneIn(2) {
		operands = append(operands, p.input(s.anyLayout(draw(beside()...))))
	}
	reduce, operands := s.extreme(pick(s, extremes...), min(top, n), 1), []node{p.step(s.exactScales(), operands...)}
	if reduce.Among = s.oneIn(2); reduce.Among {
		operands = append(operands, p.input(s.anyLayout(s.mask(pick(s, 2, 20), beside()...))))
	}
	s.solve(p.end(reduce, operands...))
}

// fusedSegments has ties and NaN in several segments, and segments shorter than K.
func fusedSegments(s *suite) {
	spiked := func(shape ...int) op.Value { return s.sprinkle(s.tying(shape...), 150, s.vector(nan, inf, -inf)) }
	for _, heights := range [][]int{{40, 33}, {1, 1}, {0, 17, 0, 1, 70, 2}, {0, 9}, slices.Repeat([]int{3}, 20)} {
		for _, top := range []int{0, 1, 5, 200} {
			s.checkSegments(1, 4, heights, top, pick(s, s.tying, spiked))
			s.checkSegments(7, 4, heights, top, pick(s, s.tying, spiked))
		}
	}
}

func fusedSegmentsLarge(s *suite) {
	s.checkSegments(1, 8, []int{20_000, 3, 9000}, 10, s.rareWinners)
	s.checkSegments(9, 8, []int{500, 9000, 1}, 40, s.rareWinners)
}
