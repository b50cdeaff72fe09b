package tensorfile

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// An mtxBody gathers a Matrix Market file's entries.
type mtxBody struct {
	mtxHeader
	count   int
	indices [2][]int64 // rows and columns, from 0
	values  []byte
}

func (rd *reading) readMatrixMarket(l *lines) (tensor.Tensor, error) {
	h, err := readMTXHeader(l)
	if err != nil {
		return nil, err
	}
	sizeLine := l.number
	if err := rd.admitMTX(h, l.size); err != nil {
		return nil, fmt.Errorf("line %d: %w", sizeLine, err)
	}
	b, room := &mtxBody{mtxHeader: h}, 0
	for text, ok := nextMTXLine(l); ok; text, ok = nextMTXLine(l) {
		if b.count == h.entries {
			return nil, fmt.Errorf("line %d: there are more than the %d entries that line %d calls for", l.number, h.entries, sizeLine)
		}
		if b.count == room {
			if room = h.entries; l.size == unknown {
				room = nextSize(b.count, h.entries)
			}
			if err := b.reserve(room); err != nil {
				return nil, err
			}
		}
		if column, err := b.add(text); err != nil {
			return nil, place{l.number, column}.wrap(err)
		}
	}
	if err := l.failure(); err != nil {
		return nil, err
	}
	if b.count < h.entries {
		return nil, fmt.Errorf("line %d: the file ends after %d of the %d entries that line %d calls for", l.number, b.count, h.entries, sizeLine)
	}
	if h.coordinate {
		return b.sparse()
	}
	return b.dense()
}

// admitMTX refuses a header that the file's size or the limit rules out.
func (rd *reading) admitMTX(h mtxHeader, size int64) error {
	// Each number takes a digit and a blank at the least.
	if least := 2 * int64(h.entries) * int64(h.indexCount()+h.partCount()); size != unknown && least > size {
		return fmt.Errorf("the file is cut short: %d entries cannot fit in its %d bytes", h.entries, size)
	}
	count, each := h.rows*h.cols, h.dtype.Size()
	if h.coordinate {
		count, each = h.entries, each+16
		if err := rd.allowRows(h.rows); err != nil {
			return err
		}
	}
	if rd.format != MatrixMarketGzip {
		return nil
	}
	if h.coordinate && h.symmetry != general {
		each *= 2
	}
	return rd.allow("the decompressed matrix", float64(count), each)
}

// reserve makes room for n entries and, if they are all, for their mirror images.
func (b *mtxBody) reserve(n int) (err error) {
	if b.coordinate {
		if n == b.entries && b.symmetry != general {
			n *= 2
		}
		for axis, indices := range b.indices {
			if b.indices[axis], err = withRoom(indices, n); err != nil {
				return err
			}
		}
	}
	b.values, err = withRoom(b.values, n*b.dtype.Size())
	return err
}

// add takes an entry's line. An error comes with the column at fault.
func (b *mtxBody) add(line []byte) (column int, err error) {
	indices, width := b.indexCount(), b.indexCount()+b.partCount()
	for column = 1; column <= width; column++ {
		var cell []byte
		switch cell, line, _ = cutCell(line, ' '); {
		case len(cell) == 0:
			err = fmt.Errorf("the line ends, but an entry has %d numbers", width)
		case column <= indices:
			err = b.addIndex(column-1, cell)
		default:
			b.values, err = appendParsed(b.values, partType(b.dtype), cell)
		}
		if err != nil {
			return column, err
		}
	}
	if len(line) > 0 && line[0] != '%' {
		return column, fmt.Errorf("%s follows the entry, which by the banner ends at column %d", quote(line), width)
	}
	if b.pattern {
		b.values = binary.LittleEndian.AppendUint64(b.values, math.Float64bits(1))
	}
	if indices == 1 {
		b.indices[1] = append(b.indices[1], 0)
	}
	b.count++
	return 0, nil
}

func (b *mtxBody) addIndex(axis int, cell []byte) error {
	length := b.rows
	if axis == 1 {
		length = b.cols
	}
	i, ok := parseDigits(cell)
	if !ok {
		i, ok = parseInteger(cell, tensor.Uint64)
	}
	if !ok || i < 1 || i > uint64(length) {
		return fmt.Errorf("%s is not a %s from 1 to %d", quote(cell), [...]string{"row", "column"}[axis], length)
	}
	b.indices[axis] = append(b.indices[axis], int64(i-1))
	return nil
}

// mirror turns a copy of the value at (i, j) into the value at (j, i).
func (b *mtxBody) mirror(value []byte, i, j int64) error {
	const signBit = 1 << 63
	switch parts := raw.As[uint64](value); {
	case b.symmetry == hermitian && b.dtype == tensor.Complex128:
		parts[1] ^= signBit
	case b.symmetry != skew:
	case b.dtype != tensor.Int64:
		for k := range parts {
			parts[k] ^= signBit
		}
	case parts[0] == signBit:
		return fmt.Errorf("int64 cannot hold the negative of the entry in row %d, column %d", i+1, j+1)
	default:
		parts[0] = -parts[0]
	}
	return nil
}

func (b *mtxBody) sparse() (tensor.Tensor, error) {
	m := &tensor.COO{Rows: b.rows, Cols: b.cols, RowIndices: b.indices[0], ColIndices: b.indices[1]}
	size := b.dtype.Size()
	for k := 0; k < b.count && b.symmetry != general; k++ {
		if i, j := m.RowIndices[k], m.ColIndices[k]; i != j {
			m.RowIndices, m.ColIndices = append(m.RowIndices, j), append(m.ColIndices, i)
			b.values = append(b.values, b.values[k*size:][:size]...)
			if err := b.mirror(b.values[len(b.values)-size:], i, j); err != nil {
				return nil, err
			}
		}
	}
	var err error
	if m.Values, err = tensor.FromBytes(b.dtype, b.values, len(m.ColIndices)); err != nil {
		return nil, err
	}
	return m, m.Validate()
}

// dense lays out an array, which is stored by columns: whole, or from the
// diagonal down, or if skew-symmetric from below it.
func (b *mtxBody) dense() (tensor.Tensor, error) {
	if b.symmetry == general {
		return fromColumnMajor(b.dtype, b.values, tensor.Shape{b.rows, b.cols})
	}
	n, size, stored := b.rows, b.dtype.Size(), b.values
	data := raw.Make(n * n * size)
	for j := range n {
		for i := j; i < n; i++ {
			if i == j && b.symmetry == skew {
				continue
			}
			lower, upper := data[(i*n+j)*size:][:size], data[(j*n+i)*size:][:size]
			stored = stored[copy(lower, stored):]
			if i == j {
				continue
			}
			copy(upper, lower)
			if err := b.mirror(upper, int64(i), int64(j)); err != nil {
				return nil, err
			}
		}
	}
	return tensor.FromBytes(b.dtype, data, n, n)
}
