package client_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
)

// show returns a result's type, shape and elements.
func show(d *tensor.Dense) string {
	return fmt.Sprint(d, " ", must(tensor.Values[float64](must(tensor.Convert(d, tensor.Float64)))))
}

func TestEachFunctionHasItsMethod(t *testing.T) {
	c := linalgtest.New(t)
	for _, row := range op.Functions[1:] {
		name := strings.ReplaceAll(strings.Replace(row.Name, "where", "select", 1), "_", "")
		var chain client.Chain
		var method reflect.Value
		for m, value := range reflect.ValueOf(&chain).Methods() {
			if strings.EqualFold(m.Name, name) {
				method = value
			}
		}
		if !method.IsValid() {
			t.Fatalf("Chain has no method for %s", row.Name)
		}
		var args []reflect.Value
		for _, x := range row.Example[:len(row.Operands)] {
			args = append(args, reflect.ValueOf(client.Scalar(x)))
			if row.Types == op.Bools {
				args[len(args)-1] = reflect.ValueOf(client.Scalar(x != 0))
			}
		}
		if name == "cast" {
			args = append(args, reflect.ValueOf(tensor.Int8))
		}
		result := method.Call(args)[0].Interface().(client.Ref)
		if text := must(c.Explain(t.Context(), &chain, result)); !strings.Contains(text, "= "+row.Name+"(") {
			t.Errorf("the method for %s gives\n%s", row.Name, text)
		}
		got := must(tensor.Values[float64](must(tensor.Convert(must(c.Run(t.Context(), &chain, result))[0].Dense, tensor.Float64))))
		if want := row.Example[len(row.Operands)]; math.Abs(got[0]-want) > 1e-14 {
			t.Errorf("%s of %v gives %v", row.Name, row.Example, got)
		}
	}
}

func TestArraySteps(t *testing.T) {
	c := linalgtest.New(t)
	x, batch := must(tensor.New([]float32{1, 2, 3, 4, 5, 6}, 2, 3)), must(tensor.New([]float32{1, 2, 3, 4}, 2, 1, 2))
	big, at := must(tensor.New([]int64{1 << 53, 1<<53 + 1}, 2)), must(tensor.New([]int32{2, -1}, 2))
	sparse := must(tensor.ToCOO(x))
	for want, build := range map[string]func(*client.Chain) client.Ref{
		"float32 2×3 [0.5 1 1.5 2 2.5 3]": func(h *client.Chain) client.Ref { return h.Multiply(client.Scalar(0.5), x) },
		"bool [2] [0 1]":                  func(h *client.Chain) client.Ref { return h.Equal(big, client.Scalar(1<<53+1)) },
		"float64 [2] [1 2.5]": func(h *client.Chain) client.Ref {
			return h.Select(h.Greater(at, client.Scalar(0)), client.Scalar(1), client.Scalar(2.5))
		},
		"float32 3×2 [3 6 2 5 1 4]": func(h *client.Chain) client.Ref {
			return h.Permute(h.Slice(x, -1, math.MaxInt, math.MinInt, -1), 1, 0)
		},
		"float32 [8] [1 2 3 4 1 2 3 4]": func(h *client.Chain) client.Ref { return h.Reshape(h.Concat(0, batch, batch), -1) },
		"float32 2×2 [3 9 6 9]":         func(h *client.Chain) client.Ref { return h.Take(x, at, 1, client.Fill(client.Scalar(9))) },
		"float32 2×3 [1 2 3 5 6 7]":     func(h *client.Chain) client.Ref { return h.IndexAdd(x, client.Scalar(1), client.Scalar(1), 0) },
		"float32 2×1 [2 5]":             func(h *client.Chain) client.Ref { return h.Reduce(x, client.Mean, client.Axes(1), client.KeepDims()) },
		"float32 2×1×1 [5 25]":          func(h *client.Chain) client.Ref { return h.AddMM(batch, client.Transposed(batch)) },
		"float32 2×2 [14 32 32 77]":     func(h *client.Chain) client.Ref { return h.AddMM(x, client.Transposed(sparse)) },
		"int64 2×2 [1 0 -1 -1]": func(h *client.Chain) client.Ref {
			return h.IndexReduce(x, client.Max, client.Axes(1), client.Top(2), client.Among(h.Less(x, client.Scalar(3))))
		},
	} {
		var chain client.Chain
		if results, err := c.Run(t.Context(), &chain, build(&chain)); err != nil || show(results[0].Dense) != want {
			t.Errorf("got %v, %v; want %s", results, err, want)
		}
	}
}

func TestVariablesWithOneStartAreDistinct(t *testing.T) {
	one := must(tensor.New([]int64{1}))
	for _, start := range []client.Operand{one, client.Resident(one)} {
		var chain client.Chain
		doubled, counted := client.NewVariable(start), client.NewVariable(start)
		twice, next := chain.Add(doubled, doubled), chain.Add(counted, start)
		chain.Repeat(100)
		chain.Carry(counted, next)
		chain.Carry(doubled, twice)
		chain.Until(chain.Greater(twice, client.Scalar(1000)))
		var stats client.Stats
		results := must(linalgtest.New(t).Run(t.Context(), &chain, twice, next, client.WithStats(&stats)))
		if got := fmt.Sprint(show(results[0].Dense), show(results[1].Dense), stats.Rounds); got != "int64 a scalar [1024]int64 a scalar [11]10" {
			t.Errorf("got %s", got)
		}
	}
}

func TestMistakesInArrayStepsAndLoops(t *testing.T) {
	c := linalgtest.New(t)
	x, small := must(tensor.New([]float32{1, 2, 3}, 3)), must(tensor.New([]int8{1}, 1))
	v := client.NewVariable(x)
	loop := func(finish func(h *client.Chain, sum client.Ref)) func(*client.Chain) client.Ref {
		return func(h *client.Chain) client.Ref {
			sum := h.Add(v, v)
			h.Repeat(2)
			finish(h, sum)
			return sum
		}
	}
	for want, build := range map[string]func(*client.Chain) client.Ref{
		"add: B: ":                      func(h *client.Chain) client.Ref { return h.Add(small, client.Scalar(300)) },
		"multiply: A: ":                 func(h *client.Chain) client.Ref { return h.Multiply(client.Scalar(0.5), small) },
		"an operand is nil":             func(h *client.Chain) client.Ref { return h.AddMM(client.Transposed(nil), client.Scalar(1)) },
		`the function "relu" is not`:    func(h *client.Chain) client.Ref { return h.Map("relu", x) },
		`the kind "absmax" is not`:      func(h *client.Chain) client.Ref { return h.Reduce(x, client.AbsMax) },
		"step 2, take: INDICES holds 3": func(h *client.Chain) client.Ref { return h.Take(h.Exp(x), client.Scalar(3), 0) },
		"must come from NewVariable":    func(h *client.Chain) client.Ref { return h.Exp(client.Variable{}) },
		"a variable starts as a tensor": func(h *client.Chain) client.Ref { return h.Exp(client.NewVariable(h.Exp(x))) },
		"Carry and Until need Repeat":   func(h *client.Chain) client.Ref { sum := h.Add(v, v); h.Carry(v, sum); return sum },
		"the loop has 0 rounds":         loop(func(h *client.Chain, _ client.Ref) { h.Repeat(0) }),
		"no step reads its variable":    loop(func(h *client.Chain, sum client.Ref) { h.Carry(client.NewVariable(x), sum) }),
		"is float32 [3] but step 2":     loop(func(h *client.Chain, sum client.Ref) { h.Carry(v, h.Reduce(sum, client.Sum)) }),
		"a bool of one element":         loop(func(h *client.Chain, sum client.Ref) { h.Until(sum) }),
		"until: a Ref belongs":          loop(func(h *client.Chain, _ client.Ref) { h.Until(client.Ref{}) }),
	} {
		var chain client.Chain
		if _, err := c.Run(t.Context(), &chain, build(&chain)); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInvalid with %q", err, want)
		}
	}
}
