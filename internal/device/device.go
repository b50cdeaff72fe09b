// Package device is the contract that every back end implements.
package device

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Device runs programs. Its methods are safe for concurrent use.
type Device interface {
	// Info describes the device. It never changes.
	Info() Info
	// Scratch returns the host bytes that Run needs in Call.Scratch for p, or
	// an error that says why the device cannot run p. It is cheap.
	Scratch(p *compile.Program) (int, error)
	// Run computes a batch and blocks until it no longer touches any call's
	// memory. At most Info().Lanes run at once, except on the CPU. It sets each call's Err and
	// Compute; one call's failure, panic or cancellation leaves the others alone.
	Run(batch []*Call, report Reporter)
	// Close frees the device once no Run is under way.
	Close() error
}

// Keeper is a Device with memory of its own, where it keeps copies of resident
// inputs between calls. It may drop an idle copy whenever it needs the room.
type Keeper interface {
	Device
	// Holds reports whether the device has a copy of a resident input.
	Holds(resident uint64) bool
	// Forget drops the copy, if any. No call is using it, and none will.
	Forget(resident uint64)
	// MemoryInUse returns the bytes of the device's own memory that it has taken.
	MemoryInUse() int
}

// The kinds of device.
const (
	CPU  = "cpu"
	CUDA = "cuda"
)

// Info is what the server needs to know of a device.
type Info struct {
	Name   string // the label in metrics: "cpu", "cuda:0"
	Kind   string // CPU or CUDA
	Model  string // for people: the card, or the kernel set and threads
	Memory int    // bytes of its own memory; 0 if it computes in the host's
	Lanes  int    // how many batches may run at once; at least 4

	// Rough rates. Placement starts from them and corrects them by measurement.
	Overhead time.Duration // of a batch that does nothing
	FlopRate float64       // float32 flops a second
	ByteRate float64       // bytes a second through its memory
	LinkRate float64       // bytes a second to and from the host; 0 if nothing moves
}

// Call is one run of a program. The caller owns all its memory, which is
// aligned to at least 8 bytes. Outputs and Scratch arrive holding other calls'
// bytes, so the device must write every byte of each result that is in use.
type Call struct {
	Context context.Context // long work stops soon after it is done
	Program *compile.Program
	Inputs  []Input  // one for each of Program.Inputs; never written
	Outputs [][]byte // one for each of Program.Outputs
	Scratch []byte
	Owner   Owner // of Outputs, or nil
	// Preempt, if not nil, reports whether a loop should pause: see [Call.Repeat].
	Preempt func() bool

	Rounds  int // of a loop, so far
	Paused  bool
	Err     error
	Compute time.Duration // in kernels that worked on this call
}

// Input is an operand's bytes.
type Input struct {
	Data []byte
	// Resident is not 0 for data that outlives the call and never changes. The
	// number is never used for other data.
	Resident uint64
	Owner    Owner  // of Data, or nil
	Screen   Screen // of resident data, or nil
}

// Owner is a block of host memory that outlives calls, so that pinning it for a
// device's copies is paid for once.
type Owner interface {
	// Pin reports whether the block is pinned, for a copy of size bytes. Once that is
	// worth it, it has pin do it, and keeps unpin for when the block is freed.
	Pin(size int, pin func(block []byte) (unpin func() error, err error)) bool
}

// Host returns a slot's bytes for a device that computes in host memory, with
// the program's arena at the start of Scratch.
func (c *Call) Host(slot int) []byte {
	if slot < c.Program.Inputs {
		return c.Inputs[slot].Data
	}
	if i := slices.Index(c.Program.Outputs, slot); i >= 0 {
		return c.Outputs[i]
	}
	s := c.Program.Slots[slot]
	if s.Bytes() == 0 {
		return nil
	}
	return c.Scratch[s.Offset:][:s.Bytes()]
}

// Operand returns a step's argument for a device that computes in host memory.
func (c *Call) Operand(arg compile.Arg) op.Operand {
	return op.Operand{View: arg.View, Data: c.Host(arg.Slot)}
}

// Reporter receives a device's measurements, from any goroutine.
type Reporter interface {
	// Kernel records that a step ran, for one call or for several at once. The
	// type is that of its first operand, and the time is compute only.
	Kernel(name string, dtype tensor.DType, took time.Duration)
	// Copied records bytes moved between the host and the device.
	Copied(toDevice, toHost int)
}

// Errors that a Call's Err may wrap, which the server acts on.
var (
	// ErrOutOfMemory means that the call did not fit the device's own memory,
	// even with idle copies dropped. The device remains usable.
	ErrOutOfMemory = errors.New("out of device memory")
	// ErrLost means that the device will not work again in this process.
	ErrLost = errors.New("device lost")
)
