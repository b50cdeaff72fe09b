package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

// answering is a connection whose peer reads everything, and whose own reads end in err.
type answering struct {
	net.Conn
	err error
}

func (c answering) Write(p []byte) (int, error) { return len(p), nil }
func (c answering) Read([]byte) (int, error)    { return 0, c.err }

func TestAFailureToConnectNamesTheTargetAndTheCause(t *testing.T) {
	system := func(op string, errno syscall.Errno) error {
		return &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, errno)}
	}
	const hungUp = "the server hung up during the handshake: it may need TLS, or a client certificate"
	for _, c := range []struct {
		dial, read error
		want       string
	}{
		{dial: system("dial", syscall.ECONNREFUSED), want: syscall.ECONNREFUSED.Error()},
		{dial: errors.New("the tunnel is down"), want: "the tunnel is down"},
		{read: io.EOF, want: hungUp},
		{read: system("read", syscall.ECONNRESET), want: hungUp},
		{read: &net.OpError{Op: "read", Err: net.ErrClosed}, want: "the server did not finish the handshake in time"},
	} {
		synctest.Test(t, func(t *testing.T) {
			dialer := grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
				conn, _ := net.Pipe()
				return answering{conn, c.read}, c.dial
			})
			sdk := must(client.New("passthrough:///mock", client.WithDialOptions(dialer)))
			defer sdk.Close()
			for _, size := range []int{1, 100_000} { // one message, and a stream
				_, err := sdk.Exp(t.Context(), must(tensor.Zeros(tensor.Float32, size)))
				if want := "passthrough:///mock: cannot connect: " + c.want; !errors.Is(err, client.ErrUnavailable) || err.Error() != want {
					t.Errorf("got %v, want %s", err, want)
				}
			}
		})
	}
}
