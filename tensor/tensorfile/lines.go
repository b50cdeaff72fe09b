package tensorfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLine    = 1 << 30 // a row of forty million float64s at full precision
	lineBuffer = 64 << 10
)

// lines reads text a line at a time, whether lines end in LF, CRLF or CR.
// Unlike a bufio.Scanner it looks at each byte of a long line only once.
type lines struct {
	r       io.Reader
	size    int64 // of the whole text, or unknown
	used    int64 // bytes in the lines returned so far
	number  int   // of the last line returned
	err     error // why next returned false: io.EOF at the end
	buffer  []byte
	start   int  // of the unread part of buffer
	afterCR bool // the last byte read was a CR
}

func newLines(src *source) *lines {
	text := transform.NewReader(bufio.NewReaderSize(src, lineBuffer), unicode.BOMOverride(transform.Nop))
	return &lines{r: text, size: src.left, buffer: make([]byte, 0, lineBuffer)}
}

// next returns a line, without its end, that is valid until the next call.
func (l *lines) next() ([]byte, bool) {
	for searched := 0; ; l.fill() {
		rest := l.buffer[l.start:]
		end := bytes.IndexByte(rest[searched:], '\n')
		if end >= 0 {
			end += searched
			l.start += end + 1
			l.used += int64(end + 1)
			l.number++
			return rest[:end], true
		}
		if l.err != nil {
			return nil, false
		}
		searched = len(rest)
	}
}

// peek returns up to n bytes of what is unread.
func (l *lines) peek(n int) []byte {
	for len(l.buffer)-l.start < n && l.err == nil {
		l.fill()
	}
	return l.buffer[l.start:min(l.start+n, len(l.buffer))]
}

// failure returns the error that stopped next, or nil if the text ended.
func (l *lines) failure() error {
	if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}

// fill adds text to the unfinished line, with every line end made an LF.
func (l *lines) fill() {
	if l.start > 0 {
		l.buffer, l.start = l.buffer[:copy(l.buffer, l.buffer[l.start:])], 0
	}
	have := len(l.buffer)
	if have > maxLine {
		l.err = fmt.Errorf("line %d is longer than the limit of %s", l.number+1, humanize.IBytes(maxLine))
		return
	}
	if have == cap(l.buffer) {
		l.buffer = slices.Grow(l.buffer, min(have, maxLine+1-have))
	}
	n, err := l.r.Read(l.buffer[have:cap(l.buffer)])
	fresh := l.unifyEnds(l.buffer[have : have+n])
	l.used += int64(n - len(fresh))
	if i := bytes.IndexByte(fresh, 0); i >= 0 {
		fresh = fresh[:i]
		err = fmt.Errorf("line %d has a NUL byte: the file is in a binary format (those that are read are %v, %v and %v), or is UTF-16 without a byte-order mark",
			l.number+1+bytes.Count(fresh, []byte{'\n'}), NPY, NPZ, Safetensors)
	}
	l.buffer, l.err = l.buffer[:have+len(fresh)], err
	if n := len(l.buffer); errors.Is(err, io.EOF) && n > 0 && l.buffer[n-1] != '\n' {
		l.buffer = append(l.buffer, '\n')
	}
}

// unifyEnds rewrites CRLF and CR as LF, in place.
func (l *lines) unifyEnds(text []byte) []byte {
	if !l.afterCR && bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	out := text[:0]
	for len(text) > 0 {
		if l.afterCR && text[0] == '\n' {
			text = text[1:]
		}
		var line []byte
		line, text, l.afterCR = bytes.Cut(text, []byte{'\r'})
		if out = append(out, line...); l.afterCR {
			out = append(out, '\n')
		}
	}
	return out
}
