package tensorfile

import (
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
	maxLine   = 1 << 30   // a row of forty million float64s at full precision
	chunkSize = 128 << 10 // with the numbers in it, a chunk fits a core's cache
)

var (
	errLongLine = fmt.Errorf("is longer than the limit of %s", humanize.IBytes(maxLine))
	errNUL      = fmt.Errorf("has a NUL byte: the file is in a binary format (those that are read are %v, %v and %v), "+
		"or is UTF-16 without a byte-order mark", NPY, NPZ, Safetensors)
)

// A chunk is whole lines, which end in LF, CRLF or CR.
type chunk struct {
	text   []byte
	at     int // where the next line starts
	lf, cr int // where the next of each is, unless that is before at
}

func newChunk(text []byte) chunk { return chunk{text: text, lf: -1, cr: -1} }

// next returns a line without its end.
func (c *chunk) next() ([]byte, bool) {
	if c.at >= len(c.text) {
		return nil, false
	}
	if c.lf < c.at {
		c.lf = c.find('\n')
	}
	if c.cr < c.at {
		c.cr = c.find('\r')
	}
	start, end := c.at, min(c.lf, c.cr)
	if c.at = end + 1; c.lf == end+1 {
		c.at++
	}
	return c.text[start:end], true
}

func (c *chunk) find(b byte) int {
	if i := bytes.IndexByte(c.text[c.at:], b); i >= 0 {
		return c.at + i
	}
	return len(c.text)
}

// lines reads text a line or a chunk at a time.
type lines struct {
	r          io.Reader
	err        error  // what stopped the reading, io.EOF included
	unfinished []byte // the start of the line after the last chunk read
	current    chunk
	size       int64 // of the whole text, or unknown
	passed     int64 // bytes before the current chunk
	number     int   // of the last line returned,
	last       int   // and where it starts in the chunk
}

// newLines also returns the start of the text.
func newLines(src *source) (l *lines, start []byte, err error) {
	const utf8Mark = "\ufeff"
	l = &lines{size: src.left}
	if start, err = src.peek(len(utf8Mark)); err != nil {
		return nil, nil, err
	}
	if string(start) == utf8Mark {
		_, err = src.take("the byte-order mark", len(utf8Mark))
	} else if bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff")) {
		src = &source{r: transform.NewReader(src, unicode.BOMOverride(transform.Nop)), left: unknown}
	}
	if l.r = src; err == nil {
		start, err = src.peek(1024)
	}
	return l, start, err
}

// next returns a line, without its end, that is valid until the next call.
func (l *lines) next() ([]byte, bool) {
	if l.current.at >= len(l.current.text) {
		l.enter(l.readChunk(l.current.text))
	}
	l.last = l.current.at
	line, ok := l.current.next()
	if ok {
		l.number++
	}
	return line, ok
}

// unread takes back the line that next has just returned.
func (l *lines) unread() { l.current.at, l.number = l.last, l.number-1 }

// enter makes text the current chunk.
func (l *lines) enter(text []byte) {
	l.passed += int64(len(l.current.text))
	l.current = newChunk(text)
}

// used returns how many bytes the lines so far have taken.
func (l *lines) used() int64 { return l.passed + int64(l.current.at) }

// readChunk reads at least one more line, over text if it has room. It
// returns nothing at the end. The line in which a read fails is left out.
func (l *lines) readChunk(text []byte) []byte {
	text = append(text[:0], l.unfinished...)
	for l.unfinished = l.unfinished[:0]; l.err == nil; {
		had := len(text)
		if cap(text)-had < chunkSize/2 {
			text = slices.Grow(text, max(had, chunkSize))
		}
		var n int
		n, l.err = l.r.Read(text[had:min(cap(text), had+chunkSize)])
		if i := bytes.IndexByte(text[had:had+n], 0); i >= 0 {
			n, l.err = i, errNUL
		}
		if text = text[:had+n]; errors.Is(l.err, io.EOF) {
			return text
		}
		searched, fresh := max(had-1, 0), text
		if l.err == nil {
			fresh = bytes.TrimSuffix(text, []byte{'\r'}) // an LF may yet follow
		}
		if fresh = fresh[searched:]; bytes.IndexByte(fresh, '\n') >= 0 || bytes.IndexByte(fresh, '\r') >= 0 {
			end := searched + bytes.LastIndexAny(fresh, "\r\n") + 1
			l.unfinished = append(l.unfinished, text[end:]...)
			return text[:end]
		}
		if len(text) >= maxLine {
			l.err = errLongLine
		}
	}
	return nil
}

// failure returns the error that stopped next, or nil if the text ended or goes on.
func (l *lines) failure() error {
	switch {
	case l.current.at < len(l.current.text), errors.Is(l.err, io.EOF):
		return nil
	case errors.Is(l.err, errNUL), errors.Is(l.err, errLongLine):
		return fmt.Errorf("line %d %w", l.number+1, l.err)
	}
	return l.err
}
