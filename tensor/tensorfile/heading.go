package tensorfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"
)

// maxHeading is the most title and header rows, blanks and comments aside, and
// the most lines in one of them.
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
		r, err := nextHeadingRow(l)
		if err != nil {
			return layout{}, err
		} else if r.text == nil {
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
			return lay, cmp.Or(checkHeading(heading, lay), checkLevels(heading, lay))
		}
		// A row of units may follow a header, but ",Title" heads nothing.
		if s := cornerSeparator(r.text); s != 0 && takeCensus(r.text, s).count[empty] == 1 {
			corner = r
		} else if c.width <= 2 {
			corner = row{}
		}
		heading = append(heading, r)
	}
	return layout{}, noNumbers(heading)
}

var openQuote = regexp.MustCompile(`(^|[,;\t])"[^"]*$`)

// nextHeadingRow returns a copy of the next row, which has no text if there is
// none. A quoted name may run over several lines.
func nextHeadingRow(l *lines) (row, error) {
	text, ok := l.next()
	for ok && isIgnored(text) {
		text, ok = l.next()
	}
	r := row{bytes.Clone(text), l.number}
	for open := oddQuotes(text) && openQuote.Match(text); open; open = !oddQuotes(text) {
		if text, ok = l.next(); !ok || l.number >= r.line+maxHeading {
			return row{}, cmp.Or(l.failure(), fmt.Errorf("line %d: a quote is not closed by line %d; %w", r.line, l.number, ErrHeader))
		}
		r.text = append(append(r.text, ' '), text...)
	}
	return r, l.failure()
}

func oddQuotes(text []byte) bool { return bytes.Count(text, []byte{'"'})%2 == 1 }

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

// namesAll reports whether r has a word for each column, the first included.
func (lay layout) namesAll(r row) bool {
	c := takeCensus(r.text, lay.separator)
	return c.width == lay.width && c.count[word] == c.width
}

// checkCorner tells a header over labels, such as pandas's ",0,1,2", from a
// row of data or of units that lacks its first cell.
func checkCorner(heading []row, lay layout) error {
	corner := lay.above
	if i := slices.IndexFunc(heading, lay.namesAll); i >= 0 && heading[i].line < corner.line {
		return place{corner.line, 1}.wrap(fmt.Errorf("%w, but line %d names that column; %w", errEmpty, heading[i].line, ErrHeader))
	}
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
	if counting || whole && (string(content(label)) == "0" || string(label) == `"1"`) { // as pandas and R start counting
		return nil
	}
	return place{corner.line, 1}.wrap(fmt.Errorf("%w; %s", errEmpty, nameColumns))
}

// nameColumns is the cure for a header of numbers over labels. Skipping it is
// none, as the labels would then be read as data.
const nameColumns = "if that row is a header over row labels, name the columns with words"

// checkLevels refuses a header such as ",,a,b", which pandas writes over
// several columns of labels. A title ends in empty cells too.
func checkLevels(heading []row, lay layout) error {
	header := lay.above.text
	if cornerSeparator(header) != lay.separator || widthOf(header, lay.separator) != lay.width ||
		bytes.HasSuffix(bytes.TrimRight(header, `" `), []byte{lay.separator}) || slices.ContainsFunc(heading, lay.namesAll) {
		return nil
	}
	return place{lay.above.line, 1}.wrap(fmt.Errorf("%w, and so is another: keep at most one column of row labels, and name the rest", errEmpty))
}

// quotesOnlyNames reports whether the header and the first label are quoted
// and the numbers are not, as R writes them.
func quotesOnlyNames(lay layout) bool {
	label, rest, _ := cutCell(lay.first.text, lay.separator)
	return lay.above.text[0] == '"' && bytes.HasPrefix(label, []byte{'"'}) && !bytes.Contains(rest, []byte{'"'})
}

// defaultNames starts the header of a matrix that R writes without quotes.
var defaultNames = regexp.MustCompile(`^ *V1[ \t,;]V2\b`)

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
	case defaultNames.Match(header):
		return true
	case lay.separator == ' ' && isBlank(header[0]) && !isBlank(first[0]):
		if utf8.RuneCount(header) == utf8.RuneCount(first) { // a data frame, as pandas or R prints it
			return named || string(label) == "0" || string(label) == "1"
		}
		return len(trimLeft(header)) == len(header)-1 && (named || string(label) == "0") // pandas, between spaces
	case lay.separator == '\t' && named: // R without quotes; a title holds no tab
		return c.width > 2 && takeCensus(header, '\t').count[word] == c.width-1
	}
	return false
}

// A lone column has no other cell to show that "about 1.5" is data.
var (
	endsInNumber   = regexp.MustCompile(`\s[-+]?\d+"?\s*$`)
	endsInFraction = regexp.MustCompile(`\s[-+]?\d*\.\d+"?\s*$`)
)

// checkHeading refuses a row above the numbers that may be a faulty row of
// data: one of full width with a number in it or, with no header below it,
// one of full width without a word, one that is a row of numbers and then a
// remark, one that starts with a number under a header, or one that is mostly
// numbers.
func checkHeading(heading []row, lay layout) error {
	var err error
	headed, header := false, slices.IndexFunc(heading, lay.namesAll)
	for i, r := range slices.Backward(heading) {
		c := takeCensus(r.text, lay.separator)
		full := c.width == lay.width
		headed = headed || lay.labelled && r.line < lay.above.line
		if lay.width == 1 && (endsInFraction.Match(r.text) || i > 0 && endsInNumber.Match(r.text)) {
			c.count[word] = 0
		}
		underHeader := lay.width > 1 && 0 <= header && header < i
		if full && (c.count[number] > 0 || !headed && c.count[word] == 0) || !headed && (lay.isRemarked(r) || underHeader && c.oddAt > 1) {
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
