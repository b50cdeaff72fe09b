package compile

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func dense(dtype tensor.DType, shape ...int) op.Spec { return op.Spec{DType: dtype, Shape: shape} }

func f32(shape ...int) op.Spec { return dense(tensor.Float32, shape...) }

func sparse(rows, cols, entries int) op.Spec {
	return op.Spec{DType: tensor.Float32, Shape: tensor.Shape{rows, cols}, Layout: op.CSR, Entries: entries}
}

func columnMajor(s op.Spec) op.Spec {
	s.Layout = op.ColumnMajor
	return s
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

var product = op.AddMM{Alpha: 1, Beta: 1}

func input(i int) op.Ref  { return op.Ref{Source: op.FromInput, Index: i} }
func result(i int) op.Ref { return op.Ref{Source: op.FromStep, Index: i} }
func values(i int) op.Ref { return op.Ref{Source: op.FromValues, Index: i} }

// chain adds builders to op.Chain.
type chain op.Chain

func transposed(r op.Ref) op.Ref {
	r.Transpose = true
	return r
}

func link(o op.Op, operands ...op.Ref) op.Link { return op.Link{Op: o, Operands: operands} }

func single(o op.Op, operands ...op.Spec) chain {
	refs := make([]op.Ref, len(operands))
	for i := range refs {
		refs[i] = input(i)
	}
	return chain{Inputs: operands, Links: []op.Link{link(o, refs...)}, Results: []op.Ref{result(0)}}
}

// then adds a step and makes its result the only one.
func (c chain) then(o op.Op, operands ...op.Ref) chain {
	c.Results = []op.Ref{result(len(c.Links))}
	c.Links = append(slices.Clip(c.Links), link(o, operands...))
	return c
}

func (c chain) asking(results ...op.Ref) chain {
	c.Results = results
	return c
}

func (c chain) repeated(rounds int, carries ...op.Carry) chain {
	c.Loop = &op.Repeat{Rounds: rounds, Carries: carries}
	return c
}

func (c chain) until(flag op.Ref) chain {
	c.Loop.Until = &flag
	return c
}

func compile(t testing.TB, c chain) *Program {
	t.Helper()
	p, err := Compile(op.Chain(c))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var plainExp = op.Exp.Map()

func along(axes ...int) op.IndexReduce { return op.IndexReduce{Kind: op.Max, Axes: axes} }

// exps is a chain of n steps, each reading the one before.
func exps(n int, x op.Spec) chain {
	c := single(plainExp, x)
	for i := range n - 1 {
		c = c.then(plainExp, result(i))
	}
	return c
}

func TestChainErrors(t *testing.T) {
	one := single(plainExp, f32(2, 3))
	huge := dense(tensor.Complex128, 1<<48)
	unread := single(plainExp, f32())
	unread.Inputs = append(unread.Inputs, slices.Repeat([]op.Spec{huge}, 4096)...)
	for _, c := range []struct {
		chain chain
		want  string
	}{
		{chain{}, "the chain has 0 steps"},
		{exps(op.MaxSteps+1, f32()), "the chain has 257 steps, and from 1 to 256 are allowed"},
		{one.asking(), "asks for no result"},
		{one.then(plainExp, result(1)), "step 2, exp: it refers to step 2, which does not come before it"},
		{one.then(plainExp, result(2)).then(plainExp, result(0)), "step 2, exp: it refers to step 3"},
		{one.then(plainExp, values(2)).then(along(), result(0)), "step 2, exp: it refers to step 3"},
		{one.then(plainExp, result(-1)), "it refers to step 0"},
		{one.then(plainExp, values(-1)), "it refers to step 0"},
		{one.then(plainExp, input(1)), "there is no input 2"},
		{one.then(plainExp, input(-1)), "there is no input 0"},
		{one.then(plainExp, values(0)), "step 1 is exp, and only index_reduce chooses values"},
		{one.then(op.Add.Map(), result(0), transposed(result(0))), "step 2, add: A is 2×3 but B is 3×2"},
		{one.then(along(), result(0)).then(plainExp, result(1)), "step 3, exp: X is int64"},
		{one.then(product, result(0), result(0)).asking(result(0)), "step 2, addmm"}, // although nothing reads it
		{one.asking(result(1)), "result 1: there is no step 2"},
		{one.asking(values(9)), "result 1: there is no step 10"},
		{one.asking(result(0), result(0)), "result 2: it is asked for twice"},
		{one.asking(input(0)), "not an input or a transpose"},
		{one.asking(transposed(result(0))), "not an input or a transpose"},
		{single(op.Add.Map(), sparse(2, 2, 1), f32(2, 2)).then(op.Add.Map(), transposed(input(0)), input(1)), "A is sparse and transposed"},
		{one.repeated(0), "the loop has 0 rounds"},
		{one.repeated(2, op.Carry{Input: 1}), "carry 1: there is no input 2"},
		{one.repeated(2, op.Carry{Next: result(0)}, op.Carry{Next: result(0)}), "carry 2: its input is carried twice"},
		{one.repeated(2, op.Carry{Next: input(0)}), "carry 1: only a step's own result"},
		{one.then(sum, result(0)).repeated(2, op.Carry{Next: result(1)}), "carry 1: the input is float32 2×3 but step 2 gives float32 [2]"},
		{one.repeated(2).until(result(0)), "until: step 1 gives float32 2×3, and a bool of one element is needed"},
		{unread, "more than 1152921504606846976 bytes"},
		{exps(op.MaxSteps, huge), "more than 1152921504606846976 bytes"},
	} {
		_, err := Compile(op.Chain(c.chain))
		wantError(t, err, c.want)
	}
}

func TestCompileLeavesTheChainAlone(t *testing.T) {
	c := single(op.AddMM{Alpha: 1, Beta: 1}, f32(4), f32(4, 5), f32(5)).then(along(-1), result(0)).asking(values(1))
	compile(t, c)
	reduce := c.Links[1].Op.(op.IndexReduce)
	if !slices.EqualFunc(c.Inputs, []op.Spec{f32(4), f32(4, 5), f32(5)}, op.Spec.Equal) || reduce.Values || reduce.Axes[0] != -1 {
		t.Errorf("the chain became %+v", c)
	}
}

func TestValuesAreChosenOnlyWhenRead(t *testing.T) {
	c := single(op.IndexReduce{Kind: op.Max, Values: true}, f32(5))
	for want, c := range map[int][]chain{
		1: {c},
		2: {c.asking(values(0)), c.then(plainExp, values(0))},
	} {
		for _, c := range c {
			if step := compile(t, c).Steps[0]; len(step.Results) != want || step.Op.(op.IndexReduce).Values != (want == 2) {
				t.Errorf("%+v compiles to %+v, want %d results", c, step, want)
			}
		}
	}
}

func TestALongRunIsFusedWithinTheLimits(t *testing.T) {
	c := single(add, slices.Repeat([]op.Spec{f32(1000)}, 50)...).withOperands(2)
	for i := range op.MaxSteps - 1 {
		c = c.then(add, result(i), input(min(2+i, 49)))
	}
	p, instructions := compile(t, c), 0
	for _, step := range p.Steps {
		e := step.Op.(op.Expr)
		if instructions += len(e.Code); e.Inputs != len(step.Args) || e.Inputs > op.MaxExprInputs || len(e.Code) > op.MaxExprCode {
			t.Fatalf("%d instructions read %d inputs", len(e.Code), e.Inputs)
		}
	}
	if instructions != op.MaxSteps || len(p.Steps) > 16 || p.Arena != 2*Align(4000) {
		t.Errorf("%d instructions are in %d steps, with an arena of %d bytes", instructions, len(p.Steps), p.Arena)
	}
}

// randomChain draws steps over matrices of many sizes, and keeps those that compile.
func randomChain(r *rand.Rand) chain {
	c := chain{Inputs: []op.Spec{f32(9, 9), f32(9, 40), f32(40, 40), f32(40, 1), f32(9, 0)}}
	refs := []op.Ref{input(0), input(1), input(2), input(3), input(4)}
	for steps := 1 + r.IntN(30); len(c.Links) < steps; {
		a, b, step := refs[r.IntN(len(refs))], refs[r.IntN(len(refs))], len(c.Links)
		a.Transpose = r.IntN(2) == 0
		reduce := op.IndexReduce{Kind: op.Max, Axes: []int{r.IntN(2)}, Top: r.IntN(9)}
		choice := r.IntN(4)
		l := []op.Link{link(product, a, b), link(op.Add.Map(), a, b), link(plainExp, a), link(reduce, a)}[choice]
		if _, err := Compile(op.Chain(c.then(l.Op, l.Operands...))); err != nil {
			continue
		}
		c.Links, refs = append(c.Links, l), append(refs, result(step))
		if choice == 3 {
			refs[len(refs)-1] = values(step)
		}
		if len(c.Links) == steps || r.IntN(4) == 0 {
			c.Results = append(c.Results, result(step))
		}
	}
	return c
}

// The test plays each program, noting which slot last wrote each block of the arena.
func TestLiveIntermediatesNeverOverlap(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 500 {
		c := randomChain(r)
		p := compile(t, c)
		owners := make([]int, p.Arena/Alignment)
		blocks := func(slot int) []int {
			s := p.Slots[slot]
			if slot < p.Inputs || slices.Contains(p.Outputs, slot) || s.Bytes() == 0 {
				return nil
			}
			if s.Offset%Alignment != 0 || s.Offset+s.Bytes() > p.Arena {
				t.Fatalf("%+v: slot %d is misplaced at %d in %d bytes", c, slot, s.Offset, p.Arena)
			}
			return owners[s.Offset/Alignment : Align(s.Offset+s.Bytes())/Alignment]
		}
		for i, step := range p.Steps {
			inUse := slices.Clone(step.Results)
			for _, slot := range step.Results {
				for at := range blocks(slot) {
					blocks(slot)[at] = slot
				}
			}
			for _, arg := range step.Args {
				inUse = append(inUse, arg.Slot)
			}
			for _, slot := range inUse {
				if slices.ContainsFunc(blocks(slot), func(owner int) bool { return owner != slot }) {
					t.Fatalf("%+v: slot %d is overwritten by the end of step %d", c, slot, i)
				}
			}
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	// Half the steps make intermediates that stay alive for the other half to sum.
	wide := single(plainExp, f32(100))
	for len(wide.Links) < op.MaxSteps/2 {
		wide = wide.then(plainExp, input(0))
	}
	for i := range op.MaxSteps / 2 {
		wide = wide.then(op.Add.Map(), result(len(wide.Links)-1), result(i))
	}
	for _, c := range []struct {
		name  string
		chain chain
	}{
		{"OneStep", single(product, f32(8, 8), f32(8, 8))},
		{"Longest", exps(op.MaxSteps, f32(100))},
		{"Widest", wide},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				compile(b, c.chain)
			}
		})
	}
}
