package ctl

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
)

func init() {
	operations = append(operations, &operation{
		name: "reduce", usage: "the elements of each slice of X, combined into one", operands: "X",
		example: "x.npy --op sum --axis 0,2",
		define:  defineReduce,
	}, &operation{
		name: "softmax", usage: "exp(X) over its sum, in each slice along an axis", operands: "X",
		example: "scores.npy --axis 0", types: op.Floats, define: defineSoftmax,
	})
}

func defineReduce(s *step) appender {
	var kinds []client.Kind
	for _, row := range op.Reducers[1:] {
		kinds = append(kinds, client.Kind(row.Name))
	}
	kind := s.reductionFlags(kinds...)
	return func(chain *client.Chain, x []client.Operand) client.Ref {
		return chain.Reduce(x[0], *kind, s.options...)
	}
}

func defineSoftmax(s *step) appender {
	axis := s.axisFlag(-1)
	return func(chain *client.Chain, x []client.Operand) client.Ref { return chain.Softmax(x[0], *axis) }
}

// reductionFlags declares the flags that reduce and index-reduce share.
func (s *step) reductionFlags(kinds ...client.Kind) *client.Kind {
	kind := new(client.Kind)
	s.flag("op", fmt.Sprint("the `KIND`, one of ", kinds), setTo(kind, oneOf(kinds...))).Required = true
	valueOption(s, "axis", "reduce these `AXES`, such as 0,2 or -1 (default: all)", parseIntegers,
		func(axes []int) client.CallOption { return client.Axes(axes...) })
	s.toggleOption("keepdims", "keep the reduced axes, with length 1", client.KeepDims())
	return kind
}

func parseIntegers(text string) ([]int, error) {
	var list []int
	for word := range strings.SplitSeq(text, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil {
			return nil, errors.New("whole numbers such as 1, -1 or 0,2 are needed")
		}
		list = append(list, n)
	}
	return list, nil
}
