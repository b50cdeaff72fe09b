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
	empty   kind = iota
	number       // in either decimal mark
	damaged      // a value that is no number, such as 5%, $3, 1.2.3 or NA
	word
	kinds
)

var damagedValue = regexp.MustCompile(`^[-+–－(\[<>≤≥~≈=']?\p{Sc}?[- ]?[.,]?\p{Nd}|^(?i:n/?a|null|none|missing|true|false|[-?.*])$`)

func kindOf(cell []byte) kind {
	text := content(cell)
	switch {
	case len(text) == 0:
		return empty
	case isNumber(withPoints(nil, text)):
		return number
	case damagedValue.Match(text) || formulaError.Match(text):
		return damaged
	}
	return word
}

// A census counts a row's cells.
type census struct {
	width int
	count [kinds]int
	odd   []byte // the first cell that is not a number,
	oddAt int    // and its column, or 0
}

func takeCensus(row []byte, separator byte) census {
	var c census
	for more := true; more; {
		var cell []byte
		cell, row, more = cutCell(row, separator)
		k := kindOf(cell)
		c.width++
		c.count[k]++
		if k != number && c.oddAt == 0 {
			c.odd, c.oddAt = cell, c.width
		}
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
	fits := func(separator byte) bool { return takeCensus(row, separator).oddAt == 0 }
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
		case !has(',') && spaced && fits(' ') && !spaceGroups.Match(bare) && takeCensus(row, '\t').count[damaged] > 0:
			return ' '
		}
		return '\t'
	case spaced && !has(','):
		return ' '
	}
	return ','
}
