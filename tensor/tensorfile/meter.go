package tensorfile

import (
	"io"
)

// A meter counts bytes for [Progress].
type meter struct {
	report                func(done, total int64)
	done, total, reported int64
}

func (m *meter) add(n int) {
	m.done += int64(n)
	if m.report != nil && m.done-m.reported >= block && (m.total == unknown || m.done < m.total) {
		m.reported = m.done
		m.report(m.done, m.total)
	}
}

// expect says that n bytes remain.
func (m *meter) expect(n int64) { m.total = m.done + n }

func (m *meter) finish() {
	if m.total == unknown {
		m.expect(0)
	}
	if m.report != nil {
		m.report(m.total, m.total)
	}
}

type meteredReader struct {
	io.Reader
	*meter
}

func (r meteredReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.add(n)
	return n, err
}

type meteredReaderAt struct {
	io.ReaderAt
	*meter
}

func (r meteredReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	r.add(n)
	return n, err
}
