//go:build cuda

// Package driver holds every call into NVIDIA's driver and cuBLAS.
//
// Both are loaded at run time. Apart from [Count] and [Open], what calls the
// driver must run inside [GPU.Do].
package driver

/*
// The driver's symbols stay unresolved until each is first called, by which
// time load_driver has added libcuda to the process.
#cgo LDFLAGS: -ldl -Wl,--export-dynamic -Wl,--unresolved-symbols=ignore-in-object-files
#include <cuda.h>
#include <dlfcn.h>

// gorgonia.org/cu calls cuInit as the process starts, and exits if that fails.
// It gets this one, and load_driver calls the driver's.
__attribute__((visibility("hidden"))) CUresult cuInit(unsigned int flags) { return CUDA_SUCCESS; }

// load_driver returns the dynamic linker's complaint, or else sets status.
static const char *load_driver(CUresult *status) {
	void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
	CUresult (*init)(unsigned int) = library ? dlsym(library, "cuInit") : NULL;
	if (!init) return dlerror();
	*status = init(0);
	return NULL;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/linalgd/linalgd/internal/device"
)

// Ptr is an address in a GPU's memory.
type Ptr = uintptr

// oldestDriver is CUDA 12.0, whose PTX the kernels are in.
const oldestDriver = 12000

var load = sync.OnceValue(func() error {
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	var status C.CUresult
	if complaint := C.load_driver(&status); complaint != nil {
		return fmt.Errorf("the NVIDIA driver did not load: %s", C.GoString(complaint))
	}
	if err := result(status); err != nil {
		return fmt.Errorf("the NVIDIA driver found no usable GPU: %w", err)
	}
	if v := cu.Version(); v < oldestDriver {
		return fmt.Errorf("the NVIDIA driver is for CUDA %d.%d, and 12.0 or later is needed", v/1000, v%1000/10)
	}
	return nil
})

// result turns the status of a direct call into an error like those of cu.
func result(status C.CUresult) error {
	switch status {
	case C.CUDA_SUCCESS:
		return nil
	case C.CUDA_ERROR_OUT_OF_MEMORY:
		return cu.OutOfMemory
	}
	text := new(*C.char)
	C.cuGetErrorString(status, text)
	return fmt.Errorf("%s (status %d)", C.GoString(*text), int(status))
}

// failed says what the driver was asked to do, if that failed.
func failed(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, cu.OutOfMemory):
		err = device.ErrOutOfMemory
	}
	return fmt.Errorf("%s: %w", what, err)
}

// Count returns the number of GPUs, or why there are none.
func Count() (int, error) {
	if err := load(); err != nil {
		return 0, err
	}
	n, err := cu.NumDevices()
	if err == nil && n == 0 {
		return 0, errors.New("the NVIDIA driver found no GPU")
	}
	return n, failed("counting GPUs", err)
}

// GPU is a card and its primary context, which cuBLAS shares.
type GPU struct {
	Name         string
	Memory       int
	Major, Minor int // of its compute capability
	Processors   int
	Clock        float64 // cycles a second
	ByteRate     float64 // its memory's peak, in bytes a second
	DoubleRatio  int     // how many times faster float32 arithmetic is than float64

	device  cu.Device
	context cu.CUContext
}

// Open returns a GPU, which the caller must close.
func Open(ordinal int) (*GPU, error) {
	n, err := Count()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= n {
		return nil, fmt.Errorf("there is no GPU %d: the host has %d", ordinal, n)
	}
	g := new(GPU)
	if g.device, err = cu.GetDevice(ordinal); err != nil {
		return nil, failed("finding the GPU", err)
	}
	if err := g.describe(); err != nil {
		return nil, failed("describing the GPU", err)
	}
	if g.context, err = g.device.RetainPrimaryCtx(); err != nil {
		return nil, failed("making a context", err)
	}
	return g, nil
}

func (g *GPU) describe() error {
	name, nameErr := g.device.Name()
	memory, memoryErr := g.device.TotalMem()
	err := errors.Join(nameErr, memoryErr)
	attribute := func(a cu.DeviceAttribute) (value int) {
		if err == nil {
			value, err = g.device.Attribute(a)
		}
		return value
	}
	const kilo, edges = 1e3, 2 // memory moves data on both edges of its clock
	g.Name, g.Memory = name, int(memory)
	g.Major, g.Minor = attribute(cu.ComputeCapabilityMajor), attribute(cu.ComputeCapabilityMinor)
	g.Processors, g.Clock = attribute(cu.MultiprocessorCount), kilo*float64(attribute(cu.ClockRate))
	g.ByteRate = kilo * edges * float64(attribute(cu.MemoryClockRate)) * float64(attribute(cu.GlobalMemoryBusWidth)/8)
	g.DoubleRatio = attribute(C.CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)
	return err
}

// Close gives up the context.
func (g *GPU) Close() error { return failed("releasing the context", g.device.ReleasePrimaryCtx()) }

// Do calls f on a locked thread whose current context is g's.
func (g *GPU) Do(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(g.context); err != nil {
		return failed("entering the context", err)
	}
	return f()
}

// Available returns the bytes of the GPU's memory that no process has taken.
func (*GPU) Available() (int, error) {
	free, _, err := cu.MemInfo()
	return int(free), failed("reading the free memory", err)
}

// Alloc returns size bytes of the GPU's memory, aligned to 256.
func (*GPU) Alloc(size int) (Ptr, error) {
	p, err := cu.MemAlloc(int64(size))
	return Ptr(p), failed("allocating", err)
}

// Free undoes Alloc. It may wait for all of the GPU's work.
func (*GPU) Free(p Ptr) error { return failed("freeing", cu.MemFree(cu.DevicePtr(p))) }

// Pinned is host memory that the GPU can reach while the host does other work.
type Pinned []byte

// NewPinned allocates pinned memory, which the caller must free.
func NewPinned(size int) (Pinned, error) {
	p := new(unsafe.Pointer)
	if err := result(C.cuMemHostAlloc(p, C.size_t(size), 0)); err != nil {
		return nil, fmt.Errorf("pinning %d bytes of host memory: %w", size, err)
	}
	return unsafe.Slice((*byte)(*p), size), nil
}

// Free undoes NewPinned.
func (p Pinned) Free() error { return failed("freeing pinned memory", cu.MemFreeHost(p.address())) }

// Pin makes memory [Pinned], for every GPU, until unpin succeeds. That must come
// before the memory is unmapped, and may come after Close and outside Do.
func (g *GPU) Pin(memory []byte) (unpin func() error, err error) {
	if _, err := g.device.RetainPrimaryCtx(); err != nil {
		return nil, failed("keeping the context", err)
	}
	start := Pinned(memory).address()
	if err := result(C.cuMemHostRegister(start, C.size_t(len(memory)), C.CU_MEMHOSTREGISTER_PORTABLE)); err != nil {
		return nil, errors.Join(failed("pinning", err), g.Close())
	}
	// A preload may be on Go's heap, where the collector must leave it while the driver has its address.
	inUse.Store(start, nil)
	return func() error {
		if err := g.Do(func() error { return result(C.cuMemHostUnregister(start)) }); err != nil {
			return errors.Join(failed("unpinning", err), g.Close())
		}
		inUse.Delete(start)
		return g.Close()
	}, nil
}

// inUse has the start of each range that Pin has given the driver.
var inUse sync.Map

func (p Pinned) address() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(p)) }
