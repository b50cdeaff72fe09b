package cpu

import (
	"fmt"
	"testing"

	"github.com/linalgd/linalgd/backend/backendtest"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
)

func TestConformance(t *testing.T) {
	for _, set := range []isa.Set{isa.AVX512, isa.AVX2, isa.Portable} {
		for _, threads := range []int{1, 5} {
			t.Run(fmt.Sprintf("%s,threads=%d", set, threads), func(t *testing.T) {
				if set > isa.Best() {
					t.Skipf("this build or processor has no %s kernels", set)
				}
				if testing.Short() && threads == 1 {
					t.Skip("one thread has no races to find")
				}
				t.Parallel()
				backendtest.Run(t, &processor{threads: threads, set: set})
			})
		}
	}
}

func BenchmarkDevice(b *testing.B) { backendtest.Benchmark(b, New()) }
