package tensorfile

import (
	"cmp"
	"fmt"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// A table gathers the rows of delimited text.
type table struct {
	layout
	findings
	lines    *lines
	indented bool // the first row's label is empty, so all must be
	data     []byte
	rows     int
	lastLine int // of a row
	gaps     gaps
	scratch  []byte
}

// findings is what the rows so far say about how to read the rest. It changes
// a few times at most.
type findings struct {
	dtype      tensor.DType
	mayWiden   bool // to complex128
	decimals   decimals
	commaPairs commaPairs
}

func (rd *reading) readText(l *lines) (tensor.Tensor, error) {
	for l.number < rd.skipRows {
		if _, ok := l.next(); !ok {
			return nil, cmp.Or(l.failure(), fmt.Errorf("cannot skip %d rows: the file ends at line %d", rd.skipRows, l.number))
		}
	}
	top := &rowReader{lines: l}
	lay, err := findLayout(top)
	if err != nil {
		return nil, err
	}
	t := &table{layout: lay, lines: l, gaps: top.gaps}
	t.findings = findings{dtype: cmp.Or(rd.textType, tensor.Float64), mayWiden: rd.textType == 0, commaPairs: newCommaPairs(lay, rd.format)}
	if err := t.addRow(lay.first); err != nil {
		return nil, err
	}
	if err := parseRest(l, t); err != nil {
		return nil, err
	}
	if err := cmp.Or(t.decimals.checkAmbiguity(t.separator), t.commaPairs.checkAmbiguity()); err != nil {
		return nil, err
	}
	rd.warn(t.gaps.warning(lay.above.line, t.lastLine))
	rd.warn(lay.doubt(t.rows - 1))
	return tensor.FromBytes(t.dtype, t.data, t.rows, t.columns())
}

func (t *table) addLine(text []byte, line int) error {
	if t.gaps.skips(text, line) {
		return nil
	}
	return t.addRow(row{text, line})
}

// addPlainLines takes none, since a table's quick way is by the cell.
func (t *table) addPlainLines([]byte) (length, count int) { return 0, 0 }

func (t *table) fork(spare *table) *table {
	part := *t
	part.lines, part.data, part.scratch, part.gaps, part.lastLine = nil, nil, nil, nil, 0
	if spare != nil {
		part.data = spare.data[:0]
	}
	return &part
}

// join takes only a part that ends with t's findings. Since findings are never
// undone, the part then holds what t would have made of its lines.
func (t *table) join(part *table) bool {
	if part.findings != t.findings || t.reserve(len(part.data)) != nil {
		return false
	}
	t.data = append(t.data, part.data...)
	t.rows += len(part.data) / t.dtype.Size() / t.columns()
	for _, line := range part.gaps {
		t.gaps = append(t.gaps, t.lines.number+line)
	}
	if part.lastLine > 0 {
		t.lastLine = t.lines.number + part.lastLine
	}
	return true
}

// columns returns how many numbers a row has.
func (lay layout) columns() int {
	if lay.labelled {
		return lay.width - 1
	}
	return lay.width
}

func (t *table) addRow(r row) error {
	if err := t.reserve(t.width * t.dtype.Size()); err != nil {
		return err
	}
	t.commaPairs.note(r)
	rest, more, at := r.text, true, position{line: r.line}
	if t.labelled {
		var label []byte
		label, rest, more = cutCell(rest, t.separator)
		at.column++
		if none := len(content(label)) == 0; t.rows == 0 {
			t.indented = none
		} else if t.indented && !none { // as under pandas's two levels of column names
			return position{t.first.line, 1}.wrap(fmt.Errorf("%w, but line %d has a label; %s", errEmpty, r.line, adviceNameColumns))
		}
	}
	for more && at.column < t.width {
		at.column++
		if d, n := plainCell(rest, t.separator, t.plainMark()); n > 0 && t.addDecimal(d) {
			rest, more = afterCell(rest[n:], t.separator)
			continue
		}
		var cell []byte
		cell, rest, more = cutCell(rest, t.separator)
		if err := t.addCell(cell, at); err != nil {
			return at.wrap(err)
		}
	}
	if more || at.column < t.width {
		return t.ragged(r)
	}
	t.rows, t.lastLine = t.rows+1, r.line
	return nil
}

func (t *table) ragged(r row) error {
	width := widthOf(r.text, t.separator)
	err := fmt.Errorf("the row's width is %d, but line %d's is %d", width, t.first.line, t.width)
	switch {
	case t.separator == ',' && width+t.width == 3 && (digitPair.Match(r.text) || digitPair.Match(t.first.text)):
		err = fmt.Errorf("%w (a decimal comma needs a semicolon or tab between cells)", err)
	case t.rows == 1 && !t.labelled && t.width > 1 && width == t.width+1:
		err = fmt.Errorf("%w; %s", err, adviceNameColumns)
	case t.rows == 1 && !t.labelled:
		err = fmt.Errorf("%w; %w", err, ErrHeader)
	}
	return position{r.line, min(width, t.width) + 1}.wrap(err)
}

// plainMark returns the decimal mark of a bare number that would be no news.
func (t *table) plainMark() byte {
	if !t.decimals.certain || t.decimals.mark == t.separator {
		return 0 // which no text holds
	}
	return t.decimals.mark
}

// addDecimal takes a number that is whole, or whose mark is certain.
func (t *table) addDecimal(d decimal) (ok bool) {
	if t.data, ok = appendDecimal(t.data, t.dtype, d); ok && !t.decimals.certain {
		t.decimals.whole = true
	}
	return ok
}

func (t *table) addCell(cell []byte, at position) (err error) {
	// A bare number needs no more care once the mark is known to be a point.
	points := t.decimals.certain && t.decimals.mark == '.'
	if points && len(cell) > 0 && isDigit(cell[len(cell)-1]) {
		if t.data, err = appendParsed(t.data, t.dtype, cell); err == nil {
			return nil
		}
	}
	written := content(cell)
	if digit := truthValue(written); digit != nil {
		t.data, err = appendParsed(t.data, t.dtype, digit)
		return err
	}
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

// reserve makes room for need more bytes. Once a sample has been read from a text of
// known size, it makes room for what the whole will likely hold.
func (t *table) reserve(need int) (err error) {
	have := len(t.data)
	if cap(t.data)-have >= need {
		return nil
	}
	size := 2 * have
	if have+need >= block/4 && t.lines != nil && t.lines.size != unknown {
		likely := float64(have+need) * float64(t.lines.size) / float64(t.lines.used())
		size = max(int(1.05*likely), have+have/4)
	}
	t.data, err = withRoom(t.data, max(size, have+need))
	return err
}
