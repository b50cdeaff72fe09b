//go:build cuda

package cuda

import (
	"fmt"
	"testing"
)

func TestCopiesAroundTheStagingSize(t *testing.T) {
	g := openGPU(t, Config{})
	const stage = stageBytes / 4
	for _, n := range []int{stage/2 - 1, stage / 2, stage - 1, stage, stage + 1, 2 * stage, 3*stage + 5} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			call := sum(t, n, 0)
			runAll(g, call)
			checkSum(t, call)
		})
	}
}

// Each pool's memory is unmapped before the next is mapped, often at the same address.
func TestPinnedCopiesBetweenStagedOnes(t *testing.T) {
	g := openGPU(t, Config{})
	for i, n := range []int{mebi / 4, mebi / 4, mebi/4 + 1, directBytes/4 + 3} {
		before, call, after := sum(t, 5, 0), sum(t, n, uint64(i)), sum(t, 7, 0)
		release := pinnable(t, call)
		runAll(g, before, call, after)
		checkSum(t, before)
		checkSum(t, call)
		checkSum(t, after)
		release()
	}
}

func TestABufferIsPinnedOnce(t *testing.T) {
	for refused, wantCopies := range map[string]int{"0": 1, "1": 2} {
		t.Run("refused="+refused, func(t *testing.T) {
			g, count := openTraced(t, "TESTGPU_NO_REGISTER", refused)
			got := count(func() {
				call := sum(t, 3*mebi, 0)
				defer pinnable(t, call)()
				for range 2 {
					runAll(g, call)
					checkSum(t, call)
				}
				if err := g.Close(); err != nil { // pins outlast the device
					t.Error(err)
				}
			})
			if got["register"] != 3 || got["download"] != 2*wantCopies || got["unregister"] != 3*(2-wantCopies) {
				t.Errorf("the driver's calls were %v", got)
			}
		})
	}
}
