package wire

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Reason is the machine-readable cause of a failed call. It travels in a
// google.rpc.ErrorInfo detail.
type Reason string

// The reasons; docs/production.md says what each means.
const (
	Invalid         Reason = "INVALID"
	DigestMismatch  Reason = "DIGEST_MISMATCH"
	UnknownName     Reason = "UNKNOWN_NAME"
	OldReplica      Reason = "OLD_REPLICA"
	TooLarge        Reason = "TOO_LARGE"
	TooLong         Reason = "TOO_LONG"
	NoDevice        Reason = "NO_DEVICE"
	Busy            Reason = "BUSY"
	DeviceMemory    Reason = "DEVICE_MEMORY"
	Stalled         Reason = "STALLED"
	DeviceFault     Reason = "DEVICE_FAULT"
	Unavailable     Reason = "UNAVAILABLE"
	Unauthenticated Reason = "UNAUTHENTICATED"
	Internal        Reason = "INTERNAL"
)

// Codes gives the status code of every reason.
var Codes = map[Reason]codes.Code{
	Invalid:         codes.InvalidArgument,
	DigestMismatch:  codes.InvalidArgument,
	UnknownName:     codes.NotFound,
	OldReplica:      codes.Unimplemented,
	TooLarge:        codes.FailedPrecondition,
	TooLong:         codes.FailedPrecondition,
	NoDevice:        codes.FailedPrecondition,
	Busy:            codes.ResourceExhausted,
	DeviceMemory:    codes.ResourceExhausted,
	Stalled:         codes.Aborted,
	DeviceFault:     codes.Aborted,
	Unavailable:     codes.Unavailable,
	Unauthenticated: codes.Unauthenticated,
	Internal:        codes.Internal,
}

const errorDomain = "linalg.v1"

// strictKey marks, in an ErrorInfo's metadata, the errors of a replica that answers
// what it does not know with [OldReplica]. The first release says [Invalid].
const strictKey = "refuses_unknown"

// Error is a failure that the server decided on.
type Error struct {
	Reason       Reason
	Message      string
	RetryAfter   time.Duration // 0 if there is no hint
	FirstRelease bool          // it came from a replica of the first release
}

// Errorf returns an error with the given reason.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Refusal returns err with the reason [Invalid], unless it has one already.
func Refusal(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return Errorf(known.Reason, "%v", err)
	}
	return Errorf(Invalid, "%v", err)
}

func (e *Error) Error() string { return e.Message }

// GRPCStatus is how gRPC sends the error.
func (e *Error) GRPCStatus() *status.Status {
	info := &errdetails.ErrorInfo{Reason: string(e.Reason), Domain: errorDomain, Metadata: map[string]string{}}
	if !e.FirstRelease {
		info.Metadata[strictKey] = "true"
	}
	details := []protoadapt.MessageV1{info}
	if e.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)})
	}
	plain := status.New(Codes[e.Reason], strings.ToValidUTF8(e.Message, "?"))
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed
	}
	return plain
}

// FromStatus is the reverse of GRPCStatus. The reason is empty for a status
// that came from gRPC or a proxy.
func FromStatus(s *status.Status) *Error {
	e := &Error{Message: s.Message()}
	for _, detail := range s.Details() {
		switch d := detail.(type) {
		case *errdetails.ErrorInfo:
			if d.GetDomain() == errorDomain {
				e.Reason, e.FirstRelease = Reason(d.GetReason()), d.GetMetadata()[strictKey] == ""
			}
		case *errdetails.RetryInfo:
			e.RetryAfter = d.GetRetryDelay().AsDuration()
		}
	}
	return e
}
