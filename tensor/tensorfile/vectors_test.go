package tensorfile_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

const wordVectors = "3 2\n# 0.5 -1 \n1999 3 4e0 \r\n\"\u00a0, inf .25\n\n"

func TestVectorFiles(t *testing.T) {
	two := little(int32(2))
	words := must(tensorfile.ReadFrom(strings.NewReader("0.5 -1\n3 4\ninf 0.25"), tensorfile.TextType(tensor.Float32))).(*tensor.Dense)
	for name, file := range map[string]struct {
		content string
		want    *tensor.Dense
	}{
		"a.fvecs":  {two + little([]float32{0.5, -1}) + two + little([]float32{3, 4}), dense([]float32{0.5, -1, 3, 4}, 2, 2)},
		"a.ivecs":  {two + little([]int32{7, -1}), dense([]int32{7, -1}, 1, 2)},
		"a.BVECS":  {two + "\x00\xff" + two + "\x01\x02", dense([]uint8{0, 255, 1, 2}, 2, 2)},
		"a.vec":    {wordVectors, words},
		"a.vec.gz": {gzipped(wordVectors), words},
	} {
		same(t, must(tensorfile.Read(save(t, name, file.content))), file.want)
	}
}

func TestVectorFilesRefused(t *testing.T) {
	one := little(int32(1))
	for _, file := range [][3]string{
		{"a.fvecs", "\x01", "cut short"},
		{"a.fvecs", one + "abc", "cut short"},
		{"a.ivecs", little(int32(-1)), "the first row's length is -1"},
		{"a.bvecs", one + "a" + little(int32(2)) + "b", "row 1 has 2 numbers, but row 0 has 1"},
		{"a.vec", "the 1 2\n", "line 1 must count the words"},
		{"a.vec", "2 1\nthe 1\n", "the file ends after 1 of the 2 words"},
		{"a.vec", "1 1\nthe 1\nof 2\n", "line 3: there are more than the 1 words"},
		{"a.vec", "1 2\nthe 1\n", "line 2: the word has 1 numbers"},
		{"a.vec", "1 2\nNew York 1 2\n", `line 2, column 2: "York" is not a number`},
		{"a.vec", "10000000 10000000\nthe 1\n", "the word has 1 numbers"},
		{"a.parquet", "PAR1", "an import of tensor/tensorfile/parquet"},
	} {
		_, err := tensorfile.Read(save(t, file[0], file[1]))
		failsWith(t, err, file[2])
	}
}

func TestBFloat16AsNumPySavesIt(t *testing.T) {
	file, want := npy("|V2", "2,", "\x49\x40\x80\x3f"), dense([]tensor.BF16{0x4049, 0x3f80}, 2)
	reads(t, "a.npy", file, want, tensorfile.TextType(tensor.BFloat16))
	reads(t, "a.npz", npz(zip.Store, map[string]string{"a": file}), want, tensorfile.TextType(tensor.BFloat16))
	refuses(t, "a.npy", file, "if they are bfloat16", tensorfile.TextType(tensor.Float16))
}

func TestOpen(t *testing.T) {
	const rows, batch = 1000, 7
	d := randomBits(tensor.Int32, rows, 500)
	vecs := little(int32(500))
	var content strings.Builder
	for i := range rows {
		content.WriteString(vecs + string(must(d.Slice(0, i, i+1)).Bytes()))
	}
	streams := map[string]bool{save(t, "a.ivecs", content.String()): true}
	for name, streamed := range map[string]bool{"a.npy": true, "a.safetensors": true, "a.npz": false} {
		path := filepath.Join(t.TempDir(), name)
		streams[must(path, tensorfile.Write(path, d))] = streamed
	}
	for path, streamed := range streams {
		var r *tensorfile.Rows
		var first *tensor.Dense
		if memory := allocated(func() { r = must(tensorfile.Open(path)); first = must(r.Next(batch)) }); streamed && memory > 500_000 {
			t.Errorf("%s: allocated %d bytes for the first rows", path, memory)
		}
		data := bytes.Clone(first.Bytes())
		for next, err := r.Next(batch); !errors.Is(err, io.EOF); next, err = r.Next(batch) {
			data = append(data, must(next, err).Bytes()...)
		}
		same(t, must(tensor.FromBytes(r.DType(), data, r.Shape()...)), d)
		must(r, r.Close())
	}

	r := must(tensorfile.Open(save(t, "a.vec", "3 1\na 1\nb x\nc 3\n")))
	defer r.Close()
	same(t, must(r.Next(1)), dense([]float32{1}, 1, 1))
	for range 2 {
		_, err := r.Next(1)
		failsWith(t, err, "a.vec: line 3, column 2")
	}
}
