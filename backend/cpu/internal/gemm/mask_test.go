package gemm

import (
	"math/rand/v2"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func TestMaskedSearchesOfEveryPlan(t *testing.T) {
	t.Parallel()
	rng, seen, gathered := rand.New(rand.NewPCG(9, 1)), paths{}, map[bool]bool{}
	for p, threads := range problems(rng, 150) {
		mask := op.Operand{View: matrix(tensor.Bool, []int{1, p.m}[rng.IntN(2)], []int{1, p.n, p.n, p.n}[rng.IntN(4)], op.Layout(rng.IntN(2)))}
		mask.Data = make([]byte, mask.Bytes())
		density := []float64{0, 0.002, 0.05, 0.3, 0.9}[rng.IntN(5)]
		for i := range mask.Data {
			if rng.Float64() < density {
				mask.Data[i] = 1
			}
		}
		p.args = append(p.args, mask)
		r := op.IndexReduce{Kind: op.Max + op.Kind(rng.IntN(4)), Top: min(p.n, []int{0, 3, 40}[rng.IntN(3)]), Values: true, Among: true}
		want := bestOfRows(r, p)
		for _, set := range isa.Supported() {
			e, pl := Engine{Threads: threads, Set: set}, plan{}
			seen.note(e, p, &r)
			if pl.choose(e, p.views(), 1, &r); pl.gathers() {
				gathered[pl.swapped] = true
			}
			checkSearch(t, e, p, r, want)
		}
	}
	if seen.requireAll(t); len(gathered) != 2 {
		t.Errorf("candidates were gathered for swapped products and others: %v, want both", gathered)
	}
}
