package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/linalgd/linalgd/internal/wire"
)

// call sends a request and fills its outputs. Everything happens on the
// caller's goroutine, which is why nothing touches its memory afterwards.
type call struct {
	client   *Client
	request  *request
	progress func(done, total int64)

	stats       Stats
	done, total int // bytes in chunks, both ways
}

func (c *call) attempt(ctx context.Context) error {
	c.stats, c.done = Stats{Attempts: c.stats.Attempts + 1, BytesSent: int64(c.request.inline)}, 0
	if c.request.awaitsReady() || c.request.resultBytes() > wire.MaxInlineResults {
		return c.stream(ctx)
	}
	return c.exchange(ctx)
}

// exchange makes a call that is one message each way.
func (c *call) exchange(ctx context.Context) error {
	var response wire.Response
	if err := c.client.replicas.exchange(ctx, c.request.method, c.request.header, &response); err != nil {
		return err
	}
	var sink wire.Sink
	if err := c.accept(response.GetHeader(), &sink); err != nil || sink.Len() == 0 {
		return err
	}
	return badReply("it lacks a result's bytes")
}

// stream makes a call that may have chunks.
func (c *call) stream(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.client.replicas.open(ctx, c.request.method)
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

func (c *call) upload(stream grpc.ClientStream) error {
	var response wire.Response
	if err := stream.RecvMsg(&response); err != nil {
		return err
	}
	if response.GetReady() == nil {
		return badReply("it does not start with ready")
	}
	var source wire.Source
	source.Add(c.request.streamed...)
	for _, digest := range response.GetReady().GetMissing() {
		i := slices.IndexFunc(c.request.residents, func(r resident) bool { return bytes.Equal(r.digest[:], digest) })
		if i < 0 {
			return badReply("it asks for a digest that the call did not name")
		}
		source.Add(c.request.residents[i].Parts...)
	}
	c.stats.BytesSent += int64(source.Len())
	c.total = source.Len() + c.request.resultBytes()
	return source.Send(stream, c.moved)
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
	c.stats.Receive = time.Duration(header.GetReceiveNanos())
	c.stats.Queue = time.Duration(header.GetQueueNanos())
	c.stats.Compute = time.Duration(header.GetComputeNanos())
	return nil
}

func (c *call) moved(n int) {
	if c.done += n; c.progress != nil {
		c.progress(int64(c.done), int64(c.total))
	}
}

func badReply(why string) error {
	return wire.Errorf(wire.Internal, "the server's reply is malformed: %s", why)
}
