package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/linalgd/linalgd/tensor"
)

// Read returns the tensor in a file. name is PATH, or PATH:MEMBER for one
// tensor of an .npz, .safetensors, .parquet or Octave file; a file whose own
// name has a colon comes first. The extension picks the format. A name with no known
// extension, such as /dev/fd/3, is read as by [ReadFrom].
//
// The result is a [*tensor.Dense], which is a transposed view if the file is
// in column-major order, or a valid [*tensor.COO] or [*tensor.CSR].
func Read(name string, options ...Option) (tensor.Tensor, error) {
	path, member := splitMember(name)
	file, err := os.Open(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	defer file.Close()
	t, err := read(file, byExtension(path), member, options)
	return t, inFile(name, err)
}

// ReadFrom returns the tensor in a stream, such as standard input. The first
// bytes pick the format, and what is in no other format is text.
func ReadFrom(r io.Reader, options ...Option) (tensor.Tensor, error) { return read(r, 0, "", options) }

// splitMember takes the longest part of name that is a file as the path.
func splitMember(name string) (path, member string) {
	if _, err := os.Stat(name); err == nil {
		return name, ""
	}
	path = name
	drive := len(filepath.VolumeName(name))
	for i := strings.LastIndexByte(name, ':'); i > drive; i = strings.LastIndexByte(name[:i], ':') {
		if info, err := os.Stat(name[:i]); err == nil && !info.IsDir() {
			return name[:i], name[i+1:]
		}
		if byExtension(name[:i]).hasMembers() {
			path, member = name[:i], name[i+1:] // the file to report missing
		}
	}
	return path, member
}

var errNoMembers = fmt.Errorf("only %v and %v files have members, besides %v and Octave's", NPZ, Safetensors, Parquet)

// A reading is one call of Read, ReadFrom or Open.
type reading struct {
	*settings
	meter  meter
	format Format
	member string
}

func read(r io.Reader, format Format, member string, options []Option) (tensor.Tensor, error) {
	rd, t, err := start(r, format, member, options)
	if t, err = whole(t, err); err != nil {
		return nil, err
	}
	rd.meter.finish()
	return t, nil
}

// start returns a tensor that is lazy if its format allows.
func start(r io.Reader, format Format, member string, options []Option) (*reading, tensor.Tensor, error) {
	s, err := newSettings(options)
	if err != nil {
		return nil, nil, err
	}
	rd := &reading{settings: s, meter: meter{report: s.progress}, format: format, member: member}
	t, err := rd.decode(newSource(r, &rd.meter))
	if s.detected != nil && err == nil {
		*s.detected = rd.format
	}
	return rd, t, err
}

func (rd *reading) decode(src *source) (tensor.Tensor, error) {
	head, err := src.peek(16)
	if err != nil {
		return nil, err
	}
	if len(head) == 0 {
		return nil, errors.New("the file is empty")
	}
	if rd.format == 0 {
		rd.format = byMagic(head)
	}
	if rd.member != "" && !rd.format.hasMembers() && !rd.format.IsText() {
		return nil, errNoMembers
	}
	switch rd.format {
	case NPY:
		return rd.openNPY(src)
	case NPZ:
		return rd.readNPZ(src)
	case Safetensors:
		return rd.openSafetensors(src)
	case Parquet:
		return rd.openParquet(src)
	case FVecs, IVecs, BVecs:
		return openVecs(src, vecsTypes[rd.format])
	}
	compressed := bytes.HasPrefix(head, []byte(gzipMagic))
	if compressed {
		if src, err = rd.gunzip(src); err != nil {
			return nil, err
		}
	}
	l, top, err := newLines(src)
	if err != nil {
		return nil, err
	}
	if rd.format == WordVectors {
		return openWordVectors(l)
	}
	if rd.format.IsText() && octaveStart.Match(top) {
		return rd.readOctave(l)
	} else if rd.member != "" {
		return nil, errNoMembers
	}
	// Under any name, a Matrix Market banner is never taken for a title.
	if rd.format.IsText() && !mtxBanner.Match(top) {
		return rd.readText(l)
	}
	if rd.format = MatrixMarket; compressed {
		rd.format = MatrixMarketGzip
	}
	return rd.readMatrixMarket(l)
}

func byMagic(head []byte) Format {
	switch {
	case bytes.HasPrefix(head, []byte(npyMagic)):
		return NPY
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		return NPZ
	case len(head) > 8 && string(head[4:9]) == "\x00\x00\x00\x00{": // a 64-bit length, then JSON
		return Safetensors
	case bytes.HasPrefix(head, []byte("PAR1\x15")): // a page header starts so, and a header of names does not
		return Parquet
	}
	return CSV
}
