package client

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"

	"github.com/linalgd/linalgd/internal/wire"
)

// maxEager is the most operand bytes that are sent without waiting for the server's
// ready. They fit any server's window, and little is wasted if the call is refused.
const maxEager = 1 << 20

// upload sends the streamed operands, and the resident ones that the replica lacks.
func (c *call) upload(stream grpc.ClientStream) error {
	defer func() { c.stats.BytesSent += int64(c.done) }()
	var source wire.Source
	source.Add(c.request.streamed...)
	if source.Len() <= maxEager {
		// After io.EOF, the server's ready or its refusal has still to be read.
		if err := c.sendEagerly(stream, &source); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	missing, err := c.awaitReady(stream)
	if err != nil {
		return err
	}
	c.total = c.done + source.Len() + c.request.resultBytes()
	for _, u := range missing {
		c.total += u.Bytes() - u.held
	}
	flush := func() error { return source.Send(stream, c.moved) }
	for _, u := range missing {
		if err := u.addTo(&source, flush); err != nil {
			return err
		}
	}
	return flush()
}

// sendEagerly reports no progress: the replica has not yet shown that it is alive.
func (c *call) sendEagerly(stream grpc.ClientStream, source *wire.Source) error {
	if err := source.Send(stream, func(n int) { c.done += n }); err != nil || len(c.request.residents) > 0 {
		return err
	}
	return stream.CloseSend()
}

func (c *call) awaitReady(stream grpc.ClientStream) (missing []upload, err error) {
	var response wire.Response
	if err := stream.RecvMsg(&response); err != nil {
		return nil, err
	}
	if response.GetReady() == nil {
		return nil, badReply("it does not start with ready")
	}
	offsets := response.GetReady().GetOffsets()
	for k, digest := range response.GetReady().GetMissing() {
		i := slices.IndexFunc(c.request.residents, func(r resident) bool { return bytes.Equal(r.digest[:], digest) })
		if i < 0 {
			return nil, badReply("it asks for a digest that the call did not name")
		}
		u := upload{resident: c.request.residents[i]}
		if k < len(offsets) {
			u.held = int(offsets[k])
		}
		if u.held < 0 || u.held > u.Bytes() {
			return nil, badReply("it asks for bytes that a tensor does not have")
		}
		missing = append(missing, u)
	}
	return missing, nil
}

// upload is a resident tensor that a replica has asked for.
type upload struct {
	resident
	held int // bytes that the replica has, from an interrupted upload
}

// addTo flushes the source after each block of a tensor that is read as it is sent.
func (u upload) addTo(source *wire.Source, flush func() error) error {
	if u.read == nil {
		source.AddFrom(u.held, u.Parts...)
		return nil
	}
	var sendErr error
	err := u.read(func(block []byte) error {
		source.AddFrom(u.held, block)
		u.held, sendErr = max(u.held-len(block), 0), flush()
		return sendErr
	})
	if err != nil && sendErr == nil {
		return readError{err}
	}
	return err
}

// readError is a failure to read an operand, which no replica can cure.
type readError struct{ error }
