package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"math"
	"runtime"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

// The protocol's enumerations have the same numbers as those of op and tensor.
// narrow converts one, and keeps a number that does not fit unknown.
func narrow[To ~uint8, From ~int32](n From) To {
	if n < 0 || n > math.MaxUint8 {
		return math.MaxUint8
	}
	return To(n)
}

type (
	// Tensor is a tensor's description and its Source, which is nil if it is streamed.
	Tensor = pb.Tensor
	// SourceData holds the bytes inline.
	SourceData = pb.Tensor_Data
	// SourceDigest names a resident tensor.
	SourceDigest = pb.Tensor_Digest
	// SourceName names a preloaded tensor.
	SourceName = pb.Tensor_Name
)

// EncodeSpec returns a tensor message with no source.
func EncodeSpec(s op.Spec) *Tensor {
	return &Tensor{Dtype: pb.Dtype(s.DType), Shape: integers[int64](s.Shape), Layout: pb.Layout(s.Layout), Entries: int64(s.Entries)}
}

// DecodeSpec returns a tensor message's description, which it checks.
func DecodeSpec(t *Tensor) (op.Spec, error) {
	s := op.Spec{
		DType:   narrow[tensor.DType](t.GetDtype()),
		Shape:   integers[int](t.GetShape()),
		Layout:  narrow[op.Layout](t.GetLayout()),
		Entries: int(t.GetEntries()),
	}
	return s, s.Validate()
}

// Inline returns the source that holds the given bytes, which it copies only
// if there are several parts.
func Inline(parts [][]byte) *SourceData {
	if len(parts) == 1 {
		return &SourceData{Data: parts[0]}
	}
	return &SourceData{Data: bytes.Join(parts, nil)}
}

// InlineData returns a message's inline bytes, checked against s and aligned.
func InlineData(t *Tensor, s op.Spec) ([]byte, error) {
	data := t.GetData()
	if len(data) != s.Bytes() {
		return nil, fmt.Errorf("%v needs %d bytes, but there are %d", s, s.Bytes(), len(data))
	}
	if !raw.Aligned(data, 8) {
		data = append(raw.Make(len(data))[:0], data...)
	}
	return data, nil
}

// Packed is a tensor as it travels: its bytes are the parts, one after another.
type Packed struct {
	op.Spec
	Parts [][]byte
}

// Pack returns t as it travels. It shares t's memory unless t is a view with
// gaps or a sparse format other than CSR.
func Pack(t tensor.Tensor) (Packed, error) {
	if d, ok := t.(*tensor.Dense); ok {
		s := op.Spec{DType: d.DType(), Shape: d.Shape()}
		if !d.IsPacked() && d.T().IsPacked() {
			s.Layout, d = op.ColumnMajor, d.T()
		}
		return Packed{s, [][]byte{d.Bytes()}}, nil
	}
	m, err := tensor.ToCSR(t)
	if err != nil {
		return Packed{}, err
	}
	s := op.Spec{DType: m.DType(), Shape: m.Shape(), Layout: op.CSR, Entries: len(m.ColIndices)}
	return Packed{s, [][]byte{raw.Bytes(m.RowOffsets), raw.Bytes(m.ColIndices), m.Values.Bytes()}}, nil
}

// PackValue returns v as it travels, without a sparse matrix's spare room.
func PackValue(v op.Value) Packed {
	if v.Layout != op.CSR {
		return Packed{v.Spec, [][]byte{v.Data}}
	}
	offsets, columns, elements := v.Sparse()
	v.Entries = int(offsets[len(offsets)-1])
	return Packed{v.Spec, [][]byte{raw.Bytes(offsets), raw.Bytes(columns[:v.Entries]), elements[:v.Entries*v.DType.Size()]}}
}

// Digest is the name of a resident tensor.
type Digest = [sha256.Size]byte

// Digest hashes the tensor as the protocol defines.
func (p Packed) Digest() Digest {
	hash := NewDigest(p.Spec)
	for _, part := range p.Parts {
		for piece := range slices.Chunk(part, ChunkSize) {
			if hash.Write(piece); len(piece) == ChunkSize {
				runtime.Gosched() // or short calls would wait for Go to preempt this one
			}
		}
	}
	return Digest(hash.Sum(nil))
}

// NewDigest returns a hash that gives a tensor's digest once its bytes have been written.
func NewDigest(s op.Spec) hash.Hash {
	var description []byte
	for _, n := range append(append([]int{int(s.DType), int(s.Layout), len(s.Shape)}, s.Shape...), s.Entries) {
		description = binary.LittleEndian.AppendUint64(description, uint64(n))
	}
	h := sha256.New()
	h.Write(description)
	return h
}
