package tensorfile_test

import (
	"archive/zip"
	"math"
	"testing"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// Octave's save wrote this file. Its struct st has a field A, beside the variable A.
const octaveFile = "testdata/octave.txt"

func TestOctave(t *testing.T) {
	for name, want := range map[string]*tensor.Dense{
		"A":  dense([]float64{1.5, 2, 3, 4, math.NaN(), math.Inf(-1)}, 2, 3),
		"B":  dense([]bool{true, false, true, true}, 2, 2),
		"E":  dense([]float64{}, 0, 3),
		"G":  dense([]float64{1, 2}, 1, 2),
		"N":  dense([]float64{1, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12}, 2, 3, 2),
		"S":  dense([]float64{0, 5, 0, 0, 0, 0, 0, 7}, 2, 4),
		"SB": dense([]bool{false, true, false, false, false, false, false, true}, 2, 4),
		"SZ": dense([]complex128{0, 5i, 0, 0, 0, 0, 0, 7i}, 2, 4),
		"Z":  dense([]complex128{1 + 2i, 3, 4, 5i}, 2, 2),
		"b":  dense([]bool{true}, 1, 1),
		"f":  dense([]float32{1.5, 2}, 1, 2),
		"fz": dense([]complex64{1i, 2}, 1, 2),
		"i":  dense([]int32{1, 2, 3, 4, 5, 6}, 2, 3),
		"s":  dense([]float64{3}, 1, 1),
		"u":  dense([]uint8{7}, 1, 1),
		"z":  dense([]complex128{1 + 2i}, 1, 1),
	} {
		same(t, must(tensorfile.Read(octaveFile+":"+name)), want)
	}
	same(t, must(tensorfile.Read(octaveFile+":G", tensorfile.TextType(tensor.Int8))), dense([]int8{1, 2}, 1, 2))
	reads(t, "a.txt", "# name: x \r# type: sparse matrix\t\r# nnz: 1 \r# rows: 1\r# columns: 2\r1 2 5 \r", dense([]float64{0, 5}, 1, 2))
	reads(t, "a.mat", "# name: x\r\n# type: scalar\r\n1\r\n# name: x\r\n# type: scalar\r\n2\r\n", dense([]float64{2}, 1, 1))
}

func TestOctaveRefused(t *testing.T) {
	for member, want := range map[string]string{
		"":    `name one as FILE:NAME: "A", "B", "D", "E", "G", "N", "P", "S", "SB", "SZ", "Z", "b", "c", "e", "f", "fz", "h", "i", "r", "s", "st", "t", "u", "z"`,
		":k":  `there is no member "k"`,
		":D":  `"diagonal matrix" is not read`,
		":P":  `"permutation matrix" is not read`,
		":r":  `"double_range" is not read`,
		":st": `"scalar struct" is not read`,
		":t":  `"string" is not read`,
	} {
		_, err := tensorfile.Read(octaveFile + member)
		failsWith(t, err, want)
	}
	for text, want := range map[string]string{
		"matrix\n# rows: 2\n# columns: 2\n 1 2\n":                    "declares 4 numbers, but has 2",
		"matrix\n# rows: 2\n# columns: 2\n 1 2 3\n 4\n":              "line 5: the row's width is 3, but must be 2",
		"matrix\n# rows: 1\n# columns: 2\n 1 NA\n":                   `line 5, column 2: "NA" is not a number`,
		"sparse matrix\n# nnz: 2\n# rows: 2\n# columns: 2\n1 1 5\n":  "declares 2 numbers, but has 1",
		"sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n-1 1 5\n": `line 6, column 1: "-1" is not`,
	} {
		refuses(t, "a.txt", "# name: x\n# type: "+text, want)
	}
}

func TestSparseTrueStoredTwice(t *testing.T) {
	for _, format := range []string{"coo", "csr", "csc"} {
		file := save(t, "a.npz", npz(zip.Store, map[string]string{
			"format": npy("|S3", "", format), "shape": int32s(2, 2), "data": npy("|b1", "4,", "\x00\x01\x01\x01"),
			"row": int32s(0, 0, 0, 1), "col": int32s(0, 0, 0, 1), "indptr": int32s(0, 3, 4), "indices": int32s(0, 0, 0, 1),
		}))
		same(t, must(tensor.Convert(must(tensorfile.Read(file)), tensor.Float64)), dense([]float64{1, 0, 0, 1}, 2, 2))
	}
}
