package server

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/linalgd/linalgd/internal/wire"
)

// pendingHeaders bounds the memory of streams whose headers are still arriving.
// Nothing can be reserved for them yet, and each may hold wire.MaxInline bytes.
//
// A stream that gets one of the slots may take up to the stall timeout. For the
// others, the bytes that arrive on all connections are counted in windows, and a
// stream is refused when the window after the one it began in has filled. Together
// they therefore hold at most two windows, and small calls, whose headers arrive
// at once, are never refused.
type pendingHeaders struct {
	slots, windowBytes int64

	slotsTaken, traffic atomic.Int64
	current, previous   atomic.Pointer[window]
}

// window stands for the streams that began during one stretch of traffic.
type window struct {
	expired context.Context
	expire  context.CancelFunc
}

func newWindow() *window {
	expired, expire := context.WithCancel(context.Background())
	return &window{expired, expire}
}

func newPendingHeaders(memoryLimit int) *pendingHeaders {
	room := int64(memoryLimit/32 + 8<<20)
	p := &pendingHeaders{slots: room / wire.MaxInline, windowBytes: room / 2}
	p.current.Store(newWindow())
	p.previous.Store(newWindow())
	return p
}

// yieldBytes is the traffic after which a connection's reader lets other goroutines run.
// Otherwise hundreds of readers can each buffer the chunks that follow a header, before
// any handler has read that header and refused its call.
const yieldBytes = 64 << 10

// arrived counts a frame, on the goroutine that reads its connection.
func (p *pendingHeaders) arrived(bytes int) {
	after := p.traffic.Add(int64(bytes))
	if after%p.windowBytes < int64(bytes) {
		p.previous.Swap(p.current.Swap(newWindow())).expire()
	}
	if after%yieldBytes < int64(bytes) {
		runtime.Gosched()
	}
}

// await runs read, which reads the call's header, and ends the call if that takes too long.
func (p *pendingHeaders) await(c *call, read func() error) error {
	if p.slotsTaken.Add(1) <= p.slots {
		defer p.slotsTaken.Add(-1)
	} else {
		p.slotsTaken.Add(-1)
		defer context.AfterFunc(p.current.Load().expired, func() { c.end(busy("the server is receiving too many calls at once")) })()
	}
	timeout := c.server.config.StallTimeout
	defer time.AfterFunc(timeout, func() {
		c.end(wire.Errorf(wire.Stalled, "in %v the caller sent no header, or did not close its side after one that needs no chunks", timeout))
	}).Stop()
	return read()
}
