package tensorfile

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/linalgd/linalgd/tensor"
)

func (b *mtxBody) addLine(text []byte, line int) error {
	if text = trimLeft(text); len(text) == 0 || text[0] == '%' {
		return nil
	}
	if b.count == b.entries {
		return fmt.Errorf("line %d: there are more than the %d entries that line %d calls for", line, b.entries, b.sizeLine)
	}
	if b.count == b.room {
		if err := b.grow(); err != nil {
			return err
		}
	}
	if column, err := b.add(text); err != nil {
		return position{line, column}.wrap(err)
	}
	return nil
}

// addPlainLines takes entries that are bare numbers between blanks, which is
// nearly all of nearly every file.
func (b *mtxBody) addPlainLines(text []byte) (length, count int) {
	if b.coordinate && b.axes == 1 {
		return 0, 0
	}
	rows, cols, values := b.indices[0], b.indices[1], b.values
	parts, dtype := b.partCount(), partType(b.dtype)
lines:
	for ; count < b.room-b.count; count++ {
		var i, j uint64
		at, more := length, values
		if b.coordinate {
			start := skipBlanks(text, at)
			i, at = scanDigits(text, start, 0)
			second := skipBlanks(text, at)
			j, at = scanDigits(text, second, 0)
			if second-start > 19 || at-second > 19 || i-1 >= uint64(b.rows) || j-1 >= uint64(b.cols) {
				break
			}
		}
		for range parts {
			start := skipBlanks(text, at)
			d, n := scanDecimal(text[start:], '.')
			ok := n > 0 && (start > at || at == length)
			if ok {
				more, ok = appendDecimal(more, dtype, d)
			}
			if at = start + n; !ok {
				break lines
			}
		}
		if at = skipBlanks(text, at); at < len(text) && text[at] == '\r' {
			at++
		}
		if at == len(text) || text[at] != '\n' {
			break
		}
		if b.pattern {
			more = binary.LittleEndian.AppendUint64(more, math.Float64bits(1))
		}
		if b.coordinate {
			rows, cols = append(rows, int64(i-1)), append(cols, int64(j-1))
		}
		length, values = at+1, more
	}
	b.indices, b.values, b.count = [2][]int64{rows, cols}, values, b.count+count
	return length, count
}

func skipBlanks(text []byte, i int) int {
	for i < len(text) && isBlank(text[i]) {
		i++
	}
	return i
}

// fork returns a body whose slices grow by appending.
func (b *mtxBody) fork(spare *mtxBody) *mtxBody {
	part := &mtxBody{mtxHeader: b.mtxHeader, room: b.entries}
	if spare != nil {
		part.indices, part.values = [2][]int64{spare.indices[0][:0], spare.indices[1][:0]}, spare.values[:0]
	}
	return part
}

func (b *mtxBody) join(part *mtxBody) bool {
	for b.count+part.count > b.room {
		if b.room == b.entries || b.grow() != nil {
			return false
		}
	}
	for axis := range b.indices {
		b.indices[axis] = append(b.indices[axis], part.indices[axis]...)
	}
	b.values = append(b.values, part.values...)
	b.count += part.count
	return true
}

// grow makes room for more entries and, if they are all, for their mirror images.
func (b *mtxBody) grow() error {
	n := b.entries
	if !b.sized {
		n = nextSize(b.room, b.entries)
	}
	room := n
	if b.coordinate {
		if n == b.entries && b.symmetry != general {
			n *= 2
		}
		for axis, indices := range b.indices {
			grown, err := withRoom(indices, n)
			if err != nil {
				return err
			}
			b.indices[axis] = grown
		}
	}
	values, err := withRoom(b.values, n*b.dtype.Size())
	if err == nil {
		b.values, b.room = values, room
	}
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
	i, ok := parseInteger(cell, tensor.Uint64)
	if !ok || i < 1 || i > uint64(length) {
		return fmt.Errorf("%s is not a %s from 1 to %d", quote(cell), [...]string{"row", "column"}[axis], length)
	}
	b.indices[axis] = append(b.indices[axis], int64(i-1))
	return nil
}
