package gemm

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// hugePages returns memory like that of the server's large buffers.
func hugePages(b testing.TB, n int) []byte {
	const page = 2 << 20
	data, err := unix.Mmap(-1, 0, roundUp(n+1, page), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = unix.Munmap(data) })
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // without them the figures are only lower
	clear(data)
	return data[:n]
}

// workload names its layouts as BLAS does: N is row-major and T column-major.
type workload struct {
	dtype   tensor.DType
	m, k, n int
	layouts string
	top     int // 0 for a plain product
}

// prepare returns a function that computes the workload.
func (w workload) prepare(b testing.TB) func() error {
	layout := map[byte]op.Layout{'N': op.RowMajor, 'T': op.ColumnMajor}
	views := []op.View{matrix(w.dtype, w.m, w.k, layout[w.layouts[0]]), matrix(w.dtype, w.k, w.n, layout[w.layouts[1]])}
	var args []op.Operand
	for _, view := range views {
		data := hugePages(b, view.Bytes())
		// The period is prime, so rows differ.
		fresh := min(view.Shape.Count(), 1_000_003)
		for i := range fresh {
			put(w.dtype, data, i, rand.Float64()-0.5)
		}
		for at := fresh * w.dtype.Size(); at < len(data); {
			at += copy(data[at:], data[:at])
		}
		args = append(args, op.Operand{View: view, Data: data})
	}
	e := Engine{Threads: runtime.GOMAXPROCS(0), Set: isa.Best()}
	o := op.Search{Product: op.AddMM{Alpha: 1}, Reduce: op.IndexReduce{Kind: op.Max, Top: w.top}}
	if w.top == 0 {
		out, work := hugePages(b, w.m*w.n*w.dtype.Size()), hugePages(b, e.Workspace(views, nil))
		return func() error { return e.Multiply(b.Context(), o.Product, args, out, work, nil) }
	}
	out, work := topk.NewResults(o.Reduce, []op.Value{{Data: hugePages(b, 8*w.m*w.top)}}), hugePages(b, e.Workspace(views, &o.Reduce))
	return func() error { return e.Search(b.Context(), o, args, 0, out, work) }
}

func (w workload) run(b *testing.B) {
	b.Run(fmt.Sprintf("%v-%dx%dx%d-%s", w.dtype, w.m, w.k, w.n, w.layouts), func(b *testing.B) {
		once := w.prepare(b)
		for b.Loop() {
			if err := once(); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(2*float64(w.m*w.k)*float64(w.n)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	})
}

func BenchmarkMultiply(b *testing.B) {
	for _, dtype := range dtypes {
		workload{dtype, 2048, 2048, 2048, "NN", 0}.run(b)
		workload{dtype, 2047, 2053, 2039, "NN", 0}.run(b)
		workload{dtype, 512, 512, 512, "NN", 0}.run(b)
	}
	for _, layouts := range []string{"NT", "TN", "TT"} {
		workload{tensor.Float32, 2048, 2048, 2048, layouts, 0}.run(b)
	}
	for _, s := range [][3]int{
		{4, 4, 4}, {16, 16, 16}, {64, 64, 64}, {128, 128, 128}, {256, 256, 256},
		{1, 4096, 4096}, {4, 4096, 4096}, {16, 4096, 4096}, {64, 4096, 4096}, {4096, 4096, 1}, {4096, 4096, 16},
		{100_000, 64, 64}, {100_000, 256, 8}, {64, 100_000, 64}, {4096, 16, 4096}, {1, 10_000_000, 1},
	} {
		for _, layouts := range []string{"NN", "NT", "TN"} {
			workload{tensor.Float32, s[0], s[1], s[2], layouts, 0}.run(b)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, m := range []int{1, 2, 3, 4, 8, 16, 24, 32, 64, 256, 1024} {
		workload{tensor.Float32, m, 256, 200_000, "NT", 10}.run(b)
		workload{tensor.Float32, m, 256, 200_000, "NN", 10}.run(b)
		workload{tensor.Float16, m, 256, 200_000, "NT", 10}.run(b)
	}
	workload{tensor.Float32, 64, 1536, 30_000, "NT", 10}.run(b)
	workload{tensor.Float32, 200_000, 16, 4096, "NT", 1}.run(b)
	workload{tensor.Float32, 1_000_000, 32, 64, "NT", 1}.run(b)
}
