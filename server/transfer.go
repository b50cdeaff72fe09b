package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/internal/wire"
)

// abort ends the stream with a failure, from any goroutine, and so interrupts a
// handler that is blocked on it.
//
// gRPC's public way is for the handler to return, which takes a second goroutine
// for every call and a tenth of the rate of small ones. This is the method that
// gRPC itself uses when a receive fails, beside a send on another goroutine. It
// does nothing once the stream has ended. The tests of stalls fail if it changes.
func (c *call) abort(failure *wire.Error) {
	stream, ok := grpc.ServerTransportStreamFromContext(c.ctx).(interface{ WriteStatus(*status.Status) error })
	if !ok { // a program that embeds the server may have chosen a newer gRPC
		c.server.log.Error("this version of gRPC cannot end a stream in place, so its memory stays taken", zap.Error(failure))
	} else if c.aborted.CompareAndSwap(nil, failure) {
		_ = stream.WriteStatus(failure.GRPCStatus()) // fails only if the stream has ended anyway
	}
}

// minProgress is what a caller must move in each stall timeout, so that a
// trickle of bytes cannot keep a reservation.
const minProgress = 64 << 10

// transfer moves chunks, and gives up on a caller that stalls.
func (c *call) transfer(verb string, total prometheus.Counter, move func(wire.Stream, func(int)) error) error {
	timeout, progress := c.server.config.StallTimeout, 0
	stalled := time.AfterFunc(timeout, func() {
		c.abort(wire.Errorf(wire.Stalled, "the caller %s less than %s of whole chunks in %v", verb, size(minProgress), timeout))
	})
	defer stalled.Stop()
	return move(c.stream, func(n int) {
		total.Add(float64(n))
		if progress += n; progress >= minProgress {
			progress = 0
			stalled.Reset(timeout)
		}
	})
}
