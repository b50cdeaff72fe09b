package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/linalgd/linalgd/internal/op"
)

// maxChainFields allows every step two results.
const maxChainFields = 3 * op.MaxSteps

var errMalformed = errors.New("the header is malformed")

// checkLength counts the steps and results of an encoded RunRequest. Two bytes can
// decode to a hundred, so they are counted first. What cannot be counted is
// refused, since package msg reads on past some faults.
func checkLength(request []byte) error {
	count := 0
	for outer := range fields(request) {
		if outer.number < 0 {
			return errMalformed
		}
		if outer.number != headerField {
			continue
		}
		for inner := range fields(outer.bytes) {
			if inner.number < 0 {
				return errMalformed
			}
			if count++; count > maxChainFields {
				return fmt.Errorf("the chain has far more than the %d steps that are allowed", op.MaxSteps)
			}
		}
	}
	return nil
}

// field is one field of an encoded message; the number is negative where the
// message is malformed.
type field struct {
	number  protowire.Number
	bytes   []byte
	isBytes bool
}

func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			number, kind, n := protowire.ConsumeField(message)
			if n < 0 {
				yield(field{number: -1})
				return
			}
			f := field{number: number, isBytes: kind == protowire.BytesType}
			if _, _, tag := protowire.ConsumeTag(message); f.isBytes {
				f.bytes, _ = protowire.ConsumeBytes(message[tag:])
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

// findChunk returns the chunk field of any valid encoding of a message.
func findChunk(message []byte) (chunk []byte, err error) {
	for f := range fields(message) {
		switch {
		case f.number < 0:
			return nil, errors.New("a chunk is not valid protobuf")
		case f.number == headerField:
			return nil, errors.New("a second header came where a chunk was due")
		case f.number == chunkField && f.isBytes:
			chunk = f.bytes
		}
	}
	return chunk, nil
}
