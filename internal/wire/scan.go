package wire

import (
	"encoding/binary"
	"errors"
	"iter"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// field is one field of an encoded message; the number is negative where the
// message is malformed.
type field struct {
	number protowire.Number
	kind   protowire.Type
	value  []byte // without its length, if it has one
}

func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			number, kind, n := protowire.ConsumeField(message)
			if n < 0 {
				yield(field{number: -1})
				return
			}
			_, _, tag := protowire.ConsumeTag(message)
			f := field{number, kind, message[tag:n]}
			if kind == protowire.BytesType {
				f.value, _ = protowire.ConsumeBytes(f.value)
			}
			if message = message[n:]; !yield(f) {
				return
			}
		}
	}
}

// bareChunk returns where the payload starts if data is one chunk field and
// nothing else, as every encoder writes it.
func bareChunk(data mem.BufferSlice) (start int, ok bool) {
	var prefix [1 + binary.MaxVarintLen64]byte
	n := data.CopyTo(prefix[:])
	if n < 2 || prefix[0] != chunkTag {
		return 0, false
	}
	length, width := protowire.ConsumeVarint(prefix[1:n])
	return 1 + width, width > 0 && length == uint64(data.Len()-1-width)
}

// findChunk returns the chunk field of any valid encoding of a message. A
// request may have no field that this version does not know.
func findChunk(message []byte, isRequest bool) (chunk []byte, err error) {
	for f := range fields(message) {
		switch {
		case f.number < 0:
			return nil, errors.New("a chunk is not valid protobuf")
		case f.number == headerField:
			return nil, errors.New("a second header came where a chunk was due")
		case f.number == chunkField && f.kind == protowire.BytesType:
			chunk = f.value
		case isRequest && f.number != deviceField:
			return nil, tooOld("field %d beside a chunk", f.number)
		}
	}
	return chunk, nil
}
