package parallel

import (
	"math/bits"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSpreadingKeepsTheThreadsAffinity(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Skip(err)
	}
	// The thread finds its own earlier claims, and at last no free CPU.
	var s affinity
	for range 2*before.Count() + 1 {
		s.take(2)
	}
	if err := unix.SchedGetaffinity(0, &after); err != nil || after != before {
		t.Errorf("the thread may use %v (%v), and could use %v", after, err, before)
	}
	taken := 0
	for i := range s.taken {
		taken += bits.OnesCount64(s.taken[i].Load())
	}
	if want := min(2, before.Count()); taken < want {
		t.Errorf("the thread ran on %d CPUs, want at least %d", taken, want)
	}
}
