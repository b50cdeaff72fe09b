//go:build cuda

package driver

/*
#include <cuda.h>
#include <time.h>

// The kernel's one struct goes as a buffer, which the driver copies before it
// returns. cu's Launch can pass only separate 8-byte arguments.
static CUresult launch(CUfunction f, unsigned blocks, unsigned threads, CUstream stream, void *args, size_t size) {
	void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, args, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
	return cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, 0, stream, NULL, extra);
}

static long long nanoseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ll + now.tv_nsec;
}

// finish polls a stream for up to spin nanoseconds, and then sleeps on a blocking
// event. cuStreamSynchronize would spin for as long as the work took.
static CUresult finish(CUstream stream, CUevent end, long long spin) {
	CUresult status;
	for (long long start = nanoseconds(); (status = cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY;) {
		long long now = nanoseconds();
		if (now - start >= spin) return (status = cuEventRecord(end, stream)) ? status : cuEventSynchronize(end);
		while (nanoseconds() - now < 1000) {} // leaves the driver's locks to the other lanes
	}
	return status;
}

static CUresult make_stream(CUstream *stream, int urgent) {
	int least, greatest;
	CUresult status = cuCtxGetStreamPriorityRange(&least, &greatest);
	return status ? status : cuStreamCreateWithPriority(stream, CU_STREAM_NON_BLOCKING, urgent ? greatest : least);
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
	// Spin is how long Finish polls before it sleeps. Waking can take 100 µs.
	Spin time.Duration

	stream     C.CUstream    // one of byPriority
	byPriority [2]C.CUstream // ordinary, then urgent
	module     *Module
	blas       *BLAS
	handle     unsafe.Pointer
	events     []C.CUevent
	end        Event
	err        error
}

// NewStream returns a stream, which the caller must close.
func NewStream(module *Module, blas *BLAS) (*Stream, error) {
	s := &Stream{module: module, blas: blas}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Stream) open() (err error) {
	for urgent := range s.byPriority {
		made := new(C.CUstream)
		if err := result(C.make_stream(made, C.int(urgent))); err != nil {
			return failed("making a stream", err)
		}
		s.byPriority[urgent] = *made
	}
	if s.end, err = s.NewEvent(Waiting); err != nil {
		return err
	}
	s.stream = s.byPriority[0]
	return s.openBLAS()
}

// Close frees the stream and its events.
func (s *Stream) Close() error {
	err := s.closeBLAS()
	for _, event := range s.events {
		err = errors.Join(err, result(C.cuEventDestroy(event)))
	}
	for _, stream := range s.byPriority {
		if stream != nil {
			err = errors.Join(err, result(C.cuStreamDestroy(stream)))
		}
	}
	return failed("closing a stream", err)
}

// SetUrgent says whether the GPU should start this stream's blocks before those
// of streams that are not urgent. The stream must be idle.
func (s *Stream) SetUrgent(urgent bool) {
	stream := s.byPriority[0]
	if urgent {
		stream = s.byPriority[1]
	}
	if stream != s.stream {
		s.do("changing priority", func() error { return s.moveBLAS(stream) })
	}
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
	err := failed("running", result(C.finish(s.stream, s.end.event, C.longlong(s.Spin))))
	if s.err != nil {
		err, s.err = s.err, nil
	}
	return err
}

// Upload copies to the GPU. The source must not change until the copy is done.
func (s *Stream) Upload(to Ptr, from Pinned) {
	s.do("uploading", func() error {
		return result(C.cuMemcpyHtoDAsync(C.CUdeviceptr(to), from.address(), C.size_t(len(from)), s.stream))
	})
}

// Download copies from the GPU.
func (s *Stream) Download(to Pinned, from Ptr) {
	s.do("downloading", func() error {
		return result(C.cuMemcpyDtoHAsync(to.address(), C.CUdeviceptr(from), C.size_t(len(to)), s.stream))
	})
}

// Zero clears size bytes.
func (s *Stream) Zero(p Ptr, size int) {
	s.do("clearing", func() error { return result(C.cuMemsetD8Async(C.CUdeviceptr(p), 0, C.size_t(size), s.stream)) })
}

// Launch runs a kernel whose one parameter is a struct with the given bytes.
func (s *Stream) Launch(kernel string, blocks, threads int, args []byte) {
	s.do(kernel, func() error {
		return result(C.launch(s.module.kernels[kernel], C.uint(blocks), C.uint(threads), s.stream, unsafe.Pointer(&args[0]), C.size_t(len(args))))
	})
}

// Event is a point in a stream's work. It can be recorded again and again.
type Event struct{ event C.CUevent }

// EventKind is what an event is for.
type EventKind C.uint

// The kinds of event.
const (
	Timing  EventKind = C.CU_EVENT_DEFAULT                                   // for Between
	Waiting EventKind = C.CU_EVENT_DISABLE_TIMING | C.CU_EVENT_BLOCKING_SYNC // for Await
)

// NewEvent returns an event that lasts as long as the stream.
func (s *Stream) NewEvent(kind EventKind) (Event, error) {
	made := new(C.CUevent)
	err := result(C.cuEventCreate(made, C.uint(kind)))
	if err == nil {
		s.events = append(s.events, *made)
	}
	return Event{*made}, failed("making an event", err)
}

// Record moves an event to the end of the work added so far.
func (s *Stream) Record(e Event) {
	s.do("recording an event", func() error { return result(C.cuEventRecord(e.event, s.stream)) })
}

// Await sleeps until the work before an event is done, and then returns Err.
func (s *Stream) Await(e Event) error {
	s.do("running", func() error { return result(C.cuEventSynchronize(e.event)) })
	return s.err
}

// Between returns the time from one finished Timing event to another.
func Between(start, end Event) (time.Duration, error) {
	var milliseconds C.float
	err := result(C.cuEventElapsedTime(&milliseconds, start.event, end.event))
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), failed("reading an event", err)
}
