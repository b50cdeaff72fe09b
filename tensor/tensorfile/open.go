package tensorfile

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile/internal/lazy"
)

// Rows reads a dense tensor some rows at a time. It is not safe for concurrent use.
type Rows struct {
	name    string
	file    *os.File
	reading *reading
	tensor  *lazy.Tensor
	left    int
	err     error
}

// Open is [Read] for a file that may be larger than memory. It holds only the
// rows asked for of .npy in C order, .safetensors, .parquet, .fvecs, .ivecs,
// .bvecs and .vec. Any other file is read whole, and made dense if it is sparse.
// A scalar is one row. The caller must close the result.
func Open(name string, options ...Option) (_ *Rows, err error) {
	path, member := splitMember(name)
	r := &Rows{name: name}
	if r.file, err = os.Open(path); err != nil {
		return nil, inFile(path, err)
	}
	var t tensor.Tensor
	if r.reading, t, err = start(r.file, byExtension(path), member, options); err == nil {
		r.tensor, err = r.reading.asLazy(t)
	}
	if err != nil {
		_ = r.file.Close()
		return nil, inFile(name, err)
	}
	r.left = r.tensor.Size[0]
	return r, nil
}

// DType returns the type of the elements.
func (r *Rows) DType() tensor.DType { return r.tensor.Type }

// Shape returns the shape of the whole tensor, whose first axis counts the rows.
func (r *Rows) Shape() tensor.Shape { return slices.Clone(r.tensor.Size) }

// Next returns the next n rows, or as many as are left, and [io.EOF] once there
// are none. The result is the caller's to keep. After an error, every call returns it.
func (r *Rows) Next(n int) (d *tensor.Dense, _ error) {
	switch {
	case r.err != nil:
		return nil, r.err
	case n < 1:
		return nil, inFile(r.name, fmt.Errorf("cannot read %d rows at a time", n))
	case r.left == 0:
		return nil, io.EOF
	}
	n = min(n, r.left)
	d, err := r.tensor.Next(n)
	if r.left, r.err = r.left-n, inFile(r.name, err); r.left == 0 && err == nil {
		r.reading.meter.finish()
	}
	return d, r.err
}

// Close closes the file.
func (r *Rows) Close() error { return r.file.Close() }

// asLazy deals out the rows of a tensor that has been read whole.
func (rd *reading) asLazy(t tensor.Tensor) (*lazy.Tensor, error) {
	switch t := t.(type) {
	case *lazy.Tensor:
		return t, nil
	case sparseMatrix:
		if err := rd.allowDense(t); err != nil {
			return nil, err
		}
	}
	d, err := tensor.ToDense(t)
	if err == nil && len(d.Shape()) == 0 {
		d, err = d.Reshape(1)
	}
	if err != nil {
		return nil, err
	}
	done := 0
	return &lazy.Tensor{Type: d.DType(), Size: d.Shape(), Read: func(n int) ([]byte, error) {
		rows, err := d.Slice(0, done, done+n)
		if done += n; err != nil {
			return nil, err
		}
		return rows.Bytes(), nil
	}}, nil
}

// packed returns the tensor whose elements come next in src, in row-major
// order. Unless it is a scalar it is lazy. The function finish sees each batch of
// elements, and whether it is the last.
func packed(src *source, dtype tensor.DType, shape tensor.Shape, finish func(data []byte, last bool) error) (tensor.Tensor, error) {
	what, left := fmt.Sprintf("%v %v", dtype, shape), shape.Count()*dtype.Size()
	if src.left != unknown && int64(left) > src.left {
		return nil, cutShort(what, int64(left), src.left)
	}
	read := func(size int) ([]byte, error) {
		data, err := src.take(what, size)
		if left -= size; err != nil {
			return nil, err
		}
		if dtype == tensor.Bool {
			mapInPlace(data, func(b byte) byte { return min(b, 1) }) // Go's bools must be 0 or 1
		}
		return data, finish(data, left == 0)
	}
	if len(shape) > 0 {
		rowSize := shape[1:].Count() * dtype.Size()
		return &lazy.Tensor{Type: dtype, Size: shape, Read: func(n int) ([]byte, error) { return read(n * rowSize) }}, nil
	}
	data, err := read(left)
	if err != nil {
		return nil, err
	}
	return tensor.FromBytes(dtype, data)
}

// whole reads all of a lazy tensor, and passes anything else on.
func whole(t tensor.Tensor, err error) (tensor.Tensor, error) {
	if rows, ok := t.(*lazy.Tensor); ok && err == nil {
		return rows.Next(rows.Size[0])
	}
	return t, err
}
