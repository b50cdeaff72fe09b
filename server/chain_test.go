package server

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// same reports whether two tensors have the same bits, but for those of NaN and the sign of zero.
func same(a, b *tensor.Dense) bool {
	if a.String() != b.String() || a.DType().IsInteger() {
		return a.String() == b.String() && bytes.Equal(a.Bytes(), b.Bytes())
	}
	equal := func(x, y float64) bool { return x == y || math.IsNaN(x) && math.IsNaN(y) }
	wide := func(d *tensor.Dense) []float64 {
		return raw.As[float64](must(tensor.Convert(d, tensor.Complex128)).Bytes())
	}
	return slices.EqualFunc(wide(a), wide(b), equal)
}

var seedCount = flag.Uint64("seeds", 150, "how many random chains to try, of each kind")

func seeds() uint64 {
	if testing.Short() {
		return *seedCount / 5
	}
	return *seedCount
}

// singly computes a caller's terms with one call for each step.
type singly struct {
	*rig
	caller int
	known  map[*term]client.Operand
}

func (s singly) value(t *term) client.Operand {
	if known, ok := s.known[t]; ok {
		return known
	}
	if t.step == nil {
		return t.of[s.caller]
	}
	var operands []client.Operand
	for _, arg := range t.args {
		operands = append(operands, s.value(arg))
	}
	var chain client.Chain
	s.known[t] = must(s.sdk.Run(s.t.Context(), &chain, t.step(&chain, operands)))[0].Dense
	return s.known[t]
}

// results returns what a caller asks Run for.
func (r *recipe) results(caller int) (args []client.RunArg) {
	for _, t := range r.wanted {
		args = append(args, t.of[caller].(client.Ref))
	}
	return args
}

// expectChain returns a caller that runs its whole chain, and must get what the steps gave singly.
func (s singly) expectChain(seed uint64, r *recipe, stats *client.Stats) func() {
	for _, t := range r.wanted {
		s.value(t)
	}
	return func() {
		chain, args := &r.chains[s.caller], r.results(s.caller)
		results, err := s.sdk.Run(s.t.Context(), chain, append(args, client.WithStats(stats))...)
		if err != nil || !slices.EqualFunc(results, r.wanted, func(got client.Result, t *term) bool { return same(got.Dense, s.known[t].(*tensor.Dense)) }) {
			text, _ := s.sdk.Explain(s.t.Context(), chain, args...)
			s.t.Errorf("seed %d, caller %d in a batch of %d: the chain differs from its steps, or %v\n%s", seed, s.caller, stats.BatchSize, err, text)
		}
	}
}

// The first caller occupies the device while the others arrive, and so runs alone.
func TestRandomChainsAgreeWithTheirStepsRunSingly(t *testing.T) {
	withGate(t, func(t *testing.T, rig *rig, g *gated) {
		const callers, faulty = 5, 2
		var stacks, failedStacks uint64
		for seed := range seeds() {
			r := newRecipe(seed, callers)
			shape := r.anyRows()
			x, looksUp := r.own(r.dtype, shape), seed%5 == 0
			if looksUp {
				last := len(shape(0)) - 1
				rows := r.indices(func(int) int { return 7 }, func(caller int) []int { return shape(caller)[:last] })
				x = r.take(r.shared(r.small(r.dtype, false, 7, 6)), rows, 0)
			}
			r.grow(x)

			var stats [callers]client.Stats
			all, stackable := make([]func(), callers), true
			for caller := range all {
				all[caller] = singly{rig, caller, map[*term]client.Operand{}}.expectChain(seed, r, &stats[caller])
				stackable = stackable && strings.Contains(must(rig.sdk.Explain(t.Context(), &r.chains[caller], r.results(caller)...)), "stacks: yes")
			}
			g.counted()
			all[callers-1]()
			alone := g.counted()
			g.together(all, func() {})
			together, stacked := g.counted(), stackable && stats[callers-1].BatchSize == callers-1
			if stackable && together.calls != together.batches || stacked && together.products != 2*alone.products {
				t.Errorf("seed %d: the device saw %+v for one caller and %+v for all, so a stack was given up", seed, alone, together)
			}
			if stacked {
				stacks++
			}
			if !looksUp {
				continue
			}

			x.args[1].of[faulty].(*tensor.Dense).Bytes()[0] = 77
			all[faulty] = func() {
				_, err := rig.sdk.Run(t.Context(), &r.chains[faulty], r.results(faulty)...)
				if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), "take: INDICES holds 77") {
					t.Errorf("seed %d: the caller with a bad index got %v", seed, err)
				}
			}
			if g.together(all, func() {}); stacked && stats[callers-1].BatchSize == callers-1 {
				failedStacks++
			}
		}
		t.Logf("of %d seeds, %d ran as one stack, and %d of those again with a bad index", seeds(), stacks, failedStacks)
		if stacks < seeds()/3 || stacks == seeds() || failedStacks == 0 {
			t.Error("the recipes miss a way to run")
		}
		for _, fused := range []string{"map", "map+reduce", "addmm+map", "addmm+index_reduce"} {
			if rig.metric("linalgd_kernel_duration_seconds", fused) == 0 && !testing.Short() {
				t.Errorf("no recipe ran %s", fused)
			}
		}
	})
}

func TestRandomLoopsAgreeWithTheirStepsRunSingly(t *testing.T) {
	withGate(t, func(t *testing.T, rig *rig, g *gated) {
		const callers = 2
		for seed := range seeds() / 2 {
			r := newRecipe(seed, callers)
			shape, limit, most := r.anyRows(), 1+r.IntN(4), 1+r.IntN(4)
			starts := []*term{r.own(r.dtype, shape), r.own(tensor.Int32, func(int) []int { return nil })}
			var variables []*term
			for _, start := range starts {
				variables = append(variables, r.input(func(caller int) client.Operand {
					return client.NewVariable(oneOf[client.Operand](r, start.of[caller], client.Resident(start.of[caller])))
				}))
			}
			variables[0].bound = 999

			// The next x is drawn from the last step's elements, and a counter may end the loop.
			last := r.whole(r.grow(variables[0]))
			flat := r.add(last.bound, func(h *client.Chain, x []client.Operand) client.Ref { return h.Reshape(x[0], -1) }, last)
			next := []*term{
				r.take(flat, r.indices(func(caller int) int { return flat.of[caller].Shape()[0] }, shape), 0),
				r.apply(op.Add, variables[1], r.input(func(int) client.Operand { return client.Scalar(1) })),
			}
			until := r.apply(op.IsEqual, next[1], r.input(func(int) client.Operand { return client.Scalar(limit) }))

			all := make([]func(), callers)
			for caller := range all {
				chain := &r.chains[caller]
				chain.Repeat(most)
				chain.Until(until.of[caller].(client.Ref))
				s, rounds := singly{rig, caller, nil}, 0
				for current, stop := starts, false; !stop; current = next {
					known := map[*term]client.Operand{}
					for i, v := range variables {
						known[v] = s.value(current[i])
					}
					s.known, rounds = known, rounds+1
					stop = s.value(until).(*tensor.Dense).Bytes()[0] != 0 || rounds == most
				}
				for i, v := range variables {
					chain.Carry(v.of[caller].(client.Variable), next[i].of[caller].(client.Ref))
				}
				var stats client.Stats
				run := s.expectChain(seed, r, &stats)
				all[caller] = func() {
					if run(); stats.Rounds != rounds {
						t.Errorf("seed %d, caller %d: the loop ran %d rounds, want %d", seed, caller, stats.Rounds, rounds)
					}
				}
			}
			g.together(all, func() {})
		}
	})
}

func TestAStackOutlivesACancelledMember(t *testing.T) {
	withGate(t, func(t *testing.T, r *rig, g *gated) {
		base := client.Resident(ramp(1, 8, 50))
		doomed, cancel := context.WithCancel(t.Context())
		var callers []func()
		for i, ctx := range []context.Context{t.Context(), t.Context(), doomed, t.Context(), t.Context()} {
			query := ramp(i, 8)
			want := must(r.sdk.AddMM(ctx, query, base))
			callers = append(callers, func() {
				var stats client.Stats
				got, err := r.sdk.AddMM(ctx, query, base, client.WithStats(&stats))
				switch {
				case ctx == doomed && !errors.Is(err, context.Canceled):
					t.Errorf("the cancelled caller got %v", err)
				case ctx != doomed && (err != nil || !same(got, want) || i > 0 && stats.BatchSize != 3):
					t.Errorf("caller %d: %v in a batch of %d", i, err, stats.BatchSize)
				}
			})
		}
		g.together(callers, cancel)
		r.expectMetric(5+2, "linalgd_kernel_duration_seconds", "addmm")
	})
}

// A batch of rows cannot be read as one matrix beside a C that differs from caller to caller.
func TestCallersThatCannotStackAreNotBatchedAsAStack(t *testing.T) {
	withGate(t, func(t *testing.T, r *rig, g *gated) {
		w := client.Resident(ramp(1, 8, 6))
		var callers []func()
		for i := range 5 {
			x, c := ramp(i, 2, 3, 8), client.Plus(ramp(i%2))
			want := must(r.sdk.AddMM(t.Context(), x, w, c))
			callers = append(callers, func() {
				if got, err := r.sdk.AddMM(t.Context(), x, w, c); err != nil || !same(got, want) {
					t.Errorf("caller %d: the result differs from that of the call alone, or %v", i, err)
				}
			})
		}
		g.counted()
		g.together(callers, func() {})
		if seen := g.counted(); seen.calls != seen.batches || seen.products >= len(callers) {
			t.Errorf("the device saw %+v, want each batch as one call, and a stack among them", seen)
		}
	})
}
