package server

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/tensor"
)

const (
	screenBytes  = "linalgd_search_screen_bytes"
	screenedRows = "linalgd_search_screened_rows_total"

	searchedRows, searchedWidth = 1 << 14, 64 // 4 MiB
)

// searchable returns a matrix of small whole numbers, or skips the test.
func searchable(t *testing.T) *tensor.Dense {
	if model := cpu.New().Info().Model; model[:3] != "AVX" {
		t.Skipf("%s make no copies", model)
	}
	rng, values := rand.New(rand.NewPCG(1, 1)), make([]float32, searchedRows*searchedWidth)
	for i := range values {
		values[i] = float32(rng.IntN(19) - 9)
	}
	return must(tensor.New(values, searchedRows, searchedWidth))
}

// topRows returns the best rows of the segments for three queries, once the server has settled.
func (r *rig) topRows(segments ...client.Operand) []int64 {
	r.t.Helper()
	h := new(client.Chain)
	base := segments[0]
	if len(segments) > 1 {
		base = h.Concat(0, segments...)
	}
	best := h.IndexReduce(h.AddMM(ramp(1, 3, searchedWidth), client.Transposed(base)), client.Max, client.Axes(1), client.Top(5))
	results, err := r.sdk.Run(r.t.Context(), h, best)
	if err != nil {
		r.t.Fatal(err)
	}
	r.reserved()
	return must(tensor.Values[int64](results[0].Dense))
}

func TestAMatrixSearchedTwiceIsScreened(t *testing.T) {
	base := searchable(t)
	for name, c := range map[string]struct {
		config   Config
		segments []client.Operand // nil stands for the preload
		copies   float64
	}{
		"resident":  {Config{}, []client.Operand{client.Resident(base)}, 1},
		"preloaded": {Config{}, []client.Operand{nil}, 1},
		// Each row of the second segment ties with one of the first.
		"segments":   {Config{}, []client.Operand{client.Resident(base), nil, ramp(2, 7, searchedWidth)}, 2},
		"sent":       {Config{}, []client.Operand{base}, 0},
		"turned off": {Config{NoScreen: true}, []client.Operand{client.Resident(base)}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, c.config, func(t *testing.T, r *rig) {
				if i := slices.Index(c.segments, nil); i >= 0 {
					c.segments[i] = must(r.sdk.Preloaded(t.Context(), "base"))
				}
				want := r.topRows(c.segments...)
				r.expectMetric(0, screenBytes)
				r.topRows(c.segments...)
				r.expectMetric(0, screenedRows)
				if got := r.topRows(c.segments...); !slices.Equal(got, want) {
					t.Errorf("the third search gave %v, and the first %v", got, want)
				}
				r.expectMetric(c.copies*3*searchedRows, screenedRows)
				bytes, rescored := r.metric(screenBytes)/(searchedRows*searchedWidth), r.metric("linalgd_search_rescored_rows_total")
				if bytes < c.copies || bytes > 1.3*c.copies || rescored < 15*c.copies || rescored > 500*c.copies {
					t.Errorf("%v copies take %v bytes for each element, and %v rows were rescored", c.copies, bytes, rescored)
				}
			}, map[string]tensor.Tensor{"base": base})
		})
	}
}

func TestACopyGoesBeforeAnyTensorAndWithItsOwn(t *testing.T) {
	base := client.Resident(searchable(t))
	withServer(t, Config{MemoryLimit: 16 << 20}, func(t *testing.T, r *rig) {
		r.topRows(base)
		r.topRows(base)
		copied, free := int(r.metric(screenBytes)), r.memory.main.Free()
		if copied == 0 || !r.memory.takeNow(&admission.Account{Weight: 1}, free+copied) {
			t.Fatalf("a copy of %d bytes did not make room", copied)
		}
		r.memory.main.Release(free + copied)
		r.expectMetric(0, screenBytes)
		r.expectMetric(1, "linalgd_resident_tensors")

		for r.metric(screenBytes) == 0 && r.metric("linalgd_resident_hits_total") < 200 {
			r.topRows(base)
		}
		r.expectMetric(float64(copied), screenBytes)
		r.memory.residents.Close()
		r.expectMetric(0, screenBytes)
	})
}
