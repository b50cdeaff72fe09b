package server

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/linalgd/linalgd/internal/wire"
)

// lobby bounds the memory of streams whose headers are still arriving. Nothing
// can be charged for them yet, and each may hold wire.MaxInline bytes.
//
// A fixed number may take up to the stall timeout. The rest are refused if a period
// of traffic, counted in bytes over all connections, passes in full before their
// header does. Together they then hold at most two periods, and a crowd of small
// calls is never refused.
type lobby struct {
	places, periodBytes int64

	present, traffic atomic.Int64
	current, last    atomic.Pointer[period]
	brake            brake
}

// period is over for the streams that arrived in it when the next one ends.
type period struct {
	over context.Context
	end  context.CancelFunc
}

func newPeriod() *period {
	over, end := context.WithCancel(context.Background())
	return &period{over, end}
}

func newLobby(memoryLimit int) *lobby {
	room := int64(memoryLimit/32 + 8<<20)
	l := &lobby{places: room / wire.MaxInline, periodBytes: room / 2}
	l.current.Store(newPeriod())
	l.last.Store(newPeriod())
	return l
}

// arrived counts a frame, on the goroutine that reads its connection.
func (l *lobby) arrived(bytes int) {
	l.brake.wait()
	if after := l.traffic.Add(int64(bytes)); after%l.periodBytes < int64(bytes) {
		l.last.Swap(l.current.Swap(newPeriod())).end()
		l.brake.check()
	}
}

// enter runs open, which reads the call's header, and gives up on a caller that stalls.
func (l *lobby) enter(c *call, open func() error) error {
	if l.present.Add(1) <= l.places {
		defer l.present.Add(-1)
	} else {
		l.present.Add(-1)
		defer context.AfterFunc(l.current.Load().over, func() { c.abort(busy("the server is receiving too many calls at once")) })()
	}
	timeout := c.server.config.StallTimeout
	defer time.AfterFunc(timeout, func() {
		c.abort(wire.Errorf(wire.Stalled, "in %v the caller sent no header, or did not close its side after one that needs no chunks", timeout))
	}).Stop()
	return open()
}
