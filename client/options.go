package client

import (
	"fmt"
	"time"

	"github.com/linalgd/linalgd/tensor"
)

// CallOption adjusts one operation or one call. Each says where it fits, and is
// an [ErrInvalid] anywhere else.
type CallOption struct {
	name  string
	fits  scope
	apply func(*settings) error
}

// scope is a set of places where options are given.
type scope uint8

const (
	forStep   scope = 1 << iota // any operation, alone or in a chain
	forMethod                   // a Client's method for one operation
	forCall                     // any method, Run included
)

// settings is what the options of one step, or one call, come to.
type settings struct {
	step operation // nil for Run

	into   *tensor.Dense
	values **tensor.Dense

	device     Device // empty for any
	background bool
	affinity   string
	stats      *Stats
	progress   func(done, total int64)
}

func option(name string, fits scope, set func(*settings)) CallOption {
	return CallOption{name, fits, func(s *settings) error { set(s); return nil }}
}

// parameter returns an option for the operations of type T.
func parameter[T operation](name string, set func(T)) CallOption {
	return CallOption{name, forStep, func(s *settings) error {
		step, ok := s.step.(T)
		if !ok {
			return misplaced(name)
		}
		set(step)
		return nil
	}}
}

func misplaced(option string) error { return fmt.Errorf("the option %s does not apply here", option) }

func gather(step operation, where scope, options []CallOption) (*settings, error) {
	s := &settings{step: step}
	for _, o := range options {
		if o.apply == nil {
			continue
		}
		if o.fits&where == 0 {
			return nil, misplaced(o.name)
		}
		if err := o.apply(s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// scaled is an operation that has an alpha.
type scaled interface {
	operation
	setAlpha(float64)
}

// Alpha scales the product of AddMM or the result of Exp. The default is 1.
func Alpha(alpha float64) CallOption { return parameter("Alpha", func(o scaled) { o.setAlpha(alpha) }) }

// Into writes a dense result into dst, which must have the result's type and
// shape, and may be a view with gaps or one of the call's own operands. After a
// failed call dst may be partly written, unless it overlaps an operand. In a
// chain, use [Ref.Into].
func Into(dst *tensor.Dense) CallOption {
	return CallOption{"Into", forMethod, func(s *settings) error {
		if s.into = dst; dst == nil {
			return errNilDestination
		}
		return nil
	}}
}

// Device is a kind of processor.
type Device string

// The devices that a call can ask for.
const (
	Auto Device = "auto" // wherever the call is expected to finish first
	CPU  Device = "cpu"
	CUDA Device = "cuda"
)

// On insists on a kind of device for a call. The default is [Auto]. A kind that
// the server lacks is an [ErrNoDevice].
func On(device Device) CallOption {
	if device == Auto {
		device = ""
	}
	return option("On", forCall, func(s *settings) { s.device = device })
}

// Background makes a call give way to others: it waits for memory after all that are
// not in the background, and has a thirty-second of its caller's share of a device.
func Background() CallOption {
	return option("Background", forCall, func(s *settings) { s.background = true })
}

// Stats describes a call. After a failure it has the attempts, the replica and the
// bytes, and the rest only if the results had begun to arrive.
type Stats struct {
	Replica   string // the address of the last attempt that reached one
	Device    string // such as "cpu" or "cuda:0"
	BatchSize int    // the calls that ran together, this one included
	Attempts  int
	Rounds    int // that a loop ran

	// Time on the server: until the operands had arrived, then waiting for a
	// device, then in kernels.
	Receive, Queue, Compute time.Duration

	// Tensor bytes moved by the last attempt.
	BytesSent, BytesReceived int64
}

// WithStats fills in stats when a call that was sent ends, with or without an error.
func WithStats(stats *Stats) CallOption {
	return option("WithStats", forCall, func(s *settings) { s.stats = stats })
}

// WithProgress calls report, on the caller's goroutine, as a call's chunks
// travel. It counts both directions together. The total can fall when a sparse
// result turns out smaller than its bound, and a retry starts again from 0.
func WithProgress(report func(done, total int64)) CallOption {
	return option("WithProgress", forCall, func(s *settings) { s.progress = report })
}
