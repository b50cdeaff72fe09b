package balance

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// cause says in a user's words why a connection could not be made.
func cause(err error) string {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case fromSystem && failed != nil && failed.Op == "dial":
		return errno.Error()
	case fromSystem && failed != nil, errors.Is(err, io.EOF):
		return "the server hung up during the handshake: it may need TLS, or a client certificate"
	case errors.Is(err, net.ErrClosed): // by gRPC, when its time is up
		return "the server did not finish the handshake in time"
	case errors.Unwrap(err) != nil:
		return errors.Unwrap(err).Error()
	}
	return err.Error()
}
