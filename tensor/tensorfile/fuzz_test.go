package tensorfile_test

import (
	"archive/zip"
	"errors"
	"strings"
	"testing"
	"unicode"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// check reads content as a file and as a stream. Both must refuse it in one
// clean line, or both give a tensor that survives being written and read.
func check(t *testing.T, content string, options ...tensorfile.Option) {
	limit := tensorfile.ExpandLimit(1 << 20)
	options = append(options, limit)
	got, err := tensorfile.ReadFrom(strings.NewReader(content), options...)
	streamed, streamErr := tensorfile.ReadFrom(stream{strings.NewReader(content)}, options...)
	if (err == nil) != (streamErr == nil) {
		t.Fatalf("a file gave %v, but a stream %v", err, streamErr)
	}
	if err != nil {
		if strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Fatalf("the error has control characters: %q", err)
		}
		return
	}
	var out strings.Builder
	if err := tensorfile.WriteTo(&out, tensorfile.NPY, got, limit); errors.Is(err, tensorfile.ErrExpandLimit) {
		return
	} else if err != nil {
		t.Fatal(err)
	}
	if again := encode(tensorfile.NPY, streamed); again != out.String() {
		t.Fatalf("a file gave %q, but a stream %q", out.String(), again)
	}
	if again := encode(tensorfile.NPY, must(tensorfile.ReadFrom(strings.NewReader(out.String())))); again != out.String() {
		t.Fatalf("%q came back as %q", out.String(), again)
	}
}

func fuzz(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) { check(t, content) })
}

func FuzzNPY(f *testing.F) {
	fuzz(f, floats(1, 2), npy(">c8", "1, 1", "12345678"), npy("|b1", "", "\x02"), encode(tensorfile.NPY, randomBits(tensor.Int16, 2, 3).T()))
}

func FuzzNPZ(f *testing.F) {
	fuzz(f, append(sciPyFiles, npz(zip.Store, map[string]string{"a": floats(1)}))...)
}

// FuzzSciPy gets behind the checksums that stop FuzzNPZ.
func FuzzSciPy(f *testing.F) {
	for format := range uint8(4) {
		f.Add(format, int32(2), int32(2), little([]int32{0, 1, 2}), little([]int32{1, 0}), "ab")
	}
	f.Fuzz(func(t *testing.T, format uint8, rows, cols int32, first, second, values string) {
		indices := func(s string) string {
			return encode(tensorfile.NPY, must(tensor.FromBytes(tensor.Int32, []byte(s[:len(s)&^3]), len(s)/4)))
		}
		name, data := []string{"csr", "csc", "coo", "dia"}[format%4], dense([]byte(values), len(values))
		if n := len(second) / 4; name == "dia" && n > 0 {
			data = dense([]byte(values[:len(values)/n*n]), n, len(values)/n)
		}
		check(t, npz(zip.Store, map[string]string{
			"format": npy("|S3", "", name), "shape": int32s(rows, cols), "data": encode(tensorfile.NPY, data),
			"indptr": indices(first), "row": indices(first), "indices": indices(second), "col": indices(second), "offsets": indices(second),
		}))
	})
}

func FuzzSafetensors(f *testing.F) {
	f.Add(`{"__metadata__":{},"a":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]}}`, "12345")
	f.Fuzz(func(t *testing.T, header, data string) { check(t, safetensors(header, data)) })
}

func FuzzMatrixMarket(f *testing.F) {
	seeds := []string{gzipped(banner + "array real general\n1 1\n1\n")}
	for text := range mtxFiles {
		seeds = append(seeds, text)
	}
	fuzz(f, seeds...)
}

func FuzzText(f *testing.F) {
	for i, seed := range []string{
		"1,2\n3,4\n", "t\n,a,b\r\nx,1.5e3,-inf\r\n", "\"\";\"a\"\n\"1\";2,5\n", "\xff\xfe1\x00\t\x002\x00", "# c\n (1+2j) 3\n", " 0 1\n0 1 2",
		"# name: S\n# type: sparse complex matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n1 2 (0,5)\n", "# name: i\n# type: int8 matrix\n# ndims: 2\n 1 2\n 1\n 4\n",
	} {
		f.Add(seed, uint8(0), uint8(0))
		f.Add(seed, uint8(3*i), uint8(1))
	}
	f.Fuzz(func(t *testing.T, text string, dtype, skip uint8) {
		check(t, text, tensorfile.TextType(tensor.DType(dtype%16)), tensorfile.SkipRows(int(skip%4)))
	})
}
