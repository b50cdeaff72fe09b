package tensorfile

import (
	"fmt"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// An mtxBody gathers a Matrix Market file's entries.
type mtxBody struct {
	mtxHeader
	sizeLine    int
	sized       bool // the file's size has vouched for the count of entries
	count, room int
	indices     [2][]int64 // rows and columns, from 0
	values      []byte
}

func (rd *reading) readMatrixMarket(l *lines) (tensor.Tensor, error) {
	h, err := readMTXHeader(l)
	if err != nil {
		return nil, err
	}
	b := &mtxBody{mtxHeader: h, sizeLine: l.number, sized: l.size != unknown}
	if err := rd.admitMTX(h, l.size); err != nil {
		return nil, fmt.Errorf("line %d: %w", b.sizeLine, err)
	}
	if err := parseRest(l, b); err != nil {
		return nil, err
	}
	if b.count < h.entries {
		return nil, fmt.Errorf("line %d: the file ends after %d of the %d entries that line %d calls for", l.number, b.count, h.entries, b.sizeLine)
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

// mirror turns a copy of the value at (i, j) into the value at (j, i).
func (b *mtxBody) mirror(parts []uint64, i, j int64) error {
	const signBit = 1 << 63
	switch {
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
	if b.symmetry != general {
		words, n, each := raw.As[uint64](b.values[:cap(b.values)]), b.count, b.dtype.Size()/8
		for k, i := range m.RowIndices {
			if j := m.ColIndices[k]; i != j {
				m.RowIndices, m.ColIndices = append(m.RowIndices, j), append(m.ColIndices, i)
				image := words[n*each:][:each]
				image[0], image[each-1] = words[k*each], words[(k+1)*each-1]
				if err := b.mirror(image, i, j); err != nil {
					return nil, err
				}
				n++
			}
		}
		b.values = raw.Bytes(words[:n*each])
	}
	var err error
	m.Values, err = tensor.FromBytes(b.dtype, b.values, len(m.ColIndices))
	return m, err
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
			if err := b.mirror(raw.As[uint64](upper), int64(i), int64(j)); err != nil {
				return nil, err
			}
		}
	}
	return tensor.FromBytes(b.dtype, data, n, n)
}
