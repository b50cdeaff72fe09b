package tensorfile

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A row is a line that is neither blank nor a comment.
type row struct {
	text []byte
	line int
}

// gaps are the lines of only separators, which are skipped. A spreadsheet
// writes one for an empty row, but pandas for a row of missing values.
type gaps []int

// skips reports whether a line is no row, and notes it if it is a gap.
func (g *gaps) skips(text []byte, line int) bool {
	if !isIgnored(text) {
		return false
	}
	if bytes.ContainsAny(text, ",;\t") && bytes.IndexByte(text, '#') < 0 {
		*g = append(*g, line)
	}
	return true
}

// warning names the gaps between two lines, or is empty if there are none.
func (g gaps) warning(after, before int) string {
	const most = 10
	g = slices.DeleteFunc(g, func(line int) bool { return line < after || line > before })
	var list []string
	for _, line := range g[:min(len(g), most)] {
		list = append(list, strconv.Itoa(line))
	}
	switch {
	case len(g) == 0:
		return ""
	case len(g) == 1:
		return fmt.Sprintf("skipped line %d, which has only separators, so later rows have moved up", g[0])
	case len(g) > most:
		list = append(list, fmt.Sprintf("and %d more", len(g)-most))
	}
	return fmt.Sprintf("skipped lines %s, which have only separators, so later rows have moved up", strings.Join(list, ", "))
}

// A rowReader reads the rows at the top of a text.
type rowReader struct {
	*lines
	gaps gaps
}

// peek returns the next row's text and leaves it unread. It is nil at the end.
func (l *rowReader) peek() []byte {
	for text, ok := l.next(); ok; text, ok = l.next() {
		if !l.gaps.skips(text, l.number) {
			l.unread()
			return text
		}
	}
	return nil
}

var openQuote = regexp.MustCompile(`(^|[,;\t])"[^"]*$`)

// nextRow returns a copy of the next row, which has no text if there is none.
// A quoted name may run over several lines.
func (l *rowReader) nextRow() (row, error) {
	l.peek()
	text, ok := l.next()
	if !ok {
		return row{}, l.failure()
	}
	r := row{bytes.Clone(text), l.number}
	for open := oddQuotes(text) && openQuote.Match(text); open; open = !oddQuotes(text) {
		if text, ok = l.next(); !ok || l.number >= r.line+maxHeading {
			return row{}, cmp.Or(l.failure(), fmt.Errorf("line %d: a quote is not closed by line %d; %w", r.line, l.number, ErrHeader))
		}
		r.text = append(append(r.text, ' '), text...)
	}
	return r, nil
}

func oddQuotes(text []byte) bool { return bytes.Count(text, []byte{'"'})%2 == 1 }
