package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"google.golang.org/grpc/mem"

	"github.com/linalgd/linalgd/internal/raw"
)

// Stream is either end of a gRPC stream that uses this package's codec.
type Stream interface {
	SendMsg(m any) error
	RecvMsg(m any) error
}

// segments is a run of bytes spread over several slices, consumed from the front.
type segments struct {
	parts       [][]byte
	total, done int
}

// Add appends slices to the run.
func (s *segments) Add(parts ...[]byte) {
	for _, part := range parts {
		if len(part) > 0 {
			s.parts = append(s.parts, part)
			s.total += len(part)
		}
	}
}

// AddFrom is Add, less the first offset bytes of the slices.
func (s *segments) AddFrom(offset int, parts ...[]byte) {
	for _, part := range parts {
		skipped := min(offset, len(part))
		s.Add(part[skipped:])
		offset -= skipped
	}
}

// Len returns the bytes not yet consumed.
func (s *segments) Len() int { return s.total - s.done }

// next consumes from 1 to n bytes of a run that is not empty.
func (s *segments) next(n int) []byte {
	part := s.parts[0]
	if n < len(part) {
		part, s.parts[0] = part[:n], part[n:]
	} else {
		s.parts = s.parts[1:]
	}
	s.done += len(part)
	return part
}

// Source is bytes to be sent as chunks.
type Source struct {
	segments
	queue queue
}

// queue is the buffer pool as one Source sees it. It counts the chunks that the
// transport has not yet written.
type queue struct {
	chunks  atomic.Int64
	written chan struct{}
}

func (q *queue) Get(length int) *[]byte { return buffers.Get(length) }

func (q *queue) Put(b *[]byte) {
	buffers.Put(b)
	q.chunks.Add(-1)
	select {
	case q.written <- struct{}{}:
	default:
	}
}

func (q *queue) add(b *[]byte) mem.Buffer {
	if !mem.IsBelowBufferPoolingThreshold(cap(*b)) { // gRPC never gives those back
		q.chunks.Add(1)
	}
	return mem.NewBuffer(b, q)
}

// Send sends them all, and calls moved with the size of each chunk. Once it
// returns, the transport holds no reference to the slices.
func (s *Source) Send(stream Stream, moved func(n int)) error {
	if s.queue.written == nil { // an earlier Send's chunks may still be using it
		s.queue.written = make(chan struct{}, 1)
	}
	for s.Len() > 0 {
		before := s.done
		if err := stream.SendMsg(s); err != nil {
			return err
		}
		moved(s.done - before)
	}
	return nil
}

// Flush waits, after Send, until the transport has written the chunks. ctx must
// be the stream's, since a dead connection may keep them for ever.
func (s *Source) Flush(ctx context.Context) error {
	for s.queue.chunks.Load() > 0 {
		select {
		case <-s.queue.written:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Sink is memory to be filled from chunks, straight from the transport's frames.
type Sink struct {
	segments
	err error
}

// Receive reads to the end of the stream, and calls moved with the size of each
// chunk. Too few or too many bytes is an [*Error] with the reason [Invalid].
func (s *Sink) Receive(stream Stream, moved func(n int)) error {
	for {
		before := s.done
		switch err := stream.RecvMsg(s); {
		case errors.Is(err, io.EOF) && s.Len() == 0:
			return nil
		case errors.Is(err, io.EOF):
			return Errorf(Invalid, "the stream ended after %d of the %d bytes that were due", s.done, s.total)
		case err != nil:
			return err
		case s.err != nil:
			return Refusal(s.err)
		}
		moved(s.done - before)
	}
}

// cacheable is a few times a last-level cache. Up to it, a kernel gains by finding
// part of its operands there.
const cacheable = 96 << 20

func (s *Sink) decode(data mem.BufferSlice, isRequest bool) error {
	skip, ok := bareChunk(data)
	if !ok {
		chunk, err := findChunk(data.Materialize(), isRequest)
		if err != nil {
			return err
		}
		data, skip = mem.BufferSlice{mem.SliceBuffer(chunk)}, 0
	}
	if data.Len()-skip > s.Len() {
		return fmt.Errorf("the stream holds more than the %d bytes that were due", s.total)
	}
	for _, buffer := range data {
		frame := buffer.ReadOnlyData()
		n := min(skip, len(frame))
		for frame, skip = frame[n:], skip-n; len(frame) > 0; {
			if to := s.next(len(frame)); s.total > cacheable {
				frame = frame[raw.Stream(to, frame):]
			} else {
				frame = frame[copy(to, frame):]
			}
		}
	}
	return nil
}
