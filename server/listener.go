package server

import (
	"context"
	"net"
	"time"
)

// handshakeTimeout is how long a new connection may take to start speaking HTTP/2.
const handshakeTimeout = 20 * time.Second

// stoppable is a listener that, when stopped ends, closes the connections young
// enough to be in their handshakes. gRPC would wait for those before it cancels any
// call. Wrapping them would show which have finished, but gRPC then keeps a read
// buffer for every idle connection.
type stoppable struct {
	net.Listener
	stopped context.Context
}

func (l stoppable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		forget := context.AfterFunc(l.stopped, func() { conn.Close() })
		time.AfterFunc(handshakeTimeout, func() { forget() })
	}
	return conn, err
}
