package cpu

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// These benchmarks time the kernels that stream through memory, in huge pages as
// the server gives them. MB/s counts the operands.

func hugePages(b *testing.B, n int) []byte {
	memory, err := unix.Mmap(-1, 0, max(n, 1), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = unix.Munmap(memory) })
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // without it the benchmark is only slower
	return memory[:n]
}

func fillNormal(dtype tensor.DType, data []byte) {
	rng := rand.New(rand.NewPCG(uint64(len(data)), 1))
	for at, size := 0, dtype.Size(); at < len(data); at += size {
		switch x := rng.NormFloat64(); dtype {
		case tensor.Float16:
			raw.As[tensor.F16](data[at:])[0] = tensor.NewF16(x)
		case tensor.Float32, tensor.Complex64:
			raw.As[float32](data[at:])[0], size = float32(x), 4
		case tensor.Float64, tensor.Complex128:
			raw.As[float64](data[at:])[0], size = x, 8
		default:
			data[at], size = byte(rng.IntN(100)), 1
		}
	}
}

// fillSparse gives every row the same number of entries, in random columns.
func fillSparse(v op.Value, seed int) {
	rng := rand.New(rand.NewPCG(uint64(seed), 2))
	offsets, columns, elements := v.Sparse()
	each := v.Entries / v.Shape[0]
	for row := range v.Shape[0] {
		offsets[row+1] = int64((row + 1) * each)
		entries := columns[row*each:][:each]
		for i := range entries {
			entries[i] = rng.Int64N(int64(v.Shape[1] - each))
		}
		slices.Sort(entries)
		for i := range entries {
			entries[i] += int64(i)
		}
	}
	fillNormal(v.DType, elements)
}

func benchmarkStep(b *testing.B, label string, o op.Op, operands ...op.Spec) {
	name := label + "/" + operands[0].DType.String()
	for _, s := range operands {
		name += "," + strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(s.Shape)), "[]"), " ", "x") + []string{"", "F", "S"}[s.Layout]
	}
	b.Run(name, func(b *testing.B) {
		results, err := o.Results(operands)
		if err != nil {
			b.Fatal(err)
		}
		if m, ok := o.(op.Map); ok {
			o = m.Expr(operands)
			if sparse, ok := m.Sparse(operands); ok {
				o = sparse
			}
		}
		j := &job{ctx: parallel.WithAffinity(b.Context()), threads: runtime.GOMAXPROCS(0), set: isa.Best()}
		step, bytes := compile.Step{Op: o}, 0
		for i, s := range operands {
			v := op.Value{Spec: s, Data: hugePages(b, s.Bytes())}
			if s.Layout == op.CSR {
				fillSparse(v, i)
			} else {
				fillNormal(s.DType, v.Data)
			}
			j.args, step.Args, bytes = append(j.args, v.Operand()), append(step.Args, compile.Arg{View: s.View()}), bytes+s.Bytes()
		}
		for _, s := range results {
			j.results = append(j.results, op.Value{Spec: s, Data: hugePages(b, s.Bytes())})
		}
		work, err := (&processor{threads: j.threads, set: j.set}).workspace(step)
		if j.work = hugePages(b, work); err == nil {
			err = j.run(o) // touches the pages
		}
		b.SetBytes(int64(bytes))
		b.ReportAllocs()
		best := time.Hour
		for b.Loop() && err == nil {
			start := time.Now()
			err = j.run(o)
			best = min(best, time.Since(start))
		}
		b.ReportMetric(float64(best), "best-ns/op")
		if err != nil {
			b.Fatal(err)
		}
	})
}

func rowMajor(dtype tensor.DType, shape ...int) op.Spec { return op.Spec{DType: dtype, Shape: shape} }

func BenchmarkAdd(b *testing.B) {
	f := func(shape ...int) op.Spec { return rowMajor(tensor.Float32, shape...) }
	square, half := f(4096, 4096), rowMajor(tensor.Float16, 1<<24)
	for _, pair := range [][2]op.Spec{
		{f(256), f(256)}, {f(1 << 17), f(1 << 17)}, {f(1 << 20), f(1 << 20)}, {f(1 << 22), f(1 << 22)}, {f(1 << 24), f(1 << 24)},
		{half, half}, {square, f()}, {square, f(4096)}, {square, f(4096, 1)}, {f(4096, 1), f(4096)}, {f(4001, 4001), f(4001)},
		{square, square.T()}, {square.T(), square.T()}, {f(1<<22, 3), f(3)}, {f(1<<22, 3), f(1<<22, 1)},
		{f(1<<18, 48), f(1<<18, 1)}, {f(1<<17, 100), f(100)}, {f(1<<17, 100), f(1<<17, 1)}, {f(1<<20, 4, 4), f(1<<20, 1, 4)},
	} {
		benchmarkStep(b, "dense", op.Add.Map(), pair[:]...)
	}
	for _, size := range [][3]int{{400_000, 400_000, 10}, {4_000_000, 4_000_000, 1}, {1, 1 << 30, 4_000_000}} {
		s := op.Spec{DType: tensor.Float64, Shape: size[:2], Layout: op.CSR, Entries: size[0] * size[2]}
		benchmarkStep(b, "sparse", op.Add.Map(), s, s)
	}
	benchmarkStep(b, "mixed", op.Add.Map(), square, op.Spec{DType: tensor.Float32, Shape: square.Shape, Layout: op.CSR, Entries: 4096 * 40})
}

func BenchmarkExp(b *testing.B) {
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128} {
		for _, n := range []int{100, 1 << 18, 1 << 22} {
			benchmarkStep(b, "plain", op.Exp.Map(), rowMajor(dtype, n))
		}
	}
}

// The operands stay in L2, so that this times the arithmetic.
func BenchmarkFunctions(b *testing.B) {
	for f := op.Func(1); f.Known(); f++ {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Int64} {
			if row := op.Functions[f]; f != op.Cast && f != op.Select && row.Types.Has(dtype) {
				benchmarkStep(b, row.Name, f.Map(), slices.Repeat([]op.Spec{rowMajor(dtype, 1<<13)}, len(row.Operands))...)
			}
		}
	}
}

// BenchmarkFused times the row sums of exp(((x − mean)/spread)²·scale).
func BenchmarkFused(b *testing.B) {
	expr := op.Expr{Inputs: 4}
	for _, in := range []op.Instruction{
		{Map: op.Subtract.Map(), Operands: []int{0, 1}}, {Map: op.Divide.Map(), Operands: []int{4, 2}},
		{Map: op.Multiply.Map(), Operands: []int{5, 5}}, {Map: op.Multiply.Map(), Operands: []int{6, 3}}, {Map: op.Exp.Map(), Operands: []int{7}},
	} {
		in.DType = tensor.Float32
		expr.Code = append(expr.Code, in)
	}
	for _, shape := range [][2]int{{1, 8}, {100, 256}, {200_000, 256}, {1 << 20, 10}, {300_000, 37}, {2500, 5000}} {
		x, row := rowMajor(tensor.Float32, shape[:]...), rowMajor(tensor.Float32, shape[1])
		args := []op.Spec{x, row, row, rowMajor(tensor.Float32)}
		benchmarkStep(b, "map", expr, args...)
		for axis, name := range []string{"columns", "rows"} {
			benchmarkStep(b, name, op.MapReduce{Expr: expr, Reduce: op.Reduce{Func: op.Sum, Axes: []int{axis}}}, args...)
		}
	}
}

func BenchmarkSoftmax(b *testing.B) {
	const n = 1 << 22
	for _, width := range []int{3, 10, 100, 2048, 50_000, n} {
		benchmarkStep(b, "rows", op.Softmax{Axis: 1}, rowMajor(tensor.Float32, n/width, width))
	}
	benchmarkStep(b, "rows", op.Softmax{Axis: 1}, rowMajor(tensor.Float32, 16, 2048))
	benchmarkStep(b, "rows", op.Softmax{Axis: 1}, rowMajor(tensor.Float16, 2048, 2048))
	benchmarkStep(b, "columns", op.Softmax{}, rowMajor(tensor.Float32, 2048, 2048))
}

func BenchmarkSum(b *testing.B) {
	const n = 1 << 24
	along := func(axes ...int) op.MapReduce {
		return op.MapReduce{Expr: op.Expr{Inputs: 1}, Reduce: op.Reduce{Func: op.Sum, Axes: axes}}
	}
	for _, width := range []int{3, 10, 100, 256, 4096, n / 16} {
		x := rowMajor(tensor.Float32, n/width, width)
		benchmarkStep(b, "rows", along(1), x)
		benchmarkStep(b, "columns", along(0), x)
	}
	square := rowMajor(tensor.Float32, 4096, 4096)
	for _, x := range []op.Spec{rowMajor(tensor.Float32, 256), square, square.T(), rowMajor(tensor.Float16, n), rowMajor(tensor.Int8, n)} {
		benchmarkStep(b, "all", along(), x)
	}
	benchmarkStep(b, "rows", along(1), square.T())
	benchmarkStep(b, "columns", along(0), square.T())
	benchmarkStep(b, "outer", along(0, 2), rowMajor(tensor.Float32, 256, 256, 256))
	benchmarkStep(b, "middle", along(1), rowMajor(tensor.Float32, n/16, 4, 4))
}

func BenchmarkIndexReduce(b *testing.B) {
	const n = 1 << 24
	along := func(axes ...int) op.IndexReduce { return op.IndexReduce{Kind: op.Max, Axes: axes} }
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
		for _, width := range []int{4, 16, 64, 256, 300, 4096, n / 16} {
			benchmarkStep(b, "rows", along(1), rowMajor(dtype, n/width, width))
			benchmarkStep(b, "columns", along(0), rowMajor(dtype, n/width, width))
		}
	}
	square := rowMajor(tensor.Float32, 4096, 4096)
	for _, x := range []op.Spec{rowMajor(tensor.Float32, 256), square, square.T(), rowMajor(tensor.Int8, n)} {
		benchmarkStep(b, "all", along(), x)
	}
	benchmarkStep(b, "rows", along(1), rowMajor(tensor.Float32, 1024, 1024))
	benchmarkStep(b, "outer", along(0, 2), rowMajor(tensor.Float32, 256, 256, 256))
	benchmarkStep(b, "middle", along(1), rowMajor(tensor.Float32, n/16, 4, 4))
	for _, kind := range []op.Kind{op.First, op.Last} {
		benchmarkStep(b, "absent", op.IndexReduce{Kind: kind, Where: op.Where{Condition: op.NaN}}, square)
	}
	for _, c := range [][2]int{{5, 64}, {10, 4096}, {100, 4096}, {10, n}, {1000, n}, {1_000_000, n}} {
		benchmarkStep(b, fmt.Sprint("top", c[0]), op.IndexReduce{Kind: op.Max, Axes: []int{1}, Top: c[0]}, rowMajor(tensor.Float32, n/c[1], c[1]))
	}
	benchmarkStep(b, "top10-columns", op.IndexReduce{Kind: op.Max, Axes: []int{0}, Top: 10}, square)
}
