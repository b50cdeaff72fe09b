package collection

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// The tensors of a segment. The matrix is not in the file, but is computed from the vectors.
const (
	keysName        = "keys"
	vectorsName     = "vectors"
	matrixName      = "matrix"
	biasName        = "bias"
	attributePrefix = "attribute."
)

// key is a row of the tensor "keys". Its checksums let one row be read and trusted
// without the rest of the file.
type key struct {
	id               int64
	idSum, vectorSum uint32
}

const keyBytes = 16

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// idChecksum covers the file's name and the row too, so that a key is right only in its place.
func idChecksum(nameSum uint32, row int, id int64) uint32 {
	return crc32.Update(nameSum, castagnoli, raw.Bytes([]int64{int64(row), id}))
}

// member is a tensor in a safetensors file.
type member struct {
	op.Spec
	offset int64 // from the start of the file
}

// layout is a safetensors file whose header follows from its members' names, types
// and shapes. Those of wider types come first, so that all are aligned.
type layout struct {
	header  []byte
	members map[string]member
	size    int64
}

var safetensorsTypes = map[tensor.DType]string{
	tensor.Int32: "I32", tensor.Int64: "I64", tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
}

func newLayout(specs map[string]op.Spec) layout {
	names := slices.Sorted(maps.Keys(specs))
	slices.SortStableFunc(names, func(a, b string) int { return specs[b].DType.Size() - specs[a].DType.Size() })
	var entries []string
	start := 0
	for _, name := range names {
		s := specs[name]
		shape := strings.ReplaceAll(fmt.Sprint([]int(s.Shape)), " ", ",")
		entries = append(entries, fmt.Sprintf(`%q:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, name, safetensorsTypes[s.DType], shape, start, start+s.Bytes()))
		start += s.Bytes()
	}
	text := "{" + strings.Join(entries, ",") + "}"
	text += strings.Repeat(" ", -len(text)&7)

	l := layout{header: append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), members: map[string]member{}}
	l.size = int64(len(l.header))
	for _, name := range names {
		l.members[name] = member{specs[name], l.size}
		l.size += int64(specs[name].Bytes())
	}
	return l
}

func specOf(dtype tensor.DType, shape ...int) op.Spec { return op.Spec{DType: dtype, Shape: shape} }

func (s Schema) segmentLayout(rows int) layout {
	specs := map[string]op.Spec{keysName: specOf(tensor.Int64, rows, 2), vectorsName: specOf(s.DType, rows, s.Width)}
	if s.Metric == L2 {
		specs[biasName] = specOf(tensor.Float32, rows)
	}
	for name, dtype := range s.Attributes {
		specs[attributePrefix+name] = specOf(dtype, rows)
	}
	return newLayout(specs)
}

func deletedLayout(rows int) layout {
	return newLayout(map[string]op.Spec{"rows": specOf(tensor.Int32, rows)})
}

// dataFile is an open file that a manifest names.
type dataFile struct {
	file
	layout
	disk disk
	name string
}

// open checks a file's size and header, and reads no more.
func (l layout) open(d disk, name string) (*dataFile, error) {
	opened, size, err := d.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(d, name, "it is missing")
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", d.path(name), err)
	}
	f, header := &dataFile{opened, l, d, name}, make([]byte, len(l.header))
	if size != l.size {
		err = f.damaged("it has %d bytes, not %d", size, l.size)
	} else if err = f.read(header, 0); err == nil && !bytes.Equal(header, l.header) {
		err = f.damaged("its header has changed")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *dataFile) damaged(format string, args ...any) error {
	return damaged(f.disk, f.name, format, args...)
}

func (f *dataFile) read(into []byte, at int64) error {
	switch n, err := f.ReadAt(into, at); {
	case n == len(into):
		return nil
	case errors.Is(err, io.EOF):
		return f.damaged("it has been cut short")
	default:
		return err
	}
}

// readRows fills a buffer with rows of a member, from the given one on.
func (f *dataFile) readRows(name string, first int, into []byte) error {
	m := f.members[name]
	return f.read(into, m.offset+int64(first)*int64(m.Bytes()/m.Shape[0]))
}
