// Package cuda runs programs on NVIDIA GPUs.
//
// It needs the cuda build tag and cgo. Without the tag it still compiles, and
// [Count] and [Open] say that CUDA was left out. With it, the driver and cuBLAS
// are loaded at run time, so the binary also starts on a host with neither.
package cuda

import "github.com/linalgd/linalgd/backend"

// Config is how a GPU is opened. The zero value suits most hosts.
type Config struct {
	// CuBLAS is the path of the cuBLAS library. If it is empty, libcublas.so.13
	// and then libcublas.so.12 are sought where the dynamic linker looks.
	CuBLAS string
	// MemoryLimit is the most bytes of the GPU's memory that tensors may take.
	// It can only lower the default, which is most of what is free when the GPU is opened.
	MemoryLimit int
}

// Count returns the number of GPUs on the host. If there are none, the error
// says why.
func Count() (int, error) { return count() }

// Open returns the GPU with the given number, from 0, after checking each kernel
// against known answers. The device is named "cuda:N". It declines the work of a
// kernel that was wrong, which a server then gives to the CPU.
func Open(ordinal int, config Config) (backend.Device, error) { return open(ordinal, config) }

// Warnings says what a device from [Open] will not do, or will do slowly, because
// of a kernel that was wrong or a known fault in its cuBLAS.
func Warnings(d backend.Device) []error {
	if g, ok := d.(interface{ warned() []error }); ok {
		return g.warned()
	}
	return nil
}
