package tensorfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLine    = 1 << 30 // a row of forty million float64s at full precision
	lineBuffer = 64 << 10
)

// lines reads text a line at a time, whether lines end in LF, CRLF or CR.
type lines struct {
	scanner  *bufio.Scanner
	size     int64 // of the whole text, or unknown
	used     int64 // bytes in the lines returned so far
	number   int   // of the last line returned
	searched int   // bytes of the unfinished line that are known not to end it
}

// newLines also returns the start of the text, which is valid until a line is read.
func newLines(src *source) (l *lines, start []byte, err error) {
	l = &lines{size: src.left}
	text := bufio.NewReader(transform.NewReader(bufio.NewReaderSize(src, lineBuffer), unicode.BOMOverride(transform.Nop)))
	if start, err = text.Peek(256); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	l.scanner = bufio.NewScanner(text)
	l.scanner.Buffer(make([]byte, lineBuffer), maxLine)
	l.scanner.Split(l.split)
	return l, start, nil
}

// next returns a line, without its end, that is valid until the next call.
// After a read has failed it returns none, since the last may be cut short.
func (l *lines) next() ([]byte, bool) {
	if !l.scanner.Scan() || l.scanner.Err() != nil {
		return nil, false
	}
	l.number++
	return l.scanner.Bytes(), true
}

// failure returns the error that stopped next, or nil if the text ended.
func (l *lines) failure() error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of %s", l.number+1, humanize.IBytes(maxLine))
	}
	return l.scanner.Err()
}

// split is a [bufio.SplitFunc] that does not search a long line again as each
// part of it arrives.
func (l *lines) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	fresh, _, _ := bytes.Cut(data[l.searched:], []byte{'\n'})
	fresh, _, _ = bytes.Cut(fresh, []byte{'\r'})
	if bytes.IndexByte(fresh, 0) >= 0 {
		return 0, nil, fmt.Errorf("line %d has a NUL byte: the file is in a binary format (those that are read are %v, %v and %v), "+
			"or is UTF-16 without a byte-order mark", l.number+1, NPY, NPZ, Safetensors)
	}
	end := l.searched + len(fresh)
	switch rest := data[end:]; {
	case len(data) == 0, !atEOF && (len(rest) == 0 || string(rest) == "\r"): // an LF may yet follow a CR
		l.searched = end
		return 0, nil, nil
	case bytes.HasPrefix(rest, []byte("\r\n")):
		advance = end + 2
	default:
		advance = min(end+1, len(data))
	}
	l.searched, l.used = 0, l.used+int64(advance)
	return advance, data[:end], nil
}
