package tensorfile

import (
	"fmt"
	"strings"
)

// Format is a kind of file. The zero value is not a format.
type Format uint8

// The formats. CSV, TSV and TXT differ only in the separator that is written:
// a comma, a tab or a space. Those after them are only read.
const (
	NPY Format = iota + 1
	NPZ
	Safetensors
	MatrixMarket
	MatrixMarketGzip
	CSV
	TSV
	TXT
	Parquet
	FVecs
	IVecs
	BVecs
	WordVectors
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
	Parquet:          ".parquet",
	FVecs:            ".fvecs",
	IVecs:            ".ivecs",
	BVecs:            ".bvecs",
	WordVectors:      ".vec",
}

// FormatOf returns the format that name's extension, in any case, stands for,
// among those that can be written.
func FormatOf(name string) (Format, error) {
	if format := byExtension(name); format != 0 && format <= TXT {
		return format, nil
	}
	return 0, inFile(name, fmt.Errorf("the extension must be one of %s", strings.Join(extensions[NPY:TXT+1], ", ")))
}

func byExtension(name string) Format {
	name = strings.ToLower(name)
	if strings.HasSuffix(name, ".vec.gz") {
		return WordVectors
	}
	for format := NPY; format <= WordVectors; format++ {
		if strings.HasSuffix(name, extensions[format]) {
			return format
		}
	}
	return 0
}

// String returns the format's extension, such as ".mtx.gz".
func (f Format) String() string {
	if f < NPY || f > WordVectors {
		return fmt.Sprintf("Format(%d)", uint8(f))
	}
	return extensions[f]
}

// IsText reports whether f is delimited text, which states no element type.
func (f Format) IsText() bool { return CSV <= f && f <= TXT }

func (f Format) hasMembers() bool { return f == NPZ || f == Safetensors || f == Parquet }
