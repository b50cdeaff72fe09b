package argreduce

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// BenchmarkArgmax times each vector set on 4 MiB, which stay in the last-level cache.
func BenchmarkArgmax(b *testing.B) {
	rng, data := rand.New(rand.NewPCG(1, 1)), raw.Make(4<<20)
	for i := range data {
		data[i] = byte(rng.Uint32()) &^ 0x40 // no float is NaN, and no integer the greatest
	}
	for _, dtype := range []tensor.DType{tensor.Int8, tensor.Float16, tensor.Float32, tensor.Float64} {
		for _, c := range []struct{ width, axis, top int }{
			{3, 1, 0}, {8, 1, 0}, {16, 1, 0}, {40, 1, 0}, {90, 1, 0}, {128, 1, 0}, {256, 1, 0}, {500, 1, 0}, {1000, 1, 0}, {4096, 1, 0}, {4096, 1, 10}, {3, 0, 0}, {24, 0, 0}, {4096, 0, 0},
		} {
			shape := tensor.Shape{len(data) / dtype.Size() / c.width, c.width}
			x := op.Value{Spec: op.Spec{DType: dtype, Shape: shape}, Data: data[:shape.Count()*dtype.Size()]}
			o, threads := op.IndexReduce{Kind: op.Max, Axes: []int{c.axis}, Top: c.top}, runtime.GOMAXPROCS(0)
			results, work := []op.Value{{Data: raw.Make(8 * shape[1-c.axis] * max(1, c.top))}}, raw.Make(Workspace(o, x.Spec, threads))
			for _, set := range isa.Supported()[1:] {
				b.Run(fmt.Sprintf("%v/width%d-axis%d-top%d/%v", dtype, c.width, c.axis, c.top, set), func(b *testing.B) {
					b.SetBytes(int64(len(x.Data)))
					for b.Loop() {
						if err := Run(b.Context(), threads, set, o, []op.Operand{x.Operand()}, results, work); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}
