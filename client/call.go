package client

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/linalgd/linalgd/client/internal/balance"
	"github.com/linalgd/linalgd/internal/wire"
)

// call sends a request and fills its outputs. Everything happens on the
// caller's goroutine, which is why nothing touches its memory afterwards.
type call struct {
	client   *Client
	request  *request
	route    *balance.Route
	progress func(done, total int64)

	stats       Stats
	done, total int // bytes in chunks, both ways
}

// perform makes the call's attempts, and fills in the statistics however it ends.
func (c *Client) perform(ctx context.Context, r *request, s *settings) error {
	call := call{client: c, request: r, route: balance.NewRoute(ctx, s.affinity), progress: s.progress}
	if s.background {
		ctx = metadata.AppendToOutgoingContext(ctx, wire.PriorityKey, wire.Background)
	}
	err := c.retryOn(ctx, call.route, call.attempt)
	if s.stats != nil {
		*s.stats = call.stats
	}
	return err
}

func (c *call) attempt(ctx context.Context) error {
	c.stats, c.done = Stats{Attempts: c.stats.Attempts + 1, BytesSent: int64(c.request.inline)}, 0
	defer func() { c.stats.Replica = c.route.Last() }()
	send := c.exchange
	if c.request.awaitsReady() || c.request.resultBytes() > wire.MaxInlineResults {
		send = c.stream
	}
	if err := send(ctx); err != nil {
		return blameAge(err, wire.Needs(c.request.chain)...)
	}
	return nil
}

// exchange makes a call that is one message each way. On the wire that is a stream
// like any other, but gRPC spends no goroutine on watching it.
func (c *call) exchange(ctx context.Context) error {
	var response wire.Response
	if err := c.client.conn.Invoke(ctx, c.request.method, c.request.header, &response); err != nil {
		return err
	}
	var sink wire.Sink
	if err := c.accept(response.GetHeader(), &sink); err != nil || sink.Len() == 0 {
		return err
	}
	return badReply("it lacks a result's bytes")
}

var bothWays = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}

// stream makes a call that may have chunks.
func (c *call) stream(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.client.conn.NewStream(ctx, bothWays, c.request.method)
	if err != nil {
		return err
	}
	err = stream.SendMsg(c.request.header)
	if err == nil && c.request.awaitsReady() {
		err = c.upload(stream)
	}
	if err == nil {
		err = stream.CloseSend()
	}
	// A send fails with io.EOF once the server has ended the call; the next
	// receive gives the reason.
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return c.download(stream)
}

func (c *call) download(stream grpc.ClientStream) error {
	var response wire.Response
	if err := stream.RecvMsg(&response); err != nil {
		return err
	}
	var sink wire.Sink
	if err := c.accept(response.GetHeader(), &sink); err != nil {
		return err
	}
	if c.total = c.done + sink.Len(); c.done > 0 {
		c.moved(0)
	}
	err := sink.Receive(stream, c.moved)
	c.stats.BytesReceived -= int64(sink.Len())
	if malformed, ok := errors.AsType[*wire.Error](err); ok {
		return badReply(malformed.Message)
	}
	return err
}

// accept takes a reply's header, and aims sink at the results that it does not hold.
func (c *call) accept(header *wire.ResultHeader, sink *wire.Sink) error {
	if len(header.GetResults()) != len(c.request.outputs) {
		return badReply("it does not describe the results asked for")
	}
	for i, message := range header.GetResults() {
		out := &c.request.outputs[i]
		if err := out.accept(message, sink); err != nil {
			return badReply("a result is wrong: " + err.Error())
		}
		c.stats.BytesReceived += int64(len(out.value.Data))
	}
	c.stats.Device, c.stats.BatchSize = header.GetDevice(), int(header.GetBatchSize())
	c.stats.Rounds = int(header.GetRounds())
	c.stats.Receive = time.Duration(header.GetReceiveNanos())
	c.stats.Queue = time.Duration(header.GetQueueNanos())
	c.stats.Compute = time.Duration(header.GetComputeNanos())
	return nil
}

func (c *call) moved(n int) {
	c.route.Progressed()
	if c.done += n; c.progress != nil {
		c.progress(int64(c.done), int64(c.total))
	}
}

func badReply(why string) error {
	return wire.Errorf(wire.Internal, "the server's reply is malformed: %s", why)
}
