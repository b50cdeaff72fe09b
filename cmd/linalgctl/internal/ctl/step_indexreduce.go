package ctl

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/linalgd/linalgd/client"
)

func init() {
	operations = append(operations, &operation{
		name: "index-reduce", usage: "the index of a chosen element in each slice of X", operands: "X",
		example: "scores.npy --op max --axis 1 --top 10 --values best.npy",
		define:  defineIndexReduce,
	})
}

func defineIndexReduce(s *step) appender {
	conditions := []client.Condition{
		client.Equal, client.NotEqual, client.Less, client.LessEqual, client.Greater, client.GreaterEqual,
		client.AbsLess, client.AbsLessEqual, client.AbsGreater, client.AbsGreaterEqual,
		client.Near, client.NotNear, client.Inf, client.NaN, client.Finite, client.NotFinite,
	}
	kind := s.reductionFlags(client.Max, client.Min, client.AbsMax, client.AbsMin, client.First, client.Last)
	valueOption(s, "top", "choose the best `K`, along a new last axis", between(1, math.MaxInt), client.Top)
	s.flag("among", "choose only where this bool `OPERAND` is true", setTo(&s.mask, nonEmpty))
	s.toggleOption("skip-nan", "never choose NaN", client.SkipNaN())
	valueOption(s, "where", fmt.Sprint("the `CONDITION` of first and last, one of ", conditions), oneOf(conditions...), client.Where)
	valueOption(s, "value", "the `NUMBER` that the condition compares with (default: 0)", parseAgainst,
		func(against client.CallOption) client.CallOption { return against })
	valueOption(s, "eps", "the `TOLERANCE` of near and not-near (default: 1e-5)", parseReal, client.Eps)
	s.toggleOption("int32", "give int32 indices, not int64", client.Int32Indices())
	s.flag("values", "write the chosen elements to this `FILE`", setTo(&s.values, parseOutput))
	return func(chain *client.Chain, x []client.Operand) client.Ref {
		if s.mask != "" {
			s.options = append(s.options, client.Among(x[1]))
		}
		return chain.IndexReduce(x[0], *kind, s.options...)
	}
}

// parseAgainst keeps an integer exact.
func parseAgainst(text string) (client.CallOption, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return client.Against(n), nil
	}
	if n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64); err == nil {
		return client.Against(n), nil
	}
	x, err := parseReal(text)
	return client.Against(x), err
}
