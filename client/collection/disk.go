package collection

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// disk is a flat set of files: a folder, or memory. An open file can still be read
// after it has been removed or replaced.
type disk interface {
	// create makes or empties a file, which the caller will fill to the given size.
	create(name string, size int64) (newFile, error)
	open(name string) (file, int64, error)
	rename(from, to string) error
	remove(name string) error
	list() ([]string, error)
	// sync makes the creations and renames so far survive a power cut.
	sync() error
	// path names a file for people.
	path(name string) string
	Close() error
}

type newFile interface {
	io.WriterAt
	Sync() error
	Close() error
}

type file interface {
	io.ReaderAt
	io.Closer
}

// writeFile lets fill write a new file, and makes its bytes survive a power cut.
func writeFile(d disk, name string, size int64, fill func(io.WriterAt) error) error {
	f, err := d.create(name, size)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func writeBytes(d disk, name string, data []byte) error {
	return writeFile(d, name, int64(len(data)), func(w io.WriterAt) error {
		_, err := w.WriteAt(data, 0)
		return err
	})
}

func damaged(d disk, name, format string, args ...any) error {
	return fmt.Errorf("%s is %w: %s", d.path(name), ErrDamaged, fmt.Sprintf(format, args...))
}

// folder is a disk in the file system. On Windows too, the files of an [os.Root] can be
// removed and replaced while they are open.
type folder struct{ *os.Root }

func (f folder) create(name string, _ int64) (newFile, error) {
	return f.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
}

func (f folder) open(name string) (file, int64, error) {
	opened, err := f.Open(name)
	if err != nil {
		return nil, 0, err
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, opened.Close())
	}
	return opened, info.Size(), nil
}

func (f folder) list() ([]string, error) {
	dir, err := f.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func (f folder) rename(from, to string) error { return f.Rename(from, to) }
func (f folder) remove(name string) error     { return f.Remove(name) }
func (f folder) sync() error                  { return syncFolder(f.Open(".")) }
func (f folder) path(name string) string      { return filepath.Join(f.Name(), name) }

// syncFolder takes the results of opening a folder.
func syncFolder(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	defer dir.Close()
	if runtime.GOOS == "windows" { // which refuses to flush a folder that is open for reading
		return nil
	}
	return dir.Sync()
}

// memory is the disk of a collection that has no folder.
type memory struct {
	mu    sync.Mutex
	files map[string]memoryFile
}

type memoryFile []byte

func (f memoryFile) WriteAt(p []byte, at int64) (int, error) { return copy(f[at:], p), nil }
func (f memoryFile) ReadAt(p []byte, at int64) (int, error)  { return bytes.NewReader(f).ReadAt(p, at) }
func (memoryFile) Sync() error                               { return nil }
func (memoryFile) Close() error                              { return nil }

func (m *memory) create(name string, size int64) (newFile, error) {
	f := make(memoryFile, size)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[name] = f
	return f, nil
}

func (m *memory) open(name string) (file, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f, ok := m.files[name]; ok {
		return f, int64(len(f)), nil
	}
	return nil, 0, fs.ErrNotExist
}

func (m *memory) rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[to] = m.files[from]
	delete(m.files, from)
	return nil
}

func (m *memory) remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, name)
	return nil
}

func (m *memory) list() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.files)), nil
}

func (*memory) sync() error             { return nil }
func (*memory) path(name string) string { return name }

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.files)
	return nil
}
