package compile

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

var update = flag.Bool("update", false, "rewrite the golden files")

type example struct {
	name  string
	chain chain
}

var (
	add, multiply = op.Add.Map(), op.Multiply.Map()
	sum           = op.Reduce{Func: op.Sum, Axes: []int{1}}
	matrix        = single(product, f32(3, 4), f32(4, 5), f32(5))
	square        = single(product, f32(3, 4), f32(4, 3))
	flatten       = op.Reshape{Shape: []int{-1}}
	everyOther    = op.Slice{Axis: -1, Stop: math.MaxInt, Step: 2}
	// iteration is x = exp(W)·x, until the sum of x is below a bound.
	iteration = single(plainExp, f32(3, 3), f32(3), f32()).withOperands(1).then(product, result(0), input(1)).
			then(op.Reduce{Func: op.Sum}, result(1)).then(op.IsLess.Map(), result(2), input(2)).
			asking(result(1)).repeated(9, op.Carry{Input: 1, Next: result(1)}).until(result(3))
)

// segments searches b, which is made from the concatenation of some parts.
func segments(o op.Concat, b op.Ref, parts ...op.Spec) chain {
	return single(o, append(parts, f32(3, 4))...).withOperands(len(parts)).then(product, input(len(parts)), b).then(along(1), result(1))
}

func attention(shape ...int) chain {
	swap := op.Permute{Axes: []int{0, 2, 1}}
	return single(swap, f32(shape...), f32(shape...), f32(shape...)).withOperands(1).then(product, input(1), result(0)).
		then(op.Softmax{Axis: -1}, result(1)).then(product, result(2), input(2))
}

// examples has, for each pass, chains that it changes and chains that it must leave alone.
var examples = map[string][]example{
	"fold_views": {
		{"views of views", single(op.Permute{Axes: []int{1, 0}}, f32(4, 6)).then(op.Slice{Start: 4, Stop: 0, Step: -2}, result(0)).then(plainExp, transposed(result(1)))},
		{"a reshape that strides express", single(everyOther, f32(4, 6)).then(flatten, result(0)).then(plainExp, result(1))},
		{"one that they cannot", single(flatten, columnMajor(f32(4, 6))).then(plainExp, result(0))},
		{"a view that is a result", single(everyOther, f32(4, 6))},
	},
	"lower": {
		{"a vector by a batch", single(product, f32(4), f32(2, 4, 5), f32(2, 5))},
		{"a batch by a vector", single(product, f32(2, 3, 4), f32(4), f32(2, 3))},
		{"a function and a reduction", exps(1, f32(2, 3)).then(sum, result(0))},
		{"a sparse sum", single(add, sparse(2, 3, 1), f32(3))},
		{"matrices", single(product, columnMajor(f32(3, 4)), f32(4, 5), f32(3, 1))},
		{"C is a row", single(product, f32(3, 4), f32(4, 3), f32(3))},
		{"A is a vector", single(product, f32(4), f32(4, 5), f32(5))},
		{"B is a vector", single(product, f32(3, 4), f32(4), f32(3))},
		{"both are vectors", single(product, f32(4), f32(4), f32())},
		{"beta is 0", single(op.AddMM{Alpha: 1}, f32(3, 4), f32(4, 5), f32(5))},
		{"alpha is 0", single(op.AddMM{Beta: 1}, f32(3, 4), f32(4), f32())},
	},
	"segment_search": {
		{"rows, one part column-major and one empty", segments(op.Concat{}, transposed(result(0)), f32(5, 4), columnMajor(f32(2, 4)), f32(0, 4))},
		{"columns", segments(op.Concat{Axis: -1}, result(0), f32(4, 5), f32(4, 2))},
		{"a single part", segments(op.Concat{}, transposed(result(0)), f32(5, 4))},
		{"parts of the inner axis", segments(op.Concat{}, result(0), f32(1, 5), f32(3, 5))},
	},
	"hoist": {
		{"what no carried value reaches", iteration},
		{"a result stays", iteration.asking(result(0))},
	},
	"fuse_epilogue": {
		{"a bias and a function", single(product, f32(3, 4), f32(4), f32(3)).withOperands(2).then(add, input(2), result(0)).then(plainExp, result(1))},
		{"another type", square.then(op.IsLess.Map(), result(0), result(0))},
		{"a sparse product", single(product, sparse(3, 4, 2), f32(4)).then(plainExp, result(0))},
	},
	"form_blocks": {
		{"attention", attention(8, 4096, 64)},
		{"small attention", attention(8, 64, 64)},
		{"a step that cannot be split by rows stays outside", attention(8, 4096, 64).then(plainExp, input(2)).then(product, result(2), result(4))},
		{"a softmax down columns", single(product, f32(4096, 8), f32(8, 4096)).then(op.Softmax{}, result(0))},
	},
	"carry": {
		{"a value that is read", iteration},
		{"one that is not", single(plainExp, f32(3), f32(3)).withOperands(1).repeated(2, op.Carry{Input: 1, Next: result(0)})},
	},
	"pack": {
		{"a leading dimension", single(op.Slice{Axis: 1, Stop: 3, Step: 1}, f32(3, 6)).then(product, result(0), result(0))},
		{"gaps in both directions", single(everyOther, f32(3, 6)).then(product, result(0), input(0))},
		{"a transposed softmax", square.then(op.Softmax{}, transposed(result(0)))},
		{"transposes need no copy", square.then(along(0), transposed(result(0)))},
	},
	"prune": {
		{"unread", exps(3, f32(2)).then(add, input(0), result(0))},
		{"an empty result", exps(2, f32(2, 0))},
		{"an unread C", exps(1, f32(2, 2)).then(op.AddMM{Alpha: 1}, input(0), input(0), result(0))},
		{"an unread A", exps(1, f32(2, 2)).then(op.AddMM{Beta: 1}, result(0), input(0))},
		{"no rows, but a row offset", single(add, sparse(0, 0, 0), sparse(0, 0, 0))},
	},
	"fuse_maps": {
		{"a run", single(add, f32(2, 3), f32(3)).then(plainExp, result(0)).then(multiply, result(1), input(0))},
		{"a value that the run reads twice", exps(2, f32(3)).then(add, result(0), result(1))},
		{"into a reduction", single(multiply, f32(2, 3), f32(3)).then(sum, result(0))},
		{"a result is kept", exps(2, f32(3)).asking(result(0), result(1))},
		{"broadcasting would repeat work", single(add, f32(3), f32(3), f32(2, 3)).withOperands(2).then(add, result(0), input(2))},
		{"a transposed reader", exps(1, f32(3, 3)).then(add, result(0), transposed(result(0)))},
	},
	"fuse_search": {
		{"rows", matrix.then(along(1), result(0))},
		{"columns", matrix.then(along(-2), result(0))},
		{"transposed rows", matrix.then(along(1), transposed(result(0)))},
		{"transposed columns", matrix.then(along(0), transposed(result(0)))},
		{"a kept axis", matrix.then(op.IndexReduce{Kind: op.Min, Axes: []int{0}, KeepDims: true}, result(0))},
		{"top values", matrix.then(op.IndexReduce{Kind: op.AbsMin, Axes: []int{1}, Top: 2}, result(0)).asking(values(1))},
		{"a dead second reader", matrix.then(plainExp, result(0)).then(along(1), result(0))},
		{"A is a vector", single(product, f32(4), f32(4, 5)).then(along(), result(0))},
		{"B is a vector", single(product, f32(3, 4), f32(4)).then(along(), result(0))},
		{"two pairs", matrix.then(product, input(0), input(1)).then(along(0), result(1)).then(along(1), result(0)).asking(result(2), result(3))},
		{"a mask", single(product, f32(3, 4), f32(4, 5), dense(tensor.Bool, 3, 1)).withOperands(2).
			then(op.IndexReduce{Kind: op.Max, Axes: []int{0}, Among: true}, result(0), input(2))},
		{"a batch that shares B", single(product, f32(2, 3, 4), f32(4, 5)).then(along(2), result(0))},
		{"one that does not", single(product, f32(2, 3, 4), f32(2, 4, 5)).then(along(2), result(0))},
		{"the product is a result", square.then(along(1), result(0)).asking(result(0), result(1))},
		{"a second reader", square.then(along(1), result(0)).then(along(0), result(0)).asking(result(1), result(2))},
		{"both axes", square.then(along(), result(0))},
		{"both axes, transposed", square.then(along(0, 1), transposed(result(0)))},
		{"a condition", square.then(op.IndexReduce{Kind: op.First, Axes: []int{1}, Where: op.Where{Condition: op.NaN}}, result(0))},
		{"k is 0", single(product, f32(3, 0), f32(0, 3)).then(along(1), result(0))},
		{"alpha is 0", single(op.AddMM{Beta: 1}, f32(3, 4), f32(4, 3), f32(3)).then(along(1), result(0))},
	},
	"layout": {
		{"the state of a loop comes first", iteration},
		{"places are reused", square.then(product, result(0), result(0)).then(product, result(1), result(1)).then(product, result(2), result(2))},
		{"results take no place", square.then(product, result(0), result(0)).asking(result(0), result(1))},
	},
}

// withOperands leaves the first step only so many of the inputs.
func (c chain) withOperands(n int) chain {
	c.Links[0].Operands = c.Links[0].Operands[:n]
	return c
}

// Each golden file shows its pass's examples before and after it.
func TestPasses(t *testing.T) {
	for i, pass := range passes {
		t.Run(pass.name, func(t *testing.T) {
			var got strings.Builder
			for _, e := range examples[pass.name] {
				p, err := Check(op.Chain(e.chain))
				if err != nil {
					t.Fatalf("%s: %v", e.name, err)
				}
				for _, earlier := range passes[:i] {
					earlier.run(p)
				}
				before, after := p.String(), "unchanged\n"
				if pass.run(p); p.String() != before {
					after = "becomes\n" + p.String()
				}
				fmt.Fprintf(&got, "== %s\n%s-- %s\n", e.name, before, after)
			}
			path := filepath.Join("testdata", pass.name+".golden")
			if *update {
				if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || len(want) == 0 || got.String() != string(want) {
				t.Errorf("%s (%v) is not what the pass gives; -update rewrites it:\n%s", path, err, &got)
			}
		})
	}
}
