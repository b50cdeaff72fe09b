package parallel

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// affinity is the CPUs on which the workers of one [For] have started.
//
// On a busy host Linux often wakes a thread on its waker's CPU while another CPU
// is idle, and parts the two only at a later tick, which is milliseconds away.
type affinity struct {
	taken   [maxCPUs / 64]atomic.Uint64
	arrived atomic.Int64
}

// maxCPUs is how many a [unix.CPUSet] holds.
const maxCPUs = 8 * int(unsafe.Sizeof(unix.CPUSet{}))

// take moves the calling thread to a free CPU if another of the workers has its own.
func (s *affinity) take(workers int) {
	if !s.claim(currentCPU()) {
		s.move()
	}
	if int(s.arrived.Add(1)) < workers {
		// Another worker may be queued behind this thread, and must run before it can move.
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it always succeeds
	}
}

// move takes the thread to a free CPU among those it is allowed, and leaves it free
// to move again.
func (s *affinity) move() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	free := allowed
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		if left--; s.taken[cpu/64].Load()&(1<<(cpu%64)) != 0 {
			free.Clear(cpu)
		}
	}
	if free.Count() > 0 && unix.SchedSetaffinity(0, &free) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it includes the set that was just accepted
		s.claim(currentCPU())
	}
}

// claim reports whether cpu was free.
func (s *affinity) claim(cpu int) bool {
	bit := uint64(1) << (cpu % 64)
	return cpu >= maxCPUs || s.taken[cpu/64].Or(bit)&bit == 0
}

func currentCPU() int {
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0) // only a bad address fails
	return int(cpu)
}
