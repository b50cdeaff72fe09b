package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// block is the most that one system call moves. It is small enough for a
// checksum to find the bytes still in cache, and for progress to be smooth.
const block = 1 << 20

// unknown is the size of a stream that has not ended.
const unknown = -1

// A source is bytes read in order.
type source struct {
	r    io.Reader
	left int64             // bytes that are known to remain, or unknown
	at   *io.SectionReader // the same bytes from their start, or nil for a stream
}

// newSource finds out how much r holds, if r is a file or is in memory.
func newSource(r io.Reader, m *meter) *source {
	m.total = unknown
	stream := &source{r: meteredReader{r, m}, left: unknown}
	var size int64
	switch r := r.(type) {
	case *os.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
	case interface{ Size() int64 }:
		size = r.Size()
	}
	file, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok || size == 0 {
		return stream
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil || start > size {
		return stream
	}
	m.total = size - start
	section := io.NewSectionReader(meteredReaderAt{file, m}, start, m.total)
	return &source{r: section, left: m.total, at: section}
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p[:min(len(p), block)])
	if s.left != unknown {
		s.left -= int64(n)
	}
	return n, err
}

// peek returns the next n bytes, or all that remain, and leaves them unread.
func (s *source) peek(n int) ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(s.r, int64(n)))
	if len(head) < n {
		s.r = bytes.NewReader(head) // a terminal reports its end only once
	} else {
		s.r = io.MultiReader(bytes.NewReader(head), s.r)
	}
	return head, err
}

// randomAccess returns all the bytes of a source that is unread. A stream's are held in memory.
func (s *source) randomAccess() (_ io.ReaderAt, size int64, err error) {
	if s.at != nil {
		return s.at, s.left, nil
	}
	all, err := io.ReadAll(s)
	return bytes.NewReader(all), int64(len(all)), err
}

// skip passes over n bytes, without reading them if it can.
func (s *source) skip(what string, n int64) error {
	if s.at == nil {
		got, err := io.CopyN(io.Discard, s, n)
		if isEnd(err) {
			return cutShort(what, n, got)
		}
		return err
	}
	if n > s.left {
		return cutShort(what, n, s.left)
	}
	s.left -= n
	s.r = io.NewSectionReader(s.at, s.at.Size()-s.left, s.left)
	return nil
}

// take reads the n bytes that a file declares into memory aligned for any
// element. A stream is given memory only as its bytes arrive.
func (s *source) take(what string, n int) ([]byte, error) {
	if s.left != unknown && int64(n) > s.left {
		return nil, cutShort(what, int64(n), s.left)
	}
	var data []byte
	for len(data) < n {
		have, size := len(data), n
		if s.left == unknown {
			size = nextSize(have, n)
		}
		grown, err := withRoom(data, size)
		if err != nil {
			return nil, err
		}
		data = grown[:size]
		if got, err := io.ReadFull(s, data[have:]); isEnd(err) {
			return nil, cutShort(what, int64(n), int64(have+got))
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// withRoom returns a copy of s with room for n elements in all, aligned for
// any type. More than the host's memory is an error rather than a crash.
func withRoom[T byte | int64](s []T, n int) ([]T, error) {
	room, err := tensor.Zeros(tensor.DTypeOf[T](), n)
	if err != nil {
		return nil, err
	}
	return append(raw.As[T](room.Bytes())[:0], s...), nil
}

// nextSize returns how far to grow a buffer whose declared size is not yet
// proven. The steps are eightfold and end on it, so about a seventh is copied.
func nextSize(have, declared int) int {
	size := declared
	for size/8 > max(have, 1<<13) {
		size /= 8
	}
	return size
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func cutShort(what string, need, have int64) error {
	return fmt.Errorf("the file is cut short: %s needs %d bytes, but there are %d", what, need, have)
}
