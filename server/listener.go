package server

import (
	"context"
	"net"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"
)

const (
	// handshakeTimeout is how long a new connection may take to start speaking HTTP/2.
	handshakeTimeout = 20 * time.Second
	// handshakeGrace is how long it has left once the server shuts down.
	handshakeGrace = 500 * time.Millisecond
)

// handshakes are the connections that may still be in their handshakes: they are
// young, and have carried no call. gRPC waits for those before it refuses or cancels
// any call, so shutting down closes them.
//
// A call is matched to its connection by the peer's address. Wrapping the connection
// would be more direct, but gRPC then keeps a read buffer for every idle one.
type handshakes struct {
	count  atomic.Int64 // len(byPeer), so that calls need no lock while it is 0
	mu     sync.Mutex
	byPeer map[net.Addr][]net.Conn
}

// trackedListener adds each connection to handshakes.
type trackedListener struct {
	net.Listener
	handshakes *handshakes
}

func (l trackedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil && isKey(conn.RemoteAddr()) {
		l.handshakes.add(conn)
	}
	return conn, err
}

func isKey(address net.Addr) bool { return address != nil && reflect.TypeOf(address).Comparable() }

func (h *handshakes) add(conn net.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	address := conn.RemoteAddr()
	h.byPeer[address] = append(h.byPeer[address], conn)
	h.count.Store(int64(len(h.byPeer)))
	time.AfterFunc(handshakeTimeout, func() { h.remove(address) })
}

// sawCall notes that a call's connection is established.
func (h *handshakes) sawCall(ctx context.Context) {
	if h.count.Load() == 0 {
		return
	}
	if p, ok := peer.FromContext(ctx); ok && isKey(p.Addr) {
		h.remove(p.Addr)
	}
}

func (h *handshakes) remove(address net.Addr) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byPeer, address)
	h.count.Store(int64(len(h.byPeer)))
}

func (h *handshakes) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, conns := range h.byPeer {
		for _, conn := range conns {
			conn.Close()
		}
	}
}
