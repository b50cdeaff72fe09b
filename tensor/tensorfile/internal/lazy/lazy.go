// Package lazy is what package tensorfile and its Parquet reader share, so that
// the first need not import the second.
package lazy

import (
	"io"

	"github.com/linalgd/linalgd/tensor"
)

// A Tensor is a dense tensor, with at least one axis, that is still in its file.
type Tensor struct {
	Type tensor.DType
	Size tensor.Shape // valid
	// Read returns the elements of the next n rows, which must not be more than
	// are left. With the last row it checks that the file ends as it should.
	Read func(n int) ([]byte, error)
}

// DType returns the type of the elements.
func (t *Tensor) DType() tensor.DType { return t.Type }

// Shape returns the shape of the whole.
func (t *Tensor) Shape() tensor.Shape { return t.Size }

// Next returns the next n rows.
func (t *Tensor) Next(n int) (*tensor.Dense, error) {
	data, err := t.Read(n)
	if err != nil {
		return nil, err
	}
	return tensor.FromBytes(t.Type, data, append(tensor.Shape{n}, t.Size[1:]...)...)
}

// OpenParquet opens the named columns of a file. It is nil unless the program
// imports package parquet.
var OpenParquet func(r io.ReaderAt, size int64, columns string) (*Tensor, error)
