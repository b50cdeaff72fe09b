package cpu

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/backendtest"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/screen"
)

// TestConformance runs the suite for every kernel set that the processor has. A vector
// set runs again on one thread, and as no set brings more than two screen kernels, its
// two runs cover those too.
func TestConformance(t *testing.T) {
	for _, set := range slices.Backward(isa.Supported()) {
		screens := screen.Kernels(set)
		for i, threads := range []int{5, 1}[:min(2, len(screens))] {
			p := &processor{threads: threads, set: set, screen: screens[len(screens)-1-i]}
			t.Run(fmt.Sprintf("%s,screen=%s,threads=%d", set, p.screen, threads), func(t *testing.T) {
				if testing.Short() && threads == 1 {
					t.Skip("one thread has no races to find")
				}
				t.Parallel()
				backendtest.Run(t, p)
			})
		}
	}
}

var wantedKernels = flag.String("kernels", "", "the kernel set that this processor is known to call for")

func TestNewChoosesTheProcessorsKernels(t *testing.T) {
	if *wantedKernels == "" {
		t.Skip("-kernels does not say which those are")
	}
	if p := newProcessor(false); p.set.String() != *wantedKernels || p.screen.String() != *wantedKernels {
		t.Errorf("products use %s and the screen %s, want %s", p.set, p.screen, *wantedKernels)
	}
}

func BenchmarkDevice(b *testing.B) { backendtest.Benchmark(b, New()) }
