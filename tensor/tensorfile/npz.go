package tensorfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/linalgd/linalgd/tensor"
)

// maxDeflateRatio is the most that deflate can shrink anything.
const maxDeflateRatio = 1032

// An archive is an open .npz file.
type archive struct {
	*reading
	members  map[string]*zip.File // by name, without ".npy"
	size     uint64
	expanded uint64 // bytes of the compressed members opened so far
}

func (rd *reading) readNPZ(src *source) (tensor.Tensor, error) {
	a, err := rd.openArchive(src)
	if err != nil {
		return nil, err
	}
	if rd.member == "" && a.members["format"] != nil && a.members["shape"] != nil && a.members["data"] != nil {
		return a.readSparse()
	}
	name := rd.member
	if a.members[name] == nil { // it may be the name of the file in the archive
		name = strings.TrimSuffix(name, ".npy")
	}
	file, err := selectMember(a.members, name)
	if err != nil {
		return nil, err
	}
	if src.at != nil {
		rd.meter.expect(int64(min(file.CompressedSize64, a.size)))
	}
	return readMember(a, file, rd.readNPY)
}

func (rd *reading) openArchive(src *source) (*archive, error) {
	at, size, err := src.randomAccess() // a zip's directory is at its end
	if err != nil {
		return nil, err
	}
	zipped, err := zip.NewReader(at, size)
	if errors.Is(err, zip.ErrFormat) || isEnd(err) {
		return nil, errors.New("not an .npz file, or one that is cut short: it has no valid zip directory")
	} else if err != nil {
		return nil, err
	}
	a := &archive{reading: rd, members: map[string]*zip.File{}, size: uint64(size)}
	for _, file := range zipped.File {
		// macOS's archiver adds a file of attributes for each real one.
		if name, ok := strings.CutSuffix(file.Name, ".npy"); ok && !strings.HasPrefix(name, "__MACOSX/") {
			a.members[name] = file
		}
	}
	if len(a.members) == 0 && len(zipped.File) > 0 {
		return nil, fmt.Errorf("not an .npz file: the zip archive holds no .npy files, but others such as %s", quote(zipped.File[0].Name))
	}
	return a, nil
}

// readMember checks a member's declared size, and hands its bytes to read.
func readMember[T any](a *archive, file *zip.File, read func(*source) (T, error)) (value T, err error) {
	defer func() {
		if errors.Is(err, zip.ErrChecksum) {
			err = errors.New("the data is damaged: its checksum is wrong")
		}
		if err != nil && a.member == "" {
			err = fmt.Errorf("member %s: %w", quote(strings.TrimSuffix(file.Name, ".npy")), err)
		}
	}()
	if err := a.admit(file); err != nil {
		return value, err
	}
	r, err := file.Open()
	if err != nil {
		return value, err
	}
	defer r.Close()
	return read(&source{r: r, left: int64(file.UncompressedSize64)})
}

func (a *archive) admit(file *zip.File) error {
	most := min(file.CompressedSize64, a.size)
	switch {
	case file.Flags&1 != 0:
		return errors.New("the data is encrypted")
	case file.Method == zip.Deflate:
		most *= maxDeflateRatio
		a.expanded += file.UncompressedSize64
	case file.Method != zip.Store:
		return fmt.Errorf("zip method %d is neither stored nor deflated", file.Method)
	}
	if file.UncompressedSize64 > most {
		return fmt.Errorf("the archive declares %d bytes, but can hold at most %d", file.UncompressedSize64, most)
	}
	return a.allow("the decompressed data", float64(a.expanded), 1)
}

// A zipEntry is a member to be written.
type zipEntry struct {
	name  string
	write func(io.Writer) error
}

func (wr *writing) arrayEntry(name string, d *tensor.Dense) zipEntry {
	return zipEntry{name, func(w io.Writer) error { return wr.writeNPY(w, d) }}
}

// writeNPZ stores entries uncompressed, as numpy.savez does, and under zip's
// earliest date, so that equal tensors give equal files.
func writeNPZ(w io.Writer, entries ...zipEntry) error {
	zipped := zip.NewWriter(w)
	for _, entry := range entries {
		header := &zip.FileHeader{Name: entry.name + ".npy", Method: zip.Store, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		member, err := zipped.CreateHeader(header)
		if err != nil {
			return err
		}
		if err := entry.write(member); err != nil {
			return err
		}
	}
	return zipped.Close()
}
