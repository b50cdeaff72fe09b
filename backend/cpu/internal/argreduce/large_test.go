//go:build large

package argreduce

import (
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

func TestIndicesPastInt32(t *testing.T) {
	const rows = 1<<31 + 100
	x := op.Value{Spec: op.Spec{DType: tensor.Uint8, Shape: tensor.Shape{rows, 2}}, Data: raw.Make(2 * rows)}
	x.Data[2*(rows-9)], x.Data[2*(rows-5)+1] = 3, 4
	positive := op.Where{Condition: op.Greater}
	for _, c := range []struct {
		o    op.IndexReduce
		want []int64
	}{
		{op.IndexReduce{Kind: op.Max, Top: 2}, []int64{2*(rows-5) + 1, 2 * (rows - 9)}},
		{op.IndexReduce{Kind: op.Max, Axes: []int{0}}, []int64{rows - 9, rows - 5}},
		{op.IndexReduce{Kind: op.First, Where: positive}, []int64{2 * (rows - 9)}},
		{op.IndexReduce{Kind: op.Last, Where: positive, Axes: []int{0}}, []int64{rows - 9, rows - 5}},
	} {
		results, err := run(t.Context(), 1, isa.Best(), c.o, x)
		if err != nil {
			t.Fatal(err)
		}
		if got := raw.As[int64](results[0].Data); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.o, got, c.want)
		}
	}
}
