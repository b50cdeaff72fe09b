package tensorfile

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

func isBlank(b byte) bool { return b == ' ' || b == '\t' }

func trimLeft(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

// cutCell splits a row at its first separator outside quotes. The separator
// ' ' stands for any run of spaces and tabs.
func cutCell(row []byte, separator byte) (cell, rest []byte, more bool) {
	for len(row) > 0 && isBlank(row[0]) && (row[0] == ' ' || separator != '\t') {
		row = row[1:]
	}
	end := 0
	if len(row) > 0 && row[0] == '"' {
		end = quotedLength(row)
	}
	if separator == ' ' {
		for end < len(row) && !isBlank(row[end]) {
			end++
		}
		rest = trimLeft(row[end:])
		return row[:end], rest, len(rest) > 0
	}
	i := bytes.IndexByte(row[end:], separator)
	if i < 0 {
		return row, nil, false
	}
	return row[:end+i], row[end+i+1:], true
}

// plainCell returns the number in the first cell of a row, and the cell's
// length. The length is 0 unless [scanDecimal] takes all but spaces before it and quotes around it.
func plainCell(row []byte, separator, mark byte) (decimal, int) {
	start := 0
	for start < len(row) && row[start] == ' ' {
		start++
	}
	quoted := start < len(row) && row[start] == '"'
	if quoted {
		start++
	}
	d, n := scanDecimal(row[start:], mark)
	end := start + n
	if quoted && end < len(row) && row[end] == '"' {
		end, quoted = end+1, false
	}
	if n > 0 && !quoted && (end == len(row) || row[end] == separator) {
		return d, end
	}
	return d, 0
}

// afterCell passes the separator, if any, that starts the rest of a row.
func afterCell(rest []byte, separator byte) (_ []byte, more bool) {
	if separator == ' ' {
		rest = trimLeft(rest)
		return rest, len(rest) > 0
	}
	return rest[min(len(rest), 1):], len(rest) > 0
}

// quotedLength returns the length of the quoted text that starts row, or 0 if
// it never closes. A doubled quote stands for one.
func quotedLength(row []byte) int {
	for i := 1; i < len(row); i++ {
		if row[i] != '"' {
			continue
		}
		if i++; i == len(row) || row[i] != '"' {
			return i
		}
	}
	return 0
}

// content returns a cell without its padding and quotes, and with a
// typographer's minus made plain.
func content(cell []byte) []byte {
	cell = bytes.TrimSpace(cell)
	if last := len(cell) - 1; last > 0 && cell[0] == '"' && cell[last] == '"' {
		cell = bytes.TrimSpace(cell[1:last])
	}
	for _, b := range cell {
		if b >= utf8.RuneSelf {
			return bytes.ReplaceAll(cell, []byte("−"), []byte("-"))
		}
	}
	return cell
}

// A spreadsheet's failed formula starts with # but is no comment. The second
// line takes those of other languages, such as #NV, #WERT! and #¡VALOR!.
var formulaError = regexp.MustCompile(`^#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|` +
	`N(V|/[BD])([,;\t]|$)|[^[:ascii:]]?[\p{Lu}/0]{3,}[!?][,;\t])`)

// isIgnored reports whether a line is a comment, or holds only separators.
func isIgnored(line []byte) bool {
	if len(line) > 0 && (isDigit(line[0]) || line[0] == '-') {
		return false
	}
	line = bytes.TrimSpace(line)
	if len(line) > 0 && line[0] == '#' {
		return !formulaError.Match(line)
	}
	// Old DOS programs end a file with ^Z. A lone "" is one empty cell.
	return len(bytes.TrimLeft(line, ",; \t\"\x1a")) == 0 && string(line) != `""`
}

// A kind is what a cell appears to hold.
type kind int

const (
	empty     kind = iota
	number         // in either decimal mark
	truth          // true or false
	malformed      // a value that is no number, such as 5%, $3, 1.2.3 or NA
	word
	kinds
)

// A value starts with a digit, after any sign or bracket; or with the name of a
// missing or infinite one, and no more letters; or it is a mark that stands for one.
var malformedValue = regexp.MustCompile(`^[-+–－(\[<>≤≥~≈=']?\p{Sc}?[- ]?[.,]?(\p{Nd}|∞|(?i:[qs]?nan[qs]?|inf|infinity|n/?a|nat|null|none|missing)($|[^\pL_ ]))|^([-?.]|--|\*+)$`)

// truthValue returns 1 for true and 0 for false, in any case, and otherwise nil.
func truthValue(text []byte) []byte {
	switch {
	case bytes.EqualFold(text, []byte("true")):
		return one
	case bytes.EqualFold(text, []byte("false")):
		return zero
	}
	return nil
}

func kindOf(cell []byte) kind {
	text := content(cell)
	switch {
	case len(text) == 0:
		return empty
	case isNumber(withPoints(nil, text)):
		return number
	case truthValue(text) != nil:
		return truth
	case malformedValue.Match(text) || formulaError.Match(text):
		return malformed
	}
	return word
}

// cellCounts is how many cells of each kind a row has.
type cellCounts struct {
	width       int
	count       [kinds]int
	nonNumber   []byte // the first cell that is not a number,
	nonNumberAt int    // and its column, or 0
}

func countCells(row []byte, separator byte) cellCounts {
	var c cellCounts
	for more := true; more; {
		cell, k := row, number
		if _, n := plainCell(row, separator, '.'); n > 0 {
			row, more = afterCell(row[n:], separator)
		} else {
			cell, row, more = cutCell(row, separator)
			k = kindOf(cell)
		}
		c.width++
		c.count[k]++
		if k != number && k != truth && c.nonNumberAt == 0 {
			c.nonNumber, c.nonNumberAt = cell, c.width
		}
	}
	if c.count[word] == 0 { // beside a word, as in "true,predicted", they are names
		c.count[number] += c.count[truth]
	}
	return c
}

func widthOf(row []byte, separator byte) (width int) {
	for more := true; more; width++ {
		_, row, more = cutCell(row, separator)
	}
	return width
}

var (
	quotedText  = regexp.MustCompile(`"[^"]*"`)
	spaceGroups = regexp.MustCompile(`(^|\t) *[-+]?\d{1,3}( \d{3})+(\.\d*)? *(\t|$)`)
)

// separatorOf returns the separator that a row appears to use. Semicolons and
// tabs come first, since beside them a comma is a decimal mark.
func separatorOf(row []byte) byte {
	bare := row
	if bytes.IndexByte(row, '"') >= 0 {
		bare = quotedText.ReplaceAll(row, []byte("q"))
	}
	has := func(b byte) bool { return bytes.IndexByte(bare, b) >= 0 }
	fits := func(separator byte) bool { return countCells(row, separator).nonNumberAt == 0 }
	spaced := bytes.IndexByte(bytes.TrimSpace(bare), ' ') >= 0
	switch {
	case has(';'):
		return ';'
	case has('\t'):
		// Tabs may be only padding, beside commas or among spaces.
		switch {
		case fits('\t'):
		case has(',') && fits(','):
			return ','
		case !has(',') && spaced && fits(' ') && !spaceGroups.Match(bare) && countCells(row, '\t').count[malformed] > 0:
			return ' '
		}
		return '\t'
	case spaced && !has(','):
		return ' '
	}
	return ','
}
