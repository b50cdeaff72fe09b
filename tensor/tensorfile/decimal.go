package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
)

// decimals follows which decimal mark a text uses. Thousands separators are
// never read; the aim is that none is taken for a decimal mark.
type decimals struct {
	mark    byte     // '.' or ',', once one is seen
	first   string   // the first number with the mark,
	firstAt position // and where it is
	certain bool     // some number's mark cannot be a thousands separator
	whole   bool     // some number has no mark
	quoted  bool     // some number is in quotes
}

// note takes account of a cell whose content is the number text.
func (d *decimals) note(cell, text []byte, at position) error {
	if d.certain && bytes.IndexByte(text, '.'+','-d.mark) < 0 { // only the other mark would be news
		return nil
	}
	d.quoted = d.quoted || bytes.HasPrefix(cell, []byte{'"'})
	marked := false
	for i, b := range text {
		if b != '.' && b != ',' {
			continue
		}
		if d.mark == 0 {
			d.mark, d.first, d.firstAt = b, quote(text), at
		}
		if b != d.mark {
			return fmt.Errorf("%s and %s (%v) mix commas and points: use one decimal mark, and no thousands separators",
				quote(text), d.first, d.firstAt)
		}
		marked = true
		d.certain = d.certain || !couldBeGroups(text[:i], text[i+1:])
	}
	d.whole = d.whole || !marked
	return nil
}

// couldBeGroups reports whether the digits around a mark are like 12 and 345.
func couldBeGroups(before, after []byte) bool {
	before = bytes.TrimLeft(before, "+-")
	_, okBefore := parseDigits(before)
	_, okAfter := parseDigits(after)
	return okBefore && okAfter && len(before) <= 3 && before[0] != '0' && len(after) == 3
}

// checkAmbiguity refuses a text whose every mark could be a thousands separator, if
// there is also a sign that it is one. The signs are a separator that suggests
// such a locale with whole numbers beside the marked ones, and the quotes that
// spreadsheets put around a comma that is not their decimal mark.
func (d *decimals) checkAmbiguity(separator byte) error {
	commaInDoubt := d.mark == ',' && separator != ';' && (d.whole || d.quoted)
	pointInDoubt := d.mark == '.' && separator == ';' && d.whole
	if d.certain || !commaInDoubt && !pointInDoubt {
		return nil
	}
	return d.firstAt.wrap(fmt.Errorf("%s may have a decimal mark or a thousands separator, and no other number shows which: "+
		"save the file with commas between cells, decimal points and no thousands separators", d.first))
}

// withPoints appends text to buffer with each decimal comma made a point.
func withPoints(buffer, text []byte) []byte {
	for i, b := range text {
		if b == ',' && i+1 < len(text) && isDigit(text[i+1]) {
			b = '.'
		}
		buffer = append(buffer, b)
	}
	return buffer
}

// U+FFFD matches a no-break space in a one-byte encoding.
const groupMark = `[,.'’ \x{a0}\x{2009}\x{202f}\x{fffd}]`

var groupedNumber = regexp.MustCompile(`^[-+]?\d{1,3}(` + groupMark + `\d{2,3})*` + groupMark + `\d{3}([.,]\d+)?$`)

var errEmpty = errors.New("the cell is empty")

// notNumber says why a cell's content is not a number.
func notNumber(text []byte) error {
	switch {
	case len(text) == 0:
		return errEmpty
	case groupedNumber.Match(text):
		return fmt.Errorf("%s has thousands separators: save the numbers without them", quote(text))
	}
	return fmt.Errorf("%s is not a number", quote(text))
}
