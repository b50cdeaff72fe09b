package tensorfile_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dense[T tensor.Element](values []T, shape ...int) *tensor.Dense {
	return must(tensor.New(values, shape...))
}

func save(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// stream hides a reader's size, as a pipe does.
type stream struct{ io.Reader }

// eachWay reads content as a file, and as a stream that comes a byte at a time.
func eachWay(t *testing.T, name, content string, check func(tensor.Tensor, error), options ...tensorfile.Option) {
	t.Helper()
	got, err := tensorfile.Read(save(t, name, content), options...)
	if check(got, err); err != nil {
		failsWith(t, err, name+": ")
	}
	check(tensorfile.ReadFrom(iotest.OneByteReader(strings.NewReader(content)), options...))
}

func reads(t *testing.T, name, content string, want *tensor.Dense, options ...tensorfile.Option) {
	t.Helper()
	eachWay(t, name, content, func(got tensor.Tensor, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%.200q: %v", content, err)
		}
		same(t, got, want)
	}, options...)
}

func refuses(t *testing.T, name, content, want string, options ...tensorfile.Option) {
	t.Helper()
	eachWay(t, name, content, func(_ tensor.Tensor, err error) {
		t.Helper()
		failsWith(t, err, want)
	}, options...)
}

func failsWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.ContainsAny(err.Error(), "\n\r\x1b") {
			t.Errorf("got error %v, want one line with %q", err, part)
		}
	}
}

// same compares types, shapes and bits.
func same(t *testing.T, got tensor.Tensor, want *tensor.Dense) {
	t.Helper()
	d := must(tensor.ToDense(got))
	if d.String() != want.String() || !bytes.Equal(d.Bytes(), want.Bytes()) {
		t.Errorf("got %v %.200q, want %v %.200q", d, encode(tensorfile.CSV, d), want, encode(tensorfile.CSV, want))
	}
}

func encode(format tensorfile.Format, t tensor.Tensor) string {
	var out strings.Builder
	return must(&out, tensorfile.WriteTo(&out, format, t)).String()
}

// allocated returns the bytes that f allocates.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func little(values any) string { return string(must(binary.Append(nil, binary.LittleEndian, values))) }

func big(values any) string { return string(must(binary.Append(nil, binary.BigEndian, values))) }

func npyWith(header, data string) string {
	return "\x93NUMPY\x01\x00" + little(uint16(len(header))) + header + data
}

func npy(descr, shape, data string) string {
	return npyWith(fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", descr, shape), data)
}

func npz(method uint16, members map[string]string) string {
	var out strings.Builder
	w := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		must(io.WriteString(must(w.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: method})), members[name]))
	}
	return must(&out, w.Close()).String()
}

func safetensors(header, data string) string { return little(uint64(len(header))) + header + data }

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	return must(&out, w.Close()).String()
}
