package ctl

import (
	"math"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
)

func init() {
	operations = append(operations,
		&operation{
			name: "reshape", usage: "X's elements, in row-major order, under another shape", operands: "X",
			example: "x.npy --shape 8,-1", define: defineWithList("shape", "the new `LENGTHS`, such as 8,-1", (*client.Chain).Reshape),
		},
		&operation{
			name: "permute", usage: "X with its axes in another order", operands: "X",
			example: "x.npy --axes 2,0,1", define: defineWithList("axes", "X's `AXES` in their new order, such as 2,0,1", (*client.Chain).Permute),
		},
		&operation{
			name: "slice", usage: "X[start:stop:step] along an axis, as in Python", operands: "X",
			example: "x.npy --axis 1 --start 3 --stop -2", define: defineSlice,
		},
		&operation{
			name: "concat", usage: "the operands, joined along an axis", operands: "A [B]...",
			example: "a.npy b.npy --axis 1", define: defineConcat,
		},
		&operation{
			name: "take", usage: "the slices of X at some indices", operands: "X INDICES",
			example: "rows.npy chosen.npy --fill nan", define: defineTake,
		},
		&operation{
			name: "index-add", usage: "X with each slice of VALUES added at its index", operands: "X INDICES VALUES",
			example: "zeros.npy labels.npy 1", types: op.Numeric, define: defineIndexAdd,
		})
}

func defineWithList(name, usage string, method func(*client.Chain, client.Operand, ...int) client.Ref) func(*step) appender {
	return func(s *step) appender {
		var list []int
		s.flag(name, usage, func(text string) (err error) {
			if text != "" { // a scalar has no axes
				list, err = parseIntegers(text)
			}
			return err
		}).Required = true
		return func(chain *client.Chain, x []client.Operand) client.Ref { return method(chain, x[0], list...) }
	}
}

func defineSlice(s *step) appender {
	axis, start, stop, by := s.axisFlag(0), 0, 0, 1
	from := s.flag("start", "the first `POSITION`; a negative one counts from the end", setTo(&start, parseInteger))
	to := s.flag("stop", "the `POSITION` to stop before", setTo(&stop, parseInteger))
	s.flag("step", "take every `N`th, or go backwards if it is negative (default: 1)", setTo(&by, parseInteger))
	return func(chain *client.Chain, x []client.Operand) client.Ref {
		first, last := math.MinInt, math.MaxInt
		if by < 0 {
			first, last = last, first
		}
		if from.IsSet() {
			first = start
		}
		if to.IsSet() {
			last = stop
		}
		return chain.Slice(x[0], *axis, first, last, by)
	}
}

func defineConcat(s *step) appender {
	axis := s.axisFlag(0)
	return func(chain *client.Chain, x []client.Operand) client.Ref { return chain.Concat(*axis, x...) }
}

func defineTake(s *step) appender {
	axis := s.axisFlag(0)
	valueOption(s, "fill", "give this `NUMBER` for an index that is out of range, such as -1", parseNumber, client.Fill)
	return func(chain *client.Chain, x []client.Operand) client.Ref {
		return chain.Take(x[0], x[1], *axis, s.options...)
	}
}

func defineIndexAdd(s *step) appender {
	axis := s.axisFlag(0)
	return func(chain *client.Chain, x []client.Operand) client.Ref {
		return chain.IndexAdd(x[0], x[1], x[2], *axis)
	}
}
