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

	"github.com/linalgd/linalgd/tensor"
)

// maxHeading is the most title and header rows, blanks and comments aside, and
// the most lines in one of them.
const maxHeading = 1000

// A layout is what the top of a text says about the rest.
type layout struct {
	first     row    // of numbers
	second    []byte // the row after it, if any
	separator byte
	width     int  // in cells, a label included
	labelled  bool // each row starts with a label
	above     row  // the last title or header row, if there is one
}

// R quotes names and never numbers. A comma may be in quotes for its own sake.
var allQuoted = regexp.MustCompile(`^"[^",]*"([,;\t ]"[^",]*")*$`)

// findLayout reads through the first row of numbers, and makes sure that no
// row above it is data.
func findLayout(l *rowReader) (layout, error) {
	var heading []row
	var labelHeader row // the header, if any, whose first cell is empty
	for len(heading) <= maxHeading {
		r, err := l.nextRow()
		if err != nil {
			return layout{}, err
		} else if r.text == nil {
			break
		}
		second := bytes.TrimRight(l.peek(), " \t")
		if len(second) > 0 && second[len(second)-1] != '"' && allQuoted.Match(r.text) {
			r.text = quotedText.ReplaceAllFunc(r.text, asName)
		}
		if lay, found := labelledLayout(labelHeader, r); found {
			others := slices.DeleteFunc(slices.Clone(heading), func(h row) bool { return h.line == labelHeader.line })
			return lay, cmp.Or(checkLabelHeader(heading, lay), checkHeading(others, lay))
		}
		separator := separatorOf(r.text)
		c := countCells(r.text, separator)
		lay := layout{first: r, second: bytes.Clone(second), separator: separator, width: c.width}
		if len(heading) > 0 {
			lay.above = heading[len(heading)-1]
			lay.labelled, err = headerSkipsLabelColumn(lay)
		}
		if lay.labelled {
			return lay, checkHeading(heading[:len(heading)-1], lay)
		} else if c.nonNumberAt == 0 {
			return lay, cmp.Or(checkHeading(heading, lay), checkOneLabelColumn(heading, lay), err)
		}
		// The header stays in force past a row of units, but not past a short row such as a title.
		if s := separatorAfterEmptyCell(r.text); s != 0 && countCells(r.text, s).count[empty] == 1 {
			labelHeader = r
		} else if c.width <= 2 {
			labelHeader = row{}
		}
		heading = append(heading, r)
	}
	return layout{}, noNumbers(heading)
}

// asName replaces a quoted cell, unless it is empty, with a word.
func asName(cell []byte) []byte {
	if kindOf(cell) == empty {
		return cell
	}
	return []byte(`"name"`)
}

// separatorAfterEmptyCell returns the separator that follows an empty first cell, or 0.
func separatorAfterEmptyCell(text []byte) byte {
	rest, quoted := bytes.CutPrefix(text, []byte(`""`))
	if trimmed := bytes.TrimLeft(rest, " "); len(trimmed) > 0 && bytes.IndexByte([]byte(",;\t"), trimmed[0]) >= 0 {
		return trimmed[0]
	}
	if quoted && len(rest) > 0 && rest[0] == ' ' {
		return ' '
	}
	return 0
}

// labelledLayout reports whether r is a label and numbers, under labelHeader.
func labelledLayout(labelHeader, r row) (layout, bool) {
	if labelHeader.text == nil {
		return layout{}, false
	}
	separator := separatorAfterEmptyCell(labelHeader.text)
	lay := layout{first: r, separator: separator, width: widthOf(labelHeader.text, separator), labelled: true, above: labelHeader}
	_, rest, more := cutCell(r.text, separator)
	c := countCells(rest, separator)
	return lay, more && c.width == lay.width-1 && (c.count[number] > 0 || c.count[word] == 0)
}

// namesEveryColumn reports whether r has a word for each column, the first included.
func (lay layout) namesEveryColumn(r row) bool {
	c := countCells(r.text, lay.separator)
	return c.width == lay.width && c.count[word] == c.width
}

// checkLabelHeader tells a header over labels, such as pandas's ",0,1,2", from a
// row of data or of units that lacks its first cell.
func checkLabelHeader(heading []row, lay layout) error {
	labelHeader := lay.above
	if i := slices.IndexFunc(heading, lay.namesEveryColumn); i >= 0 && heading[i].line < labelHeader.line {
		return position{labelHeader.line, 1}.wrap(fmt.Errorf("%w, but line %d names that column; %w", errEmpty, heading[i].line, ErrHeader))
	}
	_, names, _ := cutCell(labelHeader.text, lay.separator)
	label, _, _ := cutCell(lay.first.text, lay.separator)
	if k := kindOf(label); k != number && k != empty || countCells(names, lay.separator).count[word] > 0 {
		return nil
	}
	counting, whole := true, true
	for i := range lay.width - 1 {
		var name []byte
		name, names, _ = cutCell(names, lay.separator)
		counting = counting && string(content(name)) == strconv.Itoa(i)
		whole = whole && (kindOf(name) != number || !bytes.ContainsAny(name, ".,"))
	}
	if counting || whole && string(content(label)) == "0" { // as pandas starts counting
		return nil
	}
	return position{labelHeader.line, 1}.wrap(fmt.Errorf("%w; %s", errEmpty, adviceNameColumns))
}

// adviceNameColumns is for a header of numbers over row labels. Skipping that
// header would not help, since the labels would then be read as data.
const adviceNameColumns = "if that row is a header over row labels, name the columns with words"

// checkOneLabelColumn refuses a header such as ",,a,b", which pandas writes over
// several columns of labels. A title ends in empty cells too.
func checkOneLabelColumn(heading []row, lay layout) error {
	header := lay.above.text
	if separatorAfterEmptyCell(header) != lay.separator || widthOf(header, lay.separator) != lay.width ||
		bytes.HasSuffix(bytes.TrimRight(header, `" `), []byte{lay.separator}) || slices.ContainsFunc(heading, lay.namesEveryColumn) {
		return nil
	}
	return position{lay.above.line, 1}.wrap(fmt.Errorf("%w, and so is another: keep at most one column of row labels, and name the rest", errEmpty))
}

// defaultNames starts the header of a matrix that R writes without quotes.
var defaultNames = regexp.MustCompile(`^ *V1[ \t,;]V2\b`)

// headerSkipsLabelColumn reports whether the row above lay's first is a header with no
// cell at all over the labels. A title may be one cell short too, so the first
// column must look like labels, and the header must not look like a phrase.
func headerSkipsLabelColumn(lay layout) (bool, error) {
	header, first := lay.above.text, lay.first.text
	label, rest, more := cutCell(first, lay.separator)
	next, _, _ := cutCell(lay.second, lay.separator)
	names := countCells(header, lay.separator)
	if !more || names.width != lay.width-1 || countCells(rest, lay.separator).nonNumberAt != 0 {
		return false, nil
	}
	start, isWhole := parseInteger(content(label), tensor.Uint64)
	then, _ := parseInteger(content(next), tensor.Uint64)
	counts, named := isWhole && start <= 1 && then == start+1, kindOf(label) == word
	switch {
	case header[0] == '"' && first[0] == '"' && !bytes.Contains(rest, []byte{'"'}), defaultNames.Match(header): // as R writes
		return true, nil
	case lay.separator == ' ' && isBlank(header[0]) && !isBlank(first[0]): // a data frame, as pandas or R prints it
		return counts || named || utf8.RuneCount(header) == utf8.RuneCount(first) && isWhole, nil
	case lay.separator != ' ' && names.count[word] == names.width && names.width > 1 && !bytes.Contains(header, []byte(", ")):
		return counts || named, nil
	case counts && lay.above.line == lay.first.line-1 && lay.separator != ',':
		return false, fmt.Errorf("line %d may be a header over row numbers: if so, save without them; %w", lay.above.line, ErrHeader)
	}
	return false, nil
}

// A lone column has no other cell to show that "about 1.5" is data.
var (
	endsInNumber   = regexp.MustCompile(`\s[-+]?\d+"?\s*$`)
	endsInFraction = regexp.MustCompile(`\s[-+]?\d*\.\d+"?\s*$`)
)

// checkHeading refuses a row above the numbers that may be data with a fault in
// it, so that no data is skipped as a title. That is a full-width row with a number
// in it or, with no header below it, a full-width row with no word or any row that is like data.
func checkHeading(heading []row, lay layout) (err error) {
	headerBelow := false
	for i, r := range slices.Backward(heading) {
		c, own := countCells(r.text, lay.separator), countCells(r.text, separatorOf(r.text))
		full := c.width == lay.width
		headerBelow = headerBelow || lay.labelled && r.line < lay.above.line
		if lay.width == 1 && (endsInFraction.Match(r.text) || i > 0 && endsInNumber.Match(r.text)) {
			c.count[word] = 0
		}
		if full && (c.count[number] > 0 || !headerBelow && c.count[word] == 0) {
			err = fmt.Errorf("%w; %w", r.fault(c), ErrHeader)
		} else if !headerBelow && own.likeData(i > 0 && lay.width > 1 || bytes.Contains(r.text, []byte{'#'})) {
			err = fmt.Errorf("%w; %w", r.fault(own), ErrHeader)
		}
		headerBelow = headerBelow || full && c.count[word] > 0
	}
	return err
}

// likeData reports whether a row is mostly numbers, has numbers and no word (as MATLAB's scale,
// "1.0e+03 *"), or starts with two numbers. If it is suspect, one is enough.
func (c cellCounts) likeData(suspect bool) bool {
	numbers := c.count[number]
	return numbers > c.count[malformed]+c.count[word] || numbers > 0 && c.count[word] == 0 || c.nonNumberAt > 2 || c.nonNumberAt == 2 && suspect
}

// fault names r's first cell that is not a number.
func (r row) fault(c cellCounts) error {
	if c.nonNumberAt == 0 {
		return fmt.Errorf("line %d has other separators than the rows below it", r.line)
	}
	return position{r.line, c.nonNumberAt}.wrap(notNumber(content(c.nonNumber)))
}

// noNumbers explains a text with no row of numbers alone, by the first of the
// rows that come closest.
func noNumbers(heading []row) error {
	err, most := errors.New("there are no numbers"), 0
	if len(heading) > maxHeading {
		err = fmt.Errorf("there are no numbers in the first %d rows", maxHeading)
	}
	for _, r := range heading {
		c := countCells(r.text, separatorOf(r.text))
		if values := c.count[number] + c.count[malformed]; values > most {
			err, most = r.fault(c), values
		}
	}
	return err
}
