package tensorfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile/internal/lazy"
)

var vecsTypes = map[Format]tensor.DType{FVecs: tensor.Float32, IVecs: tensor.Int32, BVecs: tensor.Uint8}

// openVecs opens rows that each start with their length as an int32.
func openVecs(src *source, dtype tensor.DType) (*lazy.Tensor, error) {
	at, size, err := src.randomAccess()
	if err != nil {
		return nil, err
	}
	r := bufio.NewReaderSize(io.NewSectionReader(at, 0, size), chunkSize)
	field, err := r.Peek(4)
	if err != nil {
		return nil, cutShort("the first row's length", 4, size)
	}
	width := int32(binary.LittleEndian.Uint32(field))
	rowSize := int(width) * dtype.Size()
	if width < 1 {
		return nil, fmt.Errorf("the first row's length is %d", width)
	}
	if size%int64(4+rowSize) != 0 {
		return nil, fmt.Errorf("the file is cut short, or its rows differ in length: the first has %d numbers in %d bytes, and the file has %d bytes",
			width, 4+rowSize, size)
	}
	row := 0
	read := func(n int) ([]byte, error) {
		data, err := withRoom[byte](nil, n*rowSize)
		var field [4]byte
		for end := row + n; row < end && err == nil; row++ {
			if _, err := io.ReadFull(r, field[:]); err != nil {
				return nil, err
			}
			if length := int32(binary.LittleEndian.Uint32(field[:])); length != width {
				return nil, fmt.Errorf("row %d has %d numbers, but row 0 has %d", row, length, width)
			}
			data = data[:len(data)+rowSize]
			_, err = io.ReadFull(r, data[len(data)-rowSize:])
		}
		return data, err
	}
	return &lazy.Tensor{Type: dtype, Size: tensor.Shape{int(size / int64(4+rowSize)), int(width)}, Read: read}, nil
}

// wordVectors reads word2vec's and fastText's text: a line with the counts of
// rows and columns, and then on each line a word and its numbers.
type wordVectors struct {
	lines       *lines
	rows, width int
	done        int
}

func openWordVectors(l *lines) (*lazy.Tensor, error) {
	text, _ := l.next()
	sizes := wholeCells(text, ' ')
	if len(sizes) != 2 || widthOf(text, ' ') != 2 || max(sizes[0], sizes[1]) > math.MaxInt32 {
		return nil, cmp.Or(l.failure(), fmt.Errorf("line 1 must count the words and each one's numbers, but is %s", quote(text)))
	}
	w := &wordVectors{lines: l, rows: int(sizes[0]), width: int(sizes[1])}
	shape := tensor.Shape{w.rows, w.width}
	return &lazy.Tensor{Type: tensor.Float32, Size: shape, Read: w.read}, shape.Validate()
}

func (w *wordVectors) read(n int) (data []byte, err error) {
	l, size := w.lines, 4*n*w.width
	for end := w.done + n; w.done < end; w.done++ {
		text, ok := w.nextLine()
		if !ok {
			return nil, cmp.Or(l.failure(), fmt.Errorf("line %d: the file ends after %d of the %d words that line 1 calls for", l.number, w.done, w.rows))
		}
		if cap(data)-len(data) < 4*w.width {
			if data, err = withRoom(data, nextSize(cap(data), size)); err != nil {
				return nil, err
			}
		}
		_, numbers, _ := bytes.Cut(text, []byte{' '})
		if data, err = w.appendRow(data, trimLeft(numbers)); err != nil {
			return nil, err
		}
	}
	if w.done < w.rows {
		return data, nil
	}
	if _, more := w.nextLine(); more {
		return nil, fmt.Errorf("line %d: there are more than the %d words that line 1 calls for", l.number, w.rows)
	}
	return data, l.failure()
}

// nextLine skips only blank lines, since a word may be # or a comma.
func (w *wordVectors) nextLine() ([]byte, bool) {
	for {
		if text, ok := w.lines.next(); !ok || len(trimLeft(text)) > 0 {
			return text, ok
		}
	}
}

func (w *wordVectors) appendRow(data, text []byte) (_ []byte, err error) {
	count := 0
	for ; len(text) > 0; count++ {
		if d, n := plainCell(text, ' ', '.'); n > 0 {
			if more, ok := appendDecimal(data, tensor.Float32, d); ok {
				data, text = more, trimLeft(text[n:])
				continue
			}
		}
		var cell []byte
		cell, text, _ = cutCell(text, ' ')
		if data, err = appendParsed(data, tensor.Float32, cell); err != nil {
			return nil, position{w.lines.number, count + 2}.wrap(err)
		}
	}
	if count != w.width {
		return nil, fmt.Errorf("line %d: the word has %d numbers, but line 1 calls for %d", w.lines.number, count, w.width)
	}
	return data, nil
}

func (rd *reading) openParquet(src *source) (*lazy.Tensor, error) {
	if lazy.OpenParquet == nil {
		return nil, errors.New("this program was built without Parquet, which takes an import of tensor/tensorfile/parquet")
	}
	at, size, err := src.randomAccess()
	if err != nil {
		return nil, err
	}
	t, err := lazy.OpenParquet(at, size, rd.member)
	if err != nil {
		return nil, err
	}
	read := t.Read
	t.Read = func(n int) ([]byte, error) {
		if err := rd.allow("the decompressed data", float64(n)*float64(t.Size[1:].Count()), t.Type.Size()); err != nil {
			return nil, err
		}
		return read(n)
	}
	return t, nil
}
