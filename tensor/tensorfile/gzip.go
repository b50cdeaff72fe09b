package tensorfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b"

// An inflater decompresses a stream up to a limit.
type inflater struct {
	r           *gzip.Reader
	done, limit int64
}

func (rd *reading) gunzip(src *source) (*source, error) {
	r, err := gzip.NewReader(bufio.NewReaderSize(src, chunkSize))
	if err != nil {
		return nil, gzipError(err)
	}
	return &source{r: &inflater{r: r, limit: rd.expandLimit}, left: unknown}, nil
}

func (f *inflater) Read(p []byte) (int, error) {
	n, err := f.r.Read(p)
	if f.done += int64(n); f.done > f.limit {
		return 0, fmt.Errorf("the decompressed data is %w of %s", ErrExpandLimit, humanize.IBytes(uint64(f.limit)))
	}
	return n, gzipError(err)
}

func gzipError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short: its compressed data does not end")
	}
	return err
}

// writeGzip compresses what write writes. On decimal digits, higher levels
// take several times as long to save a tenth.
func writeGzip(w io.Writer, write func(io.Writer) error) error {
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := write(compressed); err != nil {
		return err
	}
	return compressed.Close()
}
