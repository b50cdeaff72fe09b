//go:build cuda

package driver

/*
#include <cuda.h>

// The kernel's one struct goes as a buffer, which the driver copies before it
// returns. cu's Launch can pass only separate 8-byte arguments.
static CUresult launch(CUfunction f, unsigned blocks, unsigned threads, CUstream stream, void *args, size_t size) {
	void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, args, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
	return cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, 0, stream, NULL, extra);
}
*/
import "C"

import (
	"errors"
	"time"
	"unsafe"

	"gorgonia.org/cu"
)

// Module is compiled PTX.
type Module struct {
	module  cu.Module
	kernels map[string]C.CUfunction
}

// LoadModule compiles PTX for the current GPU and finds the named kernels.
func LoadModule(ptx string, names []string) (*Module, error) {
	module, err := cu.LoadData(ptx)
	if err != nil {
		return nil, failed("compiling the kernels", err)
	}
	m := &Module{module, map[string]C.CUfunction{}}
	for _, name := range names {
		f, err := module.Function(name)
		if err != nil {
			return nil, errors.Join(failed("finding the kernel "+name, err), m.Close())
		}
		m.kernels[name] = *(*C.CUfunction)(unsafe.Pointer(&f)) // its only field
	}
	return m, nil
}

// Close unloads the module.
func (m *Module) Close() error { return failed("unloading the kernels", m.module.Unload()) }

// Stream is a queue of work that the GPU does in order, with a cuBLAS handle of
// its own. The methods that add work return at once. After one fails they do
// nothing, until Finish reports the failure. One thread at a time uses a Stream.
type Stream struct {
	stream cu.Stream
	module *Module
	blas   *BLAS
	handle unsafe.Pointer
	events []cu.Event
	err    error
}

// NewStream returns a stream, which the caller must close.
func NewStream(module *Module, blas *BLAS) (*Stream, error) {
	stream, err := cu.MakeStream(cu.NonBlocking)
	if err != nil {
		return nil, failed("making a stream", err)
	}
	s := &Stream{stream: stream, module: module, blas: blas}
	if err := s.openBLAS(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close frees the stream and its events.
func (s *Stream) Close() error {
	err := s.closeBLAS()
	for i := range s.events {
		err = errors.Join(err, cu.DestroyEvent(&s.events[i]))
	}
	return failed("closing a stream", errors.Join(err, s.stream.Destroy()))
}

func (s *Stream) do(what string, f func() error) {
	if s.err == nil {
		s.err = failed(what, f())
	}
}

// Err returns the first failure since the last Finish.
func (s *Stream) Err() error { return s.err }

// Finish waits until the stream is idle, then returns and forgets its first failure.
func (s *Stream) Finish() error {
	err := failed("running", s.stream.Synchronize())
	if s.err != nil {
		err, s.err = s.err, nil
	}
	return err
}

// Upload copies to the GPU. The source must not change until the copy is done.
func (s *Stream) Upload(to Ptr, from Pinned) {
	s.do("uploading", func() error { return cu.MemcpyHtoDAsync(cu.DevicePtr(to), from.address(), int64(len(from)), s.stream) })
}

// Download copies from the GPU.
func (s *Stream) Download(to Pinned, from Ptr) {
	s.do("downloading", func() error { return cu.MemcpyDtoHAsync(to.address(), cu.DevicePtr(from), int64(len(to)), s.stream) })
}

// Zero clears size bytes.
func (s *Stream) Zero(p Ptr, size int) {
	s.do("clearing", func() error { return cu.MemsetD8Async(cu.DevicePtr(p), 0, int64(size), s.stream) })
}

// Launch runs a kernel whose one parameter is a struct with the given bytes.
func (s *Stream) Launch(kernel string, blocks, threads int, args []byte) {
	s.do(kernel, func() error {
		return result(C.launch(s.module.kernels[kernel], C.uint(blocks), C.uint(threads), s.raw(), unsafe.Pointer(&args[0]), C.size_t(len(args))))
	})
}

func (s *Stream) raw() C.CUstream { return C.CUstream(unsafe.Pointer(s.stream.C())) }

// Event marks a point in a stream's work. It can be recorded again and again.
type Event struct{ event cu.Event }

// EventKind is what an event is for.
type EventKind = cu.EventFlags

// The kinds of event.
const (
	Timing   = cu.DefaultEvent
	Spinning = cu.DisableTiming                        // for short waits
	Sleeping = cu.DisableTiming | cu.BlockingSyncEvent // for long ones
)

// NewEvent returns an event that lasts as long as the stream.
func (s *Stream) NewEvent(kind EventKind) (Event, error) {
	event, err := cu.MakeEvent(kind)
	if err == nil {
		s.events = append(s.events, event)
	}
	return Event{event}, failed("making an event", err)
}

// Record moves an event to the end of the work added so far.
func (s *Stream) Record(e Event) {
	s.do("recording an event", func() error { return e.event.Record(s.stream) })
}

// Await waits for the work before an event, and then returns Err.
func (s *Stream) Await(e Event) error {
	s.do("running", e.event.Synchronize)
	return s.err
}

// Between returns the time from one finished Timing event to another.
func Between(start, end Event) (time.Duration, error) {
	milliseconds, err := start.event.Elapsed(end.event)
	return time.Duration(milliseconds * float64(time.Millisecond)), failed("reading an event", err)
}
