//go:build !linux

package pool

// outsideHeap reports whether large buffers are hidden from the garbage collector.
const outsideHeap = false

func mapMemory(size int) ([]byte, error) { return make([]byte, size), nil }

func unmapMemory([]byte) {}

// UseHugePages does nothing off Linux.
func UseHugePages([]byte) {}
