package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/scheduler"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/pool"
	"github.com/linalgd/linalgd/server/internal/resident"
	"github.com/linalgd/linalgd/server/internal/stack"
)

// retryAfter is the hint that a busy server gives.
const retryAfter = 100 * time.Millisecond

// call is one stream's state on its way through the server: plan, admit,
// receive, compute, reply.
type call struct {
	server     *Server
	stream     grpc.ServerStream
	ctx        context.Context
	method     string
	tenant     *tenant
	background bool

	plan
	pass        admission.Pass
	reservation reservation
	resumed     []*resident.Entry // whose upload another call began
	buffer      *pool.Buffer
	work        device.Call
	part        *stack.Part // if the call can be stacked
	outcome     scheduler.Outcome

	arrived  time.Time // when the header did
	timeline timeline
	kernels  *kernelLog // of its last batch, if that was traced

	ending sync.Once
	err    error // what the handler returns, once ended is closed
	ended  chan struct{}
}

// serve is the handler of every streaming method. The call runs on a goroutine of
// its own, because only a handler's return interrupts a blocked send or receive.
func (s *Server) serve(stream grpc.ServerStream, method string) error {
	ctx := stream.Context()
	c := &call{server: s, stream: stream, ctx: ctx, method: method, tenant: s.tenantOf(ctx), background: isBackground(ctx), ended: make(chan struct{})}
	if limit := s.config.MaxCallTime; limit > 0 {
		defer time.AfterFunc(limit, func() {
			c.end(wire.Errorf(wire.TooLong, "the call was ended after %v, the longest that this server allows", limit))
		}).Stop()
	}
	s.calls.start(func() {
		c.end(c.run())
		c.endTimeline(c.err)
	})
	<-c.ended
	return s.conclude(ctx, c.err)
}

// end makes the handler return, and so ends the call's context, from any goroutine.
// Only the first error counts.
func (c *call) end(err error) {
	c.ending.Do(func() {
		c.err = err
		close(c.ended)
	})
}

// run is the one path from the wire to a kernel and back.
func (c *call) run() (err error) {
	s := c.server
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("handler panic: %v", p)
			s.log.Error("handler panic", zap.Stack("stack"))
		}
		s.memory.pool.Put(c.buffer)
		c.reservation.release()
		c.pass.Leave(err == nil)
	}()

	if err := s.headers.await(c, c.open); err != nil {
		return err
	}
	if c.isWarm() {
		return c.warm()
	}
	if err := c.receive(); err != nil {
		return err
	}
	if err := c.compute(); err != nil {
		return err
	}
	return c.reply()
}

func (c *call) isWarm() bool { return c.method == pb.Linalg_Warm_FullMethodName }

// open reads the header and makes the plan.
func (c *call) open() error {
	header := wire.Header{Method: c.method}
	if err := c.stream.RecvMsg(&header); errors.Is(err, io.EOF) {
		return invalid(errors.New("the stream ended before its header"))
	} else if err != nil {
		return err
	}
	c.startTimeline()
	if c.isWarm() {
		return c.planWarm(&header)
	}
	if err := c.makePlan(&header); err != nil || c.sendsReady() {
		return err
	}
	// Nothing more is due. Seeing the end first means that a caller who never
	// closes its side holds no reservation.
	return new(wire.Sink).Receive(c.stream, func(int) {})
}

func invalid(err error) error { return wire.Refusal(err) }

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
		if status.Code(err) == codes.ResourceExhausted { // gRPC has refused a message over 4 MiB, and ended ctx
			s.metrics.rejected[wire.Invalid].Inc()
			return err
		}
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
