// Package embedded runs a server inside the calling process, reached through
// the ordinary client and handlers but over memory and not a socket.
package embedded

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/server"
	"github.com/linalgd/linalgd/tensor"
)

// Preload is a tensor for [client.Client.Preloaded] to find. It must not change
// while the server runs.
type Preload struct {
	Name   string
	Tensor tensor.Tensor
}

// Start serves from the CPU until stop is called.
func Start(preloads ...Preload) (c *client.Client, stop func(), err error) {
	s, err := server.New(server.Config{Devices: []backend.Device{cpu.New()}, MaxCallTime: -1})
	if err != nil {
		return nil, nil, err
	}
	shutdown := func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = s.Shutdown(now) // closing the CPU cannot fail
	}
	for _, p := range preloads {
		if err := s.Preload(p.Name, p.Tensor); err != nil {
			shutdown()
			return nil, nil, err
		}
	}
	pipe := bufconn.Listen(1 << 20)
	dialer := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) })
	if c, err = client.New("passthrough:///embedded", client.WithDialOptions(dialer)); err != nil {
		shutdown()
		return nil, nil, err
	}
	go func() { _ = s.Serve(pipe) }() // a pipe fails only when it is closed
	return c, func() {
		_ = c.Close() // fails only if the caller has closed it already
		shutdown()
	}, nil
}
