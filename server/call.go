package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/pool"
	"github.com/linalgd/linalgd/internal/stack"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/scheduler"
)

// retryAfter is the hint that a busy server gives.
const retryAfter = 100 * time.Millisecond

// call is one stream's state on its way through the server: plan, admit,
// receive, compute, reply.
type call struct {
	server *Server
	stream grpc.ServerStream
	ctx    context.Context

	plan
	reservation reservation
	buffer      *pool.Buffer
	work        device.Call
	part        *stack.Part // if the call can be stacked
	outcome     scheduler.Outcome

	arrived  time.Time
	received time.Duration
	aborted  atomic.Pointer[wire.Error]
}

// serve is the one path from the wire to a kernel and back.
func (s *Server) serve(stream grpc.ServerStream, method string) (err error) {
	c := &call{server: s, stream: stream, ctx: stream.Context()}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("handler panic: %v", p)
			s.log.Error("handler panic", zap.Stack("stack"))
		}
		s.memory.pool.Put(c.buffer)
		c.reservation.release()
		if failure := c.aborted.Load(); failure != nil {
			err = failure
		}
		err = s.conclude(c.ctx, err)
	}()

	if err := s.lobby.enter(c, func() error { return c.open(method) }); err != nil {
		return err
	}
	if err := c.receive(); err != nil {
		return err
	}
	c.received = time.Since(c.arrived)
	if err := c.compute(); err != nil {
		return err
	}
	return c.reply()
}

// open reads the header and makes the plan.
func (c *call) open(method string) error {
	header := wire.Header{Method: method}
	if err := c.stream.RecvMsg(&header); errors.Is(err, io.EOF) {
		return invalid(errors.New("the stream ended before its header"))
	} else if err != nil {
		return err
	}
	if header.Err != nil {
		return invalid(header.Err)
	}
	c.arrived = time.Now()
	if err := c.makePlan(&header); err != nil || c.sendsReady() {
		return err
	}
	// Nothing more is due. Seeing the end first means that a caller who never
	// closes its side holds no reservation.
	return new(wire.Sink).Receive(c.stream, func(int) {})
}

func invalid(err error) error { return wire.Errorf(wire.Invalid, "%v", err) }

func busy(why string) *wire.Error {
	return &wire.Error{Reason: wire.Busy, Message: why, RetryAfter: retryAfter}
}

// conclude turns a call's failure into its status, and counts and logs it.
func (s *Server) conclude(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	failure, decided := errors.AsType[*wire.Error](err)
	if !decided {
		if ctx.Err() != nil {
			return status.FromContextError(ctx.Err()).Err()
		}
		if _, fromTransport := status.FromError(err); fromTransport {
			return err
		}
		failure = wire.Errorf(wire.Internal, "%v", err)
	}
	s.metrics.rejected[failure.Reason].Inc()
	level := zap.DebugLevel
	if failure.Reason == wire.Internal || failure.Reason == wire.DeviceFault {
		level = zap.ErrorLevel
	}
	method, _ := grpc.Method(ctx)
	s.log.Log(level, "call failed", zap.String("method", method), zap.String("reason", string(failure.Reason)), zap.Error(failure))
	return failure
}
