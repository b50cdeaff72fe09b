package wire

import (
	"fmt"
	"runtime"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Every request and the response give these fields the same numbers.
const (
	headerField = 1
	chunkField  = 2
	chunkTag    = chunkField<<3 | byte(protowire.BytesType)
)

// Message is any message of package msg.
type Message interface {
	Reset()
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// codec is protobuf, with shortcuts for the types of this package. Decoding
// faults go into the Header or Sink and not to gRPC, which would end the call
// with a status of its own.
type codec struct{}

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
		b := buffers.Get(v.SizeVT())
		if _, err := v.MarshalToSizedBufferVT(*b); err != nil {
			return nil, err
		}
		return mem.BufferSlice{mem.NewBuffer(b, &buffers)}, nil
	case proto.Message: // of health or reflection
		b, err := proto.Marshal(v)
		return mem.BufferSlice{mem.SliceBuffer(b)}, err
	}
	return nil, fmt.Errorf("cannot encode a %T", v)
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch v := v.(type) {
	case *Sink:
		v.err = v.decode(data)
	case *Header:
		v.Decode(data)
	case Message:
		v.Reset() // decoding merges
		return unmarshal(data, v.UnmarshalVT)
	case proto.Message:
		return unmarshal(data, func(b []byte) error { return proto.Unmarshal(b, v) })
	default:
		return fmt.Errorf("cannot decode a %T", v)
	}
	return nil
}

// A large message takes three times its size while it is decoded, and under
// memory pressure the collector holds its decoder back. So only a few are decoded
// at once, and a server's readers wait while the places are full.
const largeMessage = 32 << 10

var decoding = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

func unmarshal(data mem.BufferSlice, decode func([]byte) error) error {
	if data.Len() > largeMessage {
		decoding <- struct{}{}
		defer func() { <-decoding }()
	}
	b := data.MaterializeToBuffer(&buffers)
	defer b.Free()
	return decode(b.ReadOnlyData())
}
