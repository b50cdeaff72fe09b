package pool

import (
	"golang.org/x/sys/unix"

	"github.com/linalgd/linalgd/internal/raw"
)

// outsideHeap reports whether large buffers are hidden from the garbage collector.
const outsideHeap = true

func mapMemory(size int) ([]byte, error) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err == nil {
		// Huge pages make first touch several times cheaper. It is only advice.
		_ = unix.Madvise(data, unix.MADV_HUGEPAGE)
	}
	return data, err
}

func unmapMemory(data []byte) {
	_ = unix.Munmap(data) // fails only for a slice that mapMemory did not return
}

// UseHugePages moves memory that is already filled, and will be read often, onto
// huge pages if the kernel is willing.
func UseHugePages(data []byte) {
	for page := unix.Getpagesize(); !raw.Aligned(data, page); {
		data = data[1:]
	}
	_ = unix.Madvise(data, unix.MADV_COLLAPSE)
}
