package tensorfile

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// A table gathers the rows of delimited text.
type table struct {
	layout
	lines    *lines
	dtype    tensor.DType
	mayWiden bool // to complex128
	indented bool // the first row's label is empty, so all must be
	data     []byte
	rows     int
	decimals decimals
	pairs    pairs
	scratch  []byte
}

func (rd *reading) readText(l *lines) (tensor.Tensor, error) {
	for l.number < rd.skipRows {
		if _, ok := l.next(); !ok {
			return nil, cmp.Or(l.failure(), fmt.Errorf("cannot skip %d rows: the file ends at line %d", rd.skipRows, l.number))
		}
	}
	lay, err := findLayout(l)
	if err != nil {
		return nil, err
	}
	t := &table{layout: lay, lines: l, dtype: cmp.Or(rd.textType, tensor.Float64), mayWiden: rd.textType == 0}
	t.pairs = newPairs(lay, rd.format)
	if err := t.addRow(lay.first); err != nil {
		return nil, err
	}
	for text, ok := l.next(); ok; text, ok = l.next() {
		if isIgnored(text) {
			continue
		}
		if err := t.addRow(row{text, l.number}); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(l.failure(), t.decimals.settle(t.separator), t.pairs.settle()); err != nil {
		return nil, err
	}
	return tensor.FromBytes(t.dtype, t.data, t.rows, len(t.data)/t.dtype.Size()/t.rows)
}

func (t *table) addRow(r row) error {
	if err := t.reserve(); err != nil {
		return err
	}
	t.pairs.note(r)
	rest, more, at := r.text, true, place{line: r.line}
	if t.labelled {
		var label []byte
		label, rest, more = cutCell(rest, t.separator)
		at.column++
		if none := len(content(label)) == 0; t.rows == 0 {
			t.indented = none
		} else if t.indented && !none { // as under pandas's two levels of column names
			return place{t.first.line, 1}.wrap(fmt.Errorf("%w, but line %d has a label; %s", errEmpty, r.line, nameColumns))
		}
	}
	for more && at.column < t.width {
		var cell []byte
		cell, rest, more = cutCell(rest, t.separator)
		at.column++
		if err := t.addCell(cell, at); err != nil {
			return at.wrap(err)
		}
	}
	if more || at.column < t.width {
		return t.ragged(r)
	}
	t.rows++
	return nil
}

func (t *table) ragged(r row) error {
	width := widthOf(r.text, t.separator)
	err := fmt.Errorf("the row's width is %d, but line %d's is %d", width, t.first.line, t.width)
	switch {
	case t.separator == ',' && width+t.width == 3 && (digitPair.Match(r.text) || digitPair.Match(t.first.text)):
		err = fmt.Errorf("%w (a decimal comma needs a semicolon or tab between cells)", err)
	case t.rows == 1 && !t.labelled && t.width > 1 && width == t.width+1:
		err = fmt.Errorf("%w; %s", err, nameColumns)
	case t.rows == 1 && !t.labelled:
		err = fmt.Errorf("%w; %w", err, ErrHeader)
	}
	return place{r.line, min(width, t.width) + 1}.wrap(err)
}

func (t *table) addCell(cell []byte, at place) (err error) {
	// A bare number needs no more care if it is whole, or once the mark is
	// known to be a point.
	points := t.decimals.sure && t.decimals.mark == '.'
	if x, whole, ok := parseShort(cell); ok && (whole || points) && t.dtype == tensor.Float64 {
		t.decimals.whole = t.decimals.whole || whole
		t.data = binary.LittleEndian.AppendUint64(t.data, math.Float64bits(x))
		return nil
	}
	if points && len(cell) > 0 && isDigit(cell[len(cell)-1]) {
		if t.data, err = appendParsed(t.data, t.dtype, cell); err == nil {
			return nil
		}
	}
	written := content(cell)
	t.scratch = withPoints(t.scratch[:0], written)
	if t.data, err = appendParsed(t.data, t.dtype, t.scratch); err != nil {
		if !isNumber(t.scratch) {
			return notNumber(written)
		}
		if !t.mayWiden {
			return err
		}
		t.widen()
		return t.addCell(cell, at)
	}
	return t.decimals.note(cell, written, at)
}

// widen turns the float64s so far into complex128s.
func (t *table) widen() {
	wide := make([]complex128, len(t.data)/8)
	for i, x := range raw.As[float64](t.data) {
		wide[i] = complex(x, 0)
	}
	t.data, t.dtype, t.mayWiden = raw.Bytes(wide), tensor.Complex128, false
}

// reserve makes room for a row. Once a sample has been read from a text of
// known size, it makes room for what the whole will likely hold.
func (t *table) reserve() (err error) {
	have, need := len(t.data), t.width*t.dtype.Size()
	if cap(t.data)-have >= need {
		return nil
	}
	size := 2 * have
	if have >= block/4 && t.lines.size != unknown {
		likely := float64(have+need) * float64(t.lines.size) / float64(t.lines.used)
		size = max(int(1.05*likely), have+have/4)
	}
	t.data, err = withRoom(t.data, max(size, have+need))
	return err
}
