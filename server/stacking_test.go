package server

import (
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

// A builder appends the steps of one of several callers.
type builder func(h *client.Chain, caller int) client.Ref

func TestCallersStack(t *testing.T) {
	w, bias, v := client.Resident(ramp(1, 8, 6)), client.Resident(ramp(2, 6)), client.Resident(ramp(3, 6, 5))
	more, everything := client.Resident(ramp(4, 8, 3)), client.Resident(must(tensor.New([]bool{true, true, true}, 3)))
	order := client.Resident(must(tensor.New([]int64{5, 0, 2}, 3)))
	layers := func(h *client.Chain, x client.Operand) client.Ref {
		return h.AddMM(h.Exp(h.Add(h.AddMM(x, w, client.Alpha(0.125)), bias), client.Alpha(0)), v, client.Plus(h.AddMM(h.AddMM(x, w), v)))
	}
	for name, build := range map[string]builder{
		"vectors":           func(h *client.Chain, i int) client.Ref { return layers(h, ramp(i, 8)) },
		"unequal matrices":  func(h *client.Chain, i int) client.Ref { return layers(h, ramp(i, 1+i, 8)) },
		"column-major rows": func(h *client.Chain, i int) client.Ref { return layers(h, ramp(i, 8, 1+i).T()) },
		"a step before the product": func(h *client.Chain, i int) client.Ref {
			return h.AddMM(h.Add(ramp(i, 2+i, 8), ramp(i, 2+i, 1)), w)
		},
		"a bias of its own":   func(h *client.Chain, i int) client.Ref { return h.Add(h.AddMM(ramp(i, 2+i, 8), w), ramp(i, 6)) },
		"a number of its own": func(h *client.Chain, i int) client.Ref { return h.Add(h.AddMM(ramp(i, 1+i, 8), w), ramp(i)) },
		"a constant":          func(h *client.Chain, i int) client.Ref { return h.AddMM(ramp(i, 8), h.Multiply(w, ramp(1))) },
		"columns": func(h *client.Chain, i int) client.Ref {
			return h.AddMM(v.T(), h.Subtract(h.AddMM(w.T(), ramp(i, 8, 2+i)), ramp(i, 6, 1)))
		},
		"an argmax after a step": func(h *client.Chain, i int) client.Ref {
			return h.IndexReduce(h.Add(h.AddMM(ramp(i, 2+i, 8), w), bias).T(), client.Max, client.Axes(0))
		},
		"a softmax of chosen columns": func(h *client.Chain, i int) client.Ref {
			chosen := h.Take(h.AddMM(ramp(i, 1+i, 8), w), order, 1)
			return h.Softmax(h.Concat(1, chosen, h.Slice(chosen, 1, -1, 0, -1)), -1)
		},
		"rows looked up by index": func(h *client.Chain, i int) client.Ref {
			return h.AddMM(h.Take(w, must(tensor.New([]int32{int32(i), 7}, 2)), 0), v)
		},
		"searches for different K": func(h *client.Chain, i int) client.Ref {
			return h.IndexReduce(h.AddMM(ramp(i, 1+i%2, 8), w), client.Max, client.Axes(1), client.Top(1+i))
		},
		"segments, and filters with different constants": func(h *client.Chain, i int) client.Ref {
			mask := h.Concat(0, h.Less(bias, client.Scalar(i-2)), everything)
			scores := h.AddMM(ramp(i, 1+i%2, 8), h.Concat(1, w, more))
			return h.IndexReduce(scores, client.Min, client.Axes(1), client.Top(9-i), client.Among(mask))
		},
		"different resident masks": func(h *client.Chain, i int) client.Ref {
			mask := client.Resident(must(tensor.New([]bool{i&1 == 0, i&2 == 0, i&4 == 0, true, false, true}, 6)))
			return h.IndexReduce(h.AddMM(ramp(i, 8), w), client.Max, client.Top(3), client.Among(mask))
		},
		"a sum of each row": func(h *client.Chain, i int) client.Ref {
			scores := h.AddMM(ramp(i, 2+i, 8), w)
			return h.Reduce(h.Multiply(scores, scores), client.Sum, client.Axes(1))
		},
	} {
		t.Run(name, func(t *testing.T) { expectOneStack(t, build) })
	}
}

// expectOneStack has one caller occupy the device while four more arrive.
func expectOneStack(t *testing.T, build builder) {
	withGate(t, func(t *testing.T, r *rig, g *gated) {
		const kernels = "linalgd_kernel_duration_seconds"
		var callers []func()
		for i := range 5 {
			var chain client.Chain
			result := build(&chain, i)
			want := must(r.sdk.Run(t.Context(), &chain, result))[0].Dense
			if text := must(r.sdk.Explain(t.Context(), &chain, result)); !strings.Contains(text, "stacks: yes") {
				t.Errorf("caller %d is told:\n%s", i, text)
			}
			callers = append(callers, func() {
				if got, err := r.sdk.Run(t.Context(), &chain, result); err != nil || !same(got[0].Dense, want) {
					t.Errorf("caller %d: the result differs from that of the call alone, or %v", i, err)
				}
			})
		}
		products := func() float64 {
			return r.metric(kernels, "addmm") + r.metric(kernels, "addmm+map") + r.metric(kernels, "addmm+index_reduce")
		}
		each := products() / 5
		g.together(callers, func() {})
		if got := products() - 5*each; got != 2*each || each == 0 {
			t.Errorf("%v products ran, want %v for the first caller and as many for the stack", got, each)
		}
	})
}

func TestCallersWithOtherConstantsDoNotShareAResult(t *testing.T) {
	withGate(t, func(t *testing.T, r *rig, g *gated) {
		w := client.Resident(ramp(1, 8, 6))
		var callers []func()
		for i := range 5 {
			var chain client.Chain
			result := chain.AddMM(ramp(0, 8), chain.Multiply(w, ramp(i)))
			want := must(r.sdk.Run(t.Context(), &chain, result))[0].Dense
			callers = append(callers, func() {
				if got, err := r.sdk.Run(t.Context(), &chain, result); err != nil || !same(got[0].Dense, want) {
					t.Errorf("caller %d: the result differs from that of the call alone, or %v", i, err)
				}
			})
		}
		g.together(callers, func() {})
	})
}

func TestExplainNamesWhatPreventsStacking(t *testing.T) {
	w := client.Resident(ramp(1, 8, 3))
	for want, build := range map[string]builder{
		"no step multiplies": func(h *client.Chain, _ int) client.Ref { return h.AddMM(ramp(0, 3, 8), ramp(1, 8, 3)) },
		"its 129 rows":       func(h *client.Chain, _ int) client.Ref { return h.AddMM(ramp(0, 129, 8), w) },
		"step 2 combines": func(h *client.Chain, _ int) client.Ref {
			return h.Exp(h.Reduce(h.AddMM(ramp(0, 3, 8), w), client.Sum, client.Axes(0)))
		},
		"step 3 combines": func(h *client.Chain, _ int) client.Ref {
			square := h.AddMM(ramp(0, 3, 8), w)
			return h.AddMM(h.Exp(square), square)
		},
		"step 2 pairs": func(h *client.Chain, _ int) client.Ref {
			return h.Add(h.AddMM(ramp(0, 3, 8), w), client.Resident(ramp(0, 3, 3)))
		},
		"step 2 cannot": func(h *client.Chain, _ int) client.Ref { return h.AddMM(h.AddMM(ramp(0, 8), w), ramp(0, 3, 3)) },
	} {
		withServer(t, Config{}, func(t *testing.T, r *rig) {
			var chain client.Chain
			if text := must(r.sdk.Explain(t.Context(), &chain, build(&chain, 0))); !strings.Contains(text, "stacks: no, since "+want) {
				t.Errorf("got\n%swant the reason %q", text, want)
			}
			r.expectMetric(0, "linalgd_kernel_duration_seconds")
		})
	}
}

func TestExplainDescribesACallThatIsTooLarge(t *testing.T) {
	withServer(t, Config{MemoryLimit: 1 << 20}, func(t *testing.T, r *rig) {
		var chain client.Chain
		text := must(r.sdk.Explain(t.Context(), &chain, chain.Add(ramp(0, 1000, 1), ramp(0, 1000))))
		if !strings.Contains(text, "float32 1000×1000") || !strings.Contains(text, "refused: the call needs") {
			t.Errorf("got\n%s", text)
		}
	})
}
