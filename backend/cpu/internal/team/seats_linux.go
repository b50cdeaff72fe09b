package team

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// seats is the CPUs on which a team's workers have started.
//
// On a busy host Linux often wakes a thread on its waker's CPU while another CPU
// is idle, and parts the two only at a later tick, which is milliseconds away.
type seats struct {
	taken   [maxCPUs / 64]atomic.Uint64
	arrived atomic.Int64
}

// maxCPUs is how many a [unix.CPUSet] holds.
const maxCPUs = 8 * int(unsafe.Sizeof(unix.CPUSet{}))

// take finds the calling thread, one of so many workers, a CPU of its own.
func (s *seats) take(workers int) {
	if !s.claim(currentCPU()) {
		s.move()
	}
	if int(s.arrived.Add(1)) < workers {
		// A teammate may be queued behind this thread, and must run before it can move.
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it always succeeds
	}
}

// move takes the thread to a free CPU among those it is allowed, and leaves it free
// to move again.
func (s *seats) move() {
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
func (s *seats) claim(cpu int) bool {
	bit := uint64(1) << (cpu % 64)
	return cpu >= maxCPUs || s.taken[cpu/64].Or(bit)&bit == 0
}

func currentCPU() int {
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0) // only a bad address fails
	return int(cpu)
}
