package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"
)

// maxHeading is the most title and header rows, blanks and comments aside.
const maxHeading = 1000

// A row is a line that is neither blank nor a comment.
type row struct {
	text []byte
	line int
}

// A layout is what the top of a text says about the rest.
type layout struct {
	first     row // of numbers
	separator byte
	width     int  // in cells, a label included
	labelled  bool // each row starts with a label
	above     row  // the last title or header row, if there is one
}

// findLayout reads through the first row of numbers, and makes sure that no
// row above it is data.
func findLayout(l *lines) (layout, error) {
	var heading []row
	var corner row // the header, if any, whose first cell is empty
	for len(heading) <= maxHeading {
		r, ok := nextHeadingRow(l)
		if !ok {
			break
		}
		lay, found := labelledLayout(corner, r)
		if found {
			if err := checkCorner(heading, lay); err != nil {
				return layout{}, err
			}
			heading = slices.DeleteFunc(heading, func(h row) bool { return h.line == corner.line })
			return lay, checkHeading(heading, lay)
		}
		separator := separatorOf(r.text)
		c := takeCensus(r.text, separator)
		lay = layout{first: r, separator: separator, width: c.width}
		if len(heading) > 0 {
			lay.above = heading[len(heading)-1]
			lay.labelled = omitsCorner(lay, c)
		}
		if lay.labelled {
			return lay, checkHeading(heading[:len(heading)-1], lay)
		} else if c.oddAt == 0 {
			return lay, checkHeading(heading, lay)
		}
		// A row of units may follow a header, but ",Title" heads nothing.
		if s := cornerSeparator(r.text); s != 0 && takeCensus(r.text, s).count[empty] == 1 {
			corner = r
		} else if c.width <= 2 {
			corner = row{}
		}
		heading = append(heading, r)
	}
	if err := l.failure(); err != nil {
		return layout{}, err
	}
	return layout{}, noNumbers(heading)
}

var openQuote = regexp.MustCompile(`(^|[,;\t])"[^"]*$`)

// nextHeadingRow returns a copy of the next row. A quoted name may run over
// a few lines.
func nextHeadingRow(l *lines) (row, bool) {
	text, ok := l.next()
	for ok && isIgnored(text) {
		text, ok = l.next()
	}
	r := row{bytes.Clone(text), l.number}
	for ok && l.number < r.line+10 && bytes.Count(r.text, []byte{'"'})%2 == 1 && openQuote.Match(r.text) {
		text, more := l.next()
		if !more {
			break
		}
		r.text = append(append(r.text, ' '), text...)
	}
	return r, ok
}

// cornerSeparator returns the separator that follows an empty first cell, or 0.
func cornerSeparator(text []byte) byte {
	rest, quoted := bytes.CutPrefix(text, []byte(`""`))
	if trimmed := bytes.TrimLeft(rest, " "); len(trimmed) > 0 && bytes.IndexByte([]byte(",;\t"), trimmed[0]) >= 0 {
		return trimmed[0]
	}
	if quoted && len(rest) > 0 && rest[0] == ' ' {
		return ' '
	}
	return 0
}

// labelledLayout reports whether r is a label and numbers, under corner.
func labelledLayout(corner, r row) (layout, bool) {
	if corner.text == nil {
		return layout{}, false
	}
	separator := cornerSeparator(corner.text)
	lay := layout{first: r, separator: separator, width: widthOf(corner.text, separator), labelled: true, above: corner}
	_, rest, more := cutCell(r.text, separator)
	c := takeCensus(rest, separator)
	return lay, more && c.width == lay.width-1 && (c.count[number] > 0 || c.count[word] == 0)
}

// checkCorner tells a header of numbers, such as pandas's ",0,1,2", from a
// row of data that has lost its first cell.
func checkCorner(heading []row, lay layout) error {
	corner := lay.above
	_, names, _ := cutCell(corner.text, lay.separator)
	label, _, _ := cutCell(lay.first.text, lay.separator)
	if k := kindOf(label); k == word || k == damaged || takeCensus(names, lay.separator).count[word] > 0 || quotesOnlyNames(lay) {
		return nil
	}
	counting, whole := true, true
	for i := range lay.width - 1 {
		var name []byte
		name, names, _ = cutCell(names, lay.separator)
		counting = counting && string(content(name)) == strconv.Itoa(i)
		whole = whole && (kindOf(name) != number || !bytes.ContainsAny(name, ".,"))
	}
	headed := slices.ContainsFunc(heading, func(r row) bool { return takeCensus(r.text, lay.separator).count[word] == lay.width })
	if counting || whole && !headed && (string(label) == "0" || string(label) == `"1"`) { // as pandas and R start counting
		return nil
	}
	// Skipping the row is no cure, as the labels would then be read as data.
	return place{corner.line, 1}.wrap(fmt.Errorf("%w; if that row is a header over row labels, name the columns with words", notNumber(nil)))
}

// quotesOnlyNames reports whether the header and the first label are quoted
// and the numbers are not, as R writes them.
func quotesOnlyNames(lay layout) bool {
	label, rest, _ := cutCell(lay.first.text, lay.separator)
	return lay.above.text[0] == '"' && bytes.HasPrefix(label, []byte{'"'}) && !bytes.Contains(rest, []byte{'"'})
}

// defaultNames starts the header of a matrix that R writes without quotes.
var defaultNames = regexp.MustCompile(`^V1[ \t,;]V2\b`)

// omitsCorner reports whether the row above lay's first is a header with no
// cell at all over the labels. Being one cell short does not show that, since
// a title may be too.
func omitsCorner(lay layout, c census) bool {
	header, first := lay.above.text, lay.first.text
	label, _, more := cutCell(first, lay.separator)
	if !more || c.count[number] < c.width-1 || c.oddAt > 1 || widthOf(header, lay.separator) != c.width-1 {
		return false
	}
	named := kindOf(label) == word
	switch {
	case header[0] == '"':
		return quotesOnlyNames(lay)
	case lay.separator == ' ' && isBlank(header[0]) && !isBlank(first[0]):
		if utf8.RuneCount(header) == utf8.RuneCount(first) { // a data frame, as pandas or R prints it
			return named || string(label) == "0" || string(label) == "1"
		}
		return len(trimLeft(header)) == len(header)-1 && (named || string(label) == "0") // pandas, between spaces
	case lay.separator == '\t' && named: // R without quotes; a title holds no tab
		return c.width > 2 && takeCensus(header, '\t').count[word] == c.width-1
	}
	return defaultNames.Match(header) && (named || string(label) == "1")
}

// A lone column has no other cell to show that "about 1.5" is data.
var (
	endsInNumber   = regexp.MustCompile(`\s[-+]?\d+"?\s*$`)
	endsInFraction = regexp.MustCompile(`\s[-+]?\d*\.\d+"?\s*$`)
)

// checkHeading refuses a row above the numbers that may be a faulty row of
// data: one of full width with a number in it or, with no header below it,
// one of full width without a word, one that is a row of numbers and then a
// remark, or one that is mostly numbers.
func checkHeading(heading []row, lay layout) error {
	var err error
	headed := false
	for i, r := range slices.Backward(heading) {
		c := takeCensus(r.text, lay.separator)
		full := c.width == lay.width
		headed = headed || lay.labelled && r.line < lay.above.line
		if lay.width == 1 && (endsInFraction.Match(r.text) || i > 0 && endsInNumber.Match(r.text)) {
			c.count[word] = 0
		}
		if full && (c.count[number] > 0 || !headed && c.count[word] == 0) || !headed && lay.isRemarked(r) {
			err = r.fault(c)
		} else if own := takeCensus(r.text, separatorOf(r.text)); !headed && own.mostlyNumbers() {
			err = r.fault(own)
		}
		headed = headed || full && c.count[word] > 0
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, ErrHeader)
	}
	return nil
}

// isRemarked reports whether r starts with a whole row of numbers. One number
// and then words is a title, such as "2026, final", unless a # parts them.
func (lay layout) isRemarked(r row) bool {
	before, _, commented := bytes.Cut(r.text, []byte{'#'})
	c := takeCensus(before, lay.separator)
	if c.oddAt == 0 {
		return commented && c.width == lay.width
	}
	return lay.width > 1 && c.oddAt > lay.width
}

// mostlyNumbers also holds for "1.0e+03 *", by which MATLAB scales the rows
// that it prints below.
func (c census) mostlyNumbers() bool {
	return c.count[number] > c.count[damaged]+c.count[word] || c.count[number] > 0 && c.count[word] == 0
}

// fault names r's first cell that is not a number.
func (r row) fault(c census) error {
	if c.oddAt == 0 {
		return fmt.Errorf("line %d has other separators than the rows below it", r.line)
	}
	return place{r.line, c.oddAt}.wrap(notNumber(content(c.odd)))
}

// noNumbers explains a text with no row of numbers alone, by the first of the
// rows that come closest.
func noNumbers(heading []row) error {
	err, most := errors.New("there are no numbers"), 0
	if len(heading) > maxHeading {
		err = fmt.Errorf("there are no numbers in the first %d rows", maxHeading)
	}
	for _, r := range heading {
		c := takeCensus(r.text, separatorOf(r.text))
		if values := c.count[number] + c.count[damaged]; values > most {
			err, most = r.fault(c), values
		}
	}
	return err
}
