package wire

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Every request and the response give these fields the same numbers.
const (
	headerField = 1
	chunkField  = 2
	deviceField = 3 // of a request
	chunkTag    = chunkField<<3 | byte(protowire.BytesType)
)

// Message is any protobuf message.
type Message = proto.Message

// codec is protobuf, with shortcuts for the types of this package. Decoding
// faults go into the Header or Sink and not to gRPC, which would end the call
// with a status of its own.
type codec struct {
	decoding decodeLimit // nil in a client
}

func (c codec) isServer() bool { return c.decoding != nil }

// Name is empty so that calls carry the plain content type application/grpc.
func (codec) Name() string { return "" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	switch v := v.(type) {
	case *Source:
		// The transport reads a message after SendMsg has returned, so it gets
		// a copy and never the tensor's own memory.
		n := min(v.Len(), ChunkSize)
		b := buffers.Get(1 + protowire.SizeBytes(n))
		prefix := protowire.AppendVarint(append((*b)[:0], chunkTag), uint64(n))
		for rest := (*b)[len(prefix):]; len(rest) > 0; {
			rest = rest[copy(rest, v.next(len(rest))):]
		}
		return mem.BufferSlice{v.queue.add(b)}, nil
	case Message:
		b := buffers.Get(proto.Size(v))
		if _, err := (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend((*b)[:0], v); err != nil {
			return nil, err
		}
		return mem.BufferSlice{mem.NewBuffer(b, &buffers)}, nil
	}
	return nil, fmt.Errorf("cannot encode a %T", v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch v := v.(type) {
	case *Sink:
		v.err = v.decode(data, c.isServer())
	case *Header:
		if c.isServer() && data.Len() > largeMessage {
			c.decoding <- struct{}{}
			defer func() { <-c.decoding }()
		}
		v.Decode(data)
	case Message:
		return unmarshal(data, func(b []byte) error { return proto.Unmarshal(b, v) })
	default:
		return fmt.Errorf("cannot decode a %T", v)
	}
	return nil
}

const largeMessage = 32 << 10

// decodeLimit is a semaphore over the large headers that one server is decoding.
// Each takes three times its size meanwhile, and decoding slows down just when
// memory is short, because it has to help the collector.
type decodeLimit chan struct{}

// wait blocks while the limit is reached. Connections call it before they buffer
// more, so that headers do not pile up in front of the decoders.
func (d decodeLimit) wait() {
	if len(d) == cap(d) {
		d <- struct{}{}
		<-d
	}
}

func unmarshal(data mem.BufferSlice, decode func([]byte) error) error {
	b := data.MaterializeToBuffer(&buffers)
	defer b.Free()
	return decode(b.ReadOnlyData())
}
