package backendtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Benchmark times representative large programs on resident inputs. Beside the
// time of a whole call it reports a rate over the kernels' time alone: GFLOP/s
// for one product, and otherwise GB/s of operands and results. For a job of
// several steps, it reports that time itself.
func Benchmark(b *testing.B, d backend.Device) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			for _, dtype := range w.types {
				b.Run(dtype.String(), func(b *testing.B) {
					measure := func(s *suite) { s.measure(b, w.build(s)) }
					family{name: w.name, cases: measure}.run(d, dtype).report(b)
				})
			}
		})
	}
}

type workload struct {
	name  string
	types []tensor.DType
	build func(*suite) *problem
}

func workloads() []workload {
	const side, count = 4096, 4096 * 4096
	square, long := tensor.Shape{side, side}, tensor.Shape{count}
	one := func(name string, types []tensor.DType, o op.Op, shapes ...tensor.Shape) workload {
		return workload{name, types, func(s *suite) *problem {
			p := s.problem()
			return p.end(o, p.residents(shapes...)...)
		}}
	}
	product := func(types []tensor.DType, m, k, n int) workload {
		return one(fmt.Sprintf("AddMM/%dx%dx%d", m, k, n), types, plainProduct, tensor.Shape{m, k}, tensor.Shape{k, n})
	}
	// nearest compares each of m points with each of n rows.
	nearest := func(name string, m, k, n int, reduce op.IndexReduce) workload {
		return workload{fmt.Sprintf("Fused/%s-%dx%dx%d", name, m, k, n), float32Only, func(s *suite) *problem {
			p := s.problem()
			in := p.residents(tensor.Shape{m, k}, tensor.Shape{n, k}, tensor.Shape{n})
			return p.end(reduce, p.step(op.AddMM{Alpha: -2, Beta: 1}, in[0], in[1].transposed(), in[2]))
		}}
	}
	rows := []int{1}
	return []workload{
		product(wideFloats, 256, 256, 256),
		product(floatTypes, 2048, 2048, 2048),
		product(wideFloats, 1, side, side),
		product(float32Only, 16, side, side),
		one("AddMM/2048x2048x2048-TF32", float32Only, op.AddMM{Alpha: 1, TF32: true}, tensor.Shape{2048, 2048}, tensor.Shape{2048, 2048}),
		one("Add/16M", floatTypes, op.Add.Map(), long, long),
		one("Add/4096x4096-row", float32Only, op.Add.Map(), square, square[1:]),
		{"Sparse/1Mx1M-8-per-row", wideFloats, func(s *suite) *problem {
			p := s.problem()
			matrix := func() node {
				return p.shared(s.resident(s.scattered(1<<20, 1<<20, func(int) int { return 8 }, s.ordinary)))
			}
			return p.end(op.Add.Map(), matrix(), matrix())
		}},
		one("Exp/16M", inexactTypes, plainExp, long),
		one("IndexReduce/4096x4096-rows", floatTypes, op.IndexReduce{Kind: op.Max, Axes: rows}, square),
		one("IndexReduce/4096x4096-columns", wideFloats, op.IndexReduce{Kind: op.Max, Axes: []int{0}}, square),
		one("IndexReduce/4096x4096-top10", float32Only, op.IndexReduce{Kind: op.Max, Axes: rows, Top: 10}, square),
		one("IndexReduce/16M", wideFloats, op.IndexReduce{Kind: op.AbsMax}, long),
		one("IndexReduce/16M-first-absent", float32Only, op.IndexReduce{Kind: op.First, Where: op.Where{Condition: op.NaN}}, long),
		nearest("top10", 1, 256, 200_000, op.IndexReduce{Kind: op.Min, Axes: rows, Top: 10}),
		nearest("top10", 64, 256, 200_000, op.IndexReduce{Kind: op.Min, Axes: rows, Top: 10}),
		nearest("assign", 20_000, 64, 4096, op.IndexReduce{Kind: op.Min, Axes: rows}),
		one("Map/multiply-16M", wideFloats, op.Multiply.Map(), long, long),
		one("Map/tanh-16M", wideFloats, op.Tanh.Map(), long),
		one("Map/pow-16M", float32Only, op.Pow.Map(), long, long),
		one("Reduce/4096x4096-rows", wideFloats, along(op.Sum, 1), square),
		one("Reduce/4096x4096-columns", wideFloats, along(op.Sum, 0), square),
		one("Softmax/4096x4096", floatSizes, softmaxAlong(1), square),
		one("AddMM/512x64x64x64", float32Only, plainProduct, tensor.Shape{512, 64, 64}, tensor.Shape{512, 64, 64}),
		product(complexTypes, 1024, 1024, 1024),
		{"Job/elementwise-16M", float32Only, elementwiseJob},
		{"Job/classifier-256x784x1024x1024x10", float32Only, classifierJob},
		{"Job/attention-8x4096x64", float32Only, attentionJob},
		{"Job/kmeans-200000x64x256", float32Only, kMeansJob},
		{"Job/pagerank-1M-8-per-row", wideFloats, pageRankJob},
		{"Job/logistic-100000x256", float32Only, logisticJob},
	}
}

// residents adds a resident input of each shape.
func (p *problem) residents(shapes ...tensor.Shape) []node {
	nodes := make([]node, len(shapes))
	for i, shape := range shapes {
		nodes[i] = p.shared(p.suite.resident(p.suite.ordinary(shape...)))
	}
	return nodes
}

func (s *suite) measure(b *testing.B, p *problem) {
	t := s.start(p)
	if t == nil {
		return
	}
	run := func() time.Duration {
		t.call.Compute, t.call.Rounds = 0, 0
		if s.send(t); t.call.Err != nil {
			b.Fatal(t.call.Err)
		}
		return t.call.Compute
	}
	run() // moves the residents to the device
	var compute time.Duration
	for b.Loop() {
		compute += run()
	}
	step := t.call.Program.Steps[0]
	if _, inBlocks := step.Op.(*compile.Blocks); inBlocks || len(t.call.Program.Steps) > 1 {
		b.ReportMetric(compute.Seconds()*1000/float64(b.N), "kernel-ms/op")
		return
	}
	work, unit := t.call.Program.Cost(step).Bytes, "GB/s"
	if p.multiplies() {
		left, right, width := step.Args[0].Shape, step.Args[1].Shape, partsOf(s.dtype)
		work, unit = float64(2*width*width)*float64(left.Count())*float64(right[len(right)-1]), "GFLOP/s"
	}
	b.ReportMetric(work*float64(b.N)/float64(compute.Nanoseconds()), unit)
}
