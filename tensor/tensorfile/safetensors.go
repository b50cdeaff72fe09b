package tensorfile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/linalgd/linalgd/tensor"
)

const maxSafetensorsHeader = 100_000_000 // the format's own limit

var safetensorsTypes = map[tensor.DType]string{
	tensor.Bool: "BOOL",
	tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32", tensor.Uint64: "U64",
	tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
	tensor.Complex64: "C64",
}

type safetensorsEntry struct {
	DType   string       `json:"dtype"`
	Shape   tensor.Shape `json:"shape"`
	Offsets []int64      `json:"data_offsets"` // from the end of the header
}

func (rd *reading) openSafetensors(src *source) (tensor.Tensor, error) {
	members, err := readSafetensorsHeader(src)
	if err != nil {
		return nil, err
	}
	text, err := selectMember(members, rd.member)
	if err != nil {
		return nil, err
	}
	var entry safetensorsEntry
	if json.Unmarshal(text, &entry) != nil || entry.Shape == nil || len(entry.Offsets) != 2 {
		return nil, fmt.Errorf("the member must have a dtype, a shape and two data_offsets, but is %s", quote([]byte(text)))
	}
	dtype := typeNamed(safetensorsTypes, entry.DType)
	if dtype == 0 {
		return nil, fmt.Errorf("the member has type %s, which a tensor cannot hold", quote(entry.DType))
	}
	if err := entry.Shape.Validate(); err != nil {
		return nil, err
	}
	start, end, size := entry.Offsets[0], entry.Offsets[1], int64(entry.Shape.Count()*dtype.Size())
	if start < 0 || end < start || end-start != size {
		return nil, fmt.Errorf("%v %v needs %d bytes, but its data_offsets are %d and %d", dtype, entry.Shape, size, start, end)
	}
	if src.at != nil {
		rd.meter.expect(size)
	}
	if err := src.skip("the data before the member", start); err != nil {
		return nil, err
	}
	return packed(src, dtype, entry.Shape, func([]byte, bool) error { return nil })
}

func readSafetensorsHeader(src *source) (map[string]json.RawMessage, error) {
	field, err := src.take("the header's length", 8)
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(field)
	if length > maxSafetensorsHeader {
		return nil, fmt.Errorf("not a safetensors file: it starts with %s, which as a header's length is over the limit of %d bytes",
			quote(field), maxSafetensorsHeader)
	}
	text, err := src.take("the header", int(length))
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text, &members); err != nil {
		return nil, fmt.Errorf("the header is not a JSON object: %s", quote(text))
	}
	delete(members, "__metadata__")
	return members, nil
}

func (wr *writing) writeSafetensors(w io.Writer, d *tensor.Dense) error {
	name, ok := safetensorsTypes[d.DType()]
	if !ok {
		return errors.New("safetensors has no complex128 type: use complex64, or .npy")
	}
	entry := safetensorsEntry{name, append(tensor.Shape{}, d.Shape()...), []int64{0, sizeOf(d)}}
	text, err := json.Marshal(map[string]safetensorsEntry{"tensor": entry})
	if err != nil {
		return err
	}
	for len(text)%8 != 0 { // so that a reader who maps the file finds the elements aligned
		text = append(text, ' ')
	}
	return wr.writeBytes(w, append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), d.Bytes())
}
