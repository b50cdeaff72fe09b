// Package wire translates between the protocol's messages and chains, tensors
// and errors, and holds the transport settings that both ends share.
package wire

import (
	"math/bits"
	"runtime"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
)

// Limits of the protocol.
const (
	// MaxInline is the most operand bytes that a request's header may hold.
	MaxInline = 256 << 10
	// MaxInlineResults is the most result bytes that ride in a reply's header.
	// It is HTTP/2's default window, so a caller that does not read cannot
	// leave them queued in the server. Clients rely on it, so it must never fall.
	MaxInlineResults = 64 << 10
	// maxHeader leaves room for the longest chain beside MaxInline.
	maxHeader = 2 * MaxInline
)

// A call asks for background priority with this key and value in its metadata.
const (
	PriorityKey = "linalg-priority"
	Background  = "background"
)

// Transport settings, which fit loopback and links up to about 25 Gb/s.
const (
	// ChunkSize keeps a chunk, with its tag and length, inside a 512 KiB buffer.
	ChunkSize = 512<<10 - 64

	streamWindow     = 4 << 20
	connectionWindow = 16 << 20
	socketBuffer     = 512 << 10
)

// Window returns the bytes that a stream may have in flight to a server, and so
// the most that it buffers for a stream it is not reading. A small server gives
// up some throughput to hold more streams.
func Window(memoryLimit int) int { return min(max(memoryLimit>>10, streamWindow/2), streamWindow) }

// ServerOptions tunes a gRPC server for tensors. A connection's reader calls
// arrived with the size of each frame over 1 KiB, before it buffers the frame.
func ServerOptions(memoryLimit int, arrived func(bytes int)) []grpc.ServerOption {
	// A busy connection holds two buffers. Those of a thousand should fit in a
	// quarter of the limit.
	socketBuffer := min(max(memoryLimit>>13, 16<<10), socketBuffer)
	decoding := make(decodeLimit, 2*runtime.GOMAXPROCS(0))
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{decoding}),
		experimental.BufferPool(meteredPool{&buffers, decoding, arrived}),
		grpc.StaticStreamWindowSize(int32(Window(memoryLimit))),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.ReadBufferSize(socketBuffer),
		grpc.WriteBufferSize(socketBuffer),
	}
}

// DialOptions tunes a gRPC client for tensors.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{})),
		experimental.WithBufferPool(&buffers),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithReadBufferSize(socketBuffer),
		grpc.WithWriteBufferSize(socketBuffer),
	}
}

// bufferPool recycles the transport's buffers in sizes that are powers of two.
// Unlike gRPC's own pool it does not clear them, which would cost a pass over
// every byte moved: each user fills exactly the length it asks for.
type bufferPool [bits.UintSize]sync.Pool

var buffers bufferPool

func (p *bufferPool) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	if b, ok := p[class].Get().(*[]byte); ok {
		*b = (*b)[:length]
		return b
	}
	b := make([]byte, length, 1<<class)
	return &b
}

func (p *bufferPool) Put(b *[]byte) {
	if cap(*b) > 0 {
		p[bits.Len(uint(cap(*b)))-1].Put(b)
	}
}

// meteredPool is the pool that a server's connections read frames into. It
// reports each frame's size.
type meteredPool struct {
	*bufferPool
	decoding decodeLimit
	arrived  func(bytes int)
}

func (p meteredPool) Get(length int) *[]byte {
	p.decoding.wait()
	p.arrived(length)
	return p.bufferPool.Get(length)
}
