package tensorfile_test

import (
	"math"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

const banner = "%%MatrixMarket matrix "

var mtxFiles = map[string]*tensor.Dense{
	banner + "array real general\n2 3\n1\n2\n3\n4\n5\n6":                         dense([]float64{1, 3, 5, 2, 4, 6}, 2, 3),
	banner + "array integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n":                  dense([]int64{1, 2, 3, 2, 4, 5, 3, 5, 6}, 3, 3),
	banner + "array integer skew-symmetric\n3 3\n1\n2\n3\n":                      dense([]int64{0, -1, -2, 1, 0, -3, 2, 3, 0}, 3, 3),
	banner + "array complex hermitian\n2 2\n1 5\n2 3\n4 0\n":                     dense([]complex128{1 + 5i, 2 - 3i, 2 + 3i, 4}, 2, 2),
	banner + "array unsigned-integer general\n1 1\n18446744073709551615":         dense([]uint64{math.MaxUint64}, 1, 1),
	banner + "coordinate integer general\n1 2 1\n1 2 9007199254740993\n":         dense([]int64{0, 1<<53 + 1}, 1, 2),
	banner + "coordinate real general\n1 2 2\n1 1 1\n1 1 2.5 % again\n":          dense([]float64{3.5, 0}, 1, 2),
	banner + "coordinate real general\n1 2 0\n":                                  dense([]float64{0, 0}, 1, 2),
	banner + "coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n":                   dense([]float64{1, 1, 1, 0}, 2, 2),
	banner + "coordinate pattern skew-symmetric\n2 2 1\n2 1\n":                   dense([]float64{0, -1, 1, 0}, 2, 2),
	banner + "coordinate real skew-symmetric\n2 2 2\n1 1 7\n1 2 3\n":             dense([]float64{7, 3, -3, 0}, 2, 2),
	banner + "coordinate real hermitian\n2 2 1\n2 1 3\n":                         dense([]float64{0, 3, 3, 0}, 2, 2),
	banner + "coordinate complex symmetric\n2 2 1\n2 1 1 2\n":                    dense([]complex128{0, 1 + 2i, 1 + 2i, 0}, 2, 2),
	banner + "coordinate complex skew-symmetric\n2 2 1\n2 1 1 2\n":               dense([]complex128{0, -1 - 2i, 1 + 2i, 0}, 2, 2),
	banner + "coordinate complex hermitian\n2 2 2\n2 1 1 2\n2 2 3 4\n":           dense([]complex128{0, 1 - 2i, 1 + 2i, 3 + 4i}, 2, 2),
	"%%MatrixMarket vector coordinate real general\n2 1\n2 5\n":                  dense([]float64{0, 5}, 2, 1),
	"\ufeff %MatrixMarket  MATRIX\tArray Double General\n\n % c\n 1 1\n\n\t2 \n": dense([]float64{2}, 1, 1),
}

func TestMatrixMarket(t *testing.T) {
	for text, want := range mtxFiles {
		reads(t, "a.mtx", text, want)
		reads(t, "a.txt", strings.ReplaceAll(text, "\n", "\r"), want)
		reads(t, "a.mtx.gz", gzipped(strings.ReplaceAll(text, "\n", "\r\n")), want)
	}
}

func TestMatrixMarketRefused(t *testing.T) {
	const coordinate = "coordinate real general\n"
	for text, want := range map[string]string{
		"array real":                                                           "line 1: ",
		"array quaternion general\n":                                           `line 1: the field "quaternion"`,
		"array pattern general\n1 1\n":                                         "must be in coordinate format",
		"array real symmetric\n2 3\n":                                          "line 2: a symmetric matrix must be square",
		"array real general\n1 1\n1\n2\n":                                      "line 4: there are more than the 1 entries",
		"array real general\n1 1\n1 2\n":                                       `line 3, column 2: "2" follows`,
		"array integer general\n1 1\n1.5\n":                                    `line 3, column 1: int64 cannot hold "1.5"`,
		coordinate + "% only this\n":                                           "ends before its size line",
		coordinate + "2 2\n":                                                   "line 2: the size line",
		coordinate + "2 -2 0\n":                                                "line 2: the size line",
		coordinate + "2 2 9223372036854775807":                                 "too many",
		coordinate + "2 2 2\n1 1 1\n":                                          "line 3: the file ends after 1 of the 2 entries",
		coordinate + "2 2 1\n0 1 1\n":                                          `line 3, column 1: "0" is not a row from 1 to 2`,
		coordinate + "3 2 1\n1 3 1\n":                                          `line 3, column 2: "3" is not a column from 1 to 2`,
		coordinate + "2 2 2\n1 1 1\n1 1-2\n":                                   `line 4, column 2: "1-2" is not a column`,
		coordinate + "2 2 2\n1 1 1\n18446744073709551617 1 2\n":                "line 4, column 1: ",
		coordinate + "2 2 1\n1 1\n":                                            "line 3, column 3: the line ends",
		coordinate + "2 2 1\n1 1 1,5\n":                                        `line 3, column 3: "1,5" is not a number`,
		"coordinate integer skew-symmetric\n2 2 1\n2 1 -9223372036854775808\n": "cannot hold the negative",
	} {
		refuses(t, "a.mtx", banner+text, want)
	}
}

func TestMatrixMarketWritten(t *testing.T) {
	for want, m := range map[string]tensor.Tensor{
		"array real general\n2 2\n1\n3\n2\n0.1\n":     dense([]float32{1, 2, 3, 0.1}, 2, 2),
		"array integer general\n2 1\n1\n0\n":          dense([]bool{true, false}, 2),
		"coordinate real general\n0 3 0\n":            dense([]float64{}, 0, 3),
		"array complex general\n1 1\n1 -2\n":          dense([]complex64{1 - 2i}),
		"coordinate integer general\n2 2 1\n2 1 -5\n": must(tensor.ToCSR(dense([]int8{0, 0, -5, 0}, 2, 2))),
	} {
		if got := encode(tensorfile.MatrixMarket, m); got != banner+want {
			t.Errorf("got %q, want %q", got, banner+want)
		}
	}
}
