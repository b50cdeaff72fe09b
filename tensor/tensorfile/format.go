// Package tensorfile reads and writes tensors as NumPy's .npy and .npz (with
// SciPy's sparse containers), safetensors, Matrix Market and delimited text.
//
// Files are not trusted. A declared size is checked against the real one
// before memory is taken, what a file expands to is bounded by [ExpandLimit],
// and a sparse matrix is validated before it is returned. An error is one
// line that names the file, the line and the column, where there are such.
package tensorfile

import (
	"fmt"
	"strings"
)

// Format is a kind of file. The zero value is not a format.
type Format uint8

// The formats. The last three differ only in the separator that is written:
// a comma, a tab or a space.
const (
	NPY Format = iota + 1
	NPZ
	Safetensors
	MatrixMarket
	MatrixMarketGzip
	CSV
	TSV
	TXT
)

var extensions = [...]string{
	NPY:              ".npy",
	NPZ:              ".npz",
	Safetensors:      ".safetensors",
	MatrixMarket:     ".mtx",
	MatrixMarketGzip: ".mtx.gz",
	CSV:              ".csv",
	TSV:              ".tsv",
	TXT:              ".txt",
}

// FormatOf returns the format that name's extension, in any case, stands for.
func FormatOf(name string) (Format, error) {
	if format := byExtension(name); format != 0 {
		return format, nil
	}
	return 0, inFile(name, fmt.Errorf("the extension must be one of %s", strings.Join(extensions[NPY:], ", ")))
}

func byExtension(name string) Format {
	name = strings.ToLower(name)
	for format := NPY; format <= TXT; format++ {
		if strings.HasSuffix(name, extensions[format]) {
			return format
		}
	}
	return 0
}

// String returns the format's extension, such as ".mtx.gz".
func (f Format) String() string {
	if f < NPY || f > TXT {
		return fmt.Sprintf("Format(%d)", uint8(f))
	}
	return extensions[f]
}

// IsText reports whether f is delimited text, which states no element type.
func (f Format) IsText() bool { return CSV <= f && f <= TXT }

func (f Format) hasMembers() bool { return f == NPZ || f == Safetensors }
