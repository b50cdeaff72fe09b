package client

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/internal/wire"
)

// The kinds of failure, for [errors.Is]. The error's own text gives the cause.
var (
	// ErrInvalid is a mistake in the call: shapes, types, options or data.
	ErrInvalid = errors.New("invalid call")
	// ErrNotFound is a name that the server has not preloaded.
	ErrNotFound = errors.New("no such preloaded tensor")
	// ErrTooLarge is a call that can never fit the server's memory, or that did
	// not fit the GPU it insisted on.
	ErrTooLarge = errors.New("call too large")
	// ErrTooLong is a call that the server ended at its limit on a call's time.
	ErrTooLong = errors.New("call took too long")
	// ErrNoDevice is a call that no permitted device of the server can run.
	ErrNoDevice = errors.New("no suitable device")
	// ErrOldReplica is a call that uses something newer than the replicas that it
	// tried. During a rollout it may succeed later.
	ErrOldReplica = errors.New("replica too old for the call")
	// ErrBusy is a server that had no room, or could not have met the call's
	// deadline, through every retry. Later it may.
	ErrBusy = errors.New("server busy")
	// ErrUnavailable is a call that reached no working server through every retry.
	ErrUnavailable = errors.New("server unavailable")
	// ErrUnauthenticated is a token that is missing or unknown.
	ErrUnauthenticated = errors.New("not authenticated")
	// ErrInternal is a fault of the server or its device.
	ErrInternal = errors.New("server fault")
)

var kinds = map[wire.Reason]error{
	wire.Invalid:         ErrInvalid,
	wire.DigestMismatch:  ErrInvalid,
	wire.UnknownName:     ErrNotFound,
	wire.TooLarge:        ErrTooLarge,
	wire.DeviceMemory:    ErrTooLarge,
	wire.TooLong:         ErrTooLong,
	wire.NoDevice:        ErrNoDevice,
	wire.OldReplica:      ErrOldReplica,
	wire.Busy:            ErrBusy,
	wire.Stalled:         ErrUnavailable,
	wire.Unavailable:     ErrUnavailable,
	wire.Unauthenticated: ErrUnauthenticated,
}

// callError is every error that a call returns, but for its context's.
type callError struct{ cause *wire.Error }

func (e callError) Error() string { return e.cause.Message }

func (e callError) Unwrap() error {
	if kind, ok := kinds[e.cause.Reason]; ok {
		return kind
	}
	return ErrInternal
}

// GRPCStatus lets a gRPC server that calls linalgd pass the status on.
func (e callError) GRPCStatus() *status.Status { return e.cause.GRPCStatus() }

func invalid(err error) error { return callError{wire.Errorf(wire.Invalid, "%v", err)} }

// blameAge gives the reason OldReplica to the failure of a call that needs more than
// the first release has, if it came from a replica that cannot say so itself: gRPC
// refuses an unknown method, and the first release takes an unknown step for a mistake.
func blameAge(err error, needs ...string) error {
	s := status.Convert(err)
	e := wire.FromStatus(s)
	if len(needs) > 0 && (e.Reason == "" && s.Code() == codes.Unimplemented || e.Reason == wire.Invalid && e.FirstRelease) {
		return wire.Errorf(wire.OldReplica, "this replica is older than the caller, whose call needs %s", strings.Join(needs, ", "))
	}
	return err
}

// explain gives a reason to an attempt's failure, wherever it arose.
func (c *Client) explain(err error) *wire.Error {
	s := status.Convert(err)
	e := wire.FromStatus(s)
	if _, known := wire.Codes[e.Reason]; known {
		return e
	}
	switch s.Code() {
	case codes.Unauthenticated, codes.PermissionDenied:
		e.Reason = wire.Unauthenticated
	case codes.Unavailable, codes.Internal, codes.Canceled, codes.Unknown:
		// Proxies report a replica that died mid-stream with any of these.
		e.Reason = wire.Unavailable
	default:
		e.Reason = wire.Internal
	}
	e.Message = fmt.Sprintf("%s: %s", c.target, e.Message)
	return e
}
