// Package gonumtensor converts between tensors and gonum's matrices and vectors
// without copying, so that a write to one is seen in the other. It is the only
// package of linalgd that imports gonum.
//
// Gonum has no empty matrix with a shape, and no type but float64:
// [tensor.Convert] changes the type first.
package gonumtensor

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// FromMatrix returns a view of a [*mat.Dense], of a [*mat.VecDense] as one column,
// or of the transpose of either. A slice of a larger matrix stays a view of it.
// Other kinds of matrix are an error: [mat.DenseCopyOf] makes them dense.
func FromMatrix(m mat.Matrix) (*tensor.Dense, error) {
	switch m := m.(type) {
	case *mat.Dense:
		if m != nil {
			g := m.RawMatrix()
			return tensor.Strided(g.Data, tensor.Shape{g.Rows, g.Cols}, g.Stride, 1)
		}
	case *mat.VecDense:
		if m != nil {
			v := m.RawVector()
			return tensor.Strided(v.Data, tensor.Shape{v.N, 1}, v.Inc, 1)
		}
	case mat.Untransposer:
		t, err := FromMatrix(m.Untranspose())
		return t.T(), err
	case nil:
	default:
		return nil, fmt.Errorf("gonumtensor: a %T is not stored as a dense matrix: pass mat.DenseCopyOf(m)", m)
	}
	return nil, errors.New("gonumtensor: the matrix is nil")
}

// FromVector returns a view of v with one axis. A row or a column of a matrix
// stays a view of it.
func FromVector(v *mat.VecDense) (*tensor.Dense, error) {
	if v == nil {
		return nil, errors.New("gonumtensor: the vector is nil")
	}
	r := v.RawVector()
	return tensor.Strided(r.Data, tensor.Shape{r.N}, r.Inc)
}

// Dense returns a view of a float64 matrix. Gonum needs each row's elements to be
// neighbours, and the rows to come in order. For a column-major d, take the
// transpose of Dense(d.T()); for any other layout, pass d.Clone().
func Dense(d *tensor.Dense) (*mat.Dense, error) {
	if err := check(d, "matrix", 2); err != nil {
		return nil, err
	}
	shape, strides := d.Shape(), d.Strides()
	g := blas64.General{Rows: shape[0], Cols: shape[1], Stride: strides[0]}
	if g.Rows == 1 {
		g.Stride = g.Cols
	}
	if g.Stride < g.Cols || g.Cols > 1 && strides[1] != 1 {
		return nil, layoutError(d)
	}
	g.Data = span(d, (g.Rows-1)*g.Stride+g.Cols)
	m := new(mat.Dense)
	m.SetRawMatrix(g)
	return m, nil
}

// VecDense returns a view of a float64 vector, or of a matrix with one row or
// one column. Gonum needs its stride to be positive.
func VecDense(d *tensor.Dense) (*mat.VecDense, error) {
	rank, axis := 1, 0
	if d != nil && len(d.Shape()) == 2 && min(d.Shape()[0], d.Shape()[1]) == 1 {
		if rank = 2; d.Shape()[0] == 1 {
			axis = 1
		}
	}
	if err := check(d, "vector", rank); err != nil {
		return nil, err
	}
	r := blas64.Vector{N: d.Shape()[axis], Inc: d.Strides()[axis]}
	if r.N == 1 {
		r.Inc = 1
	}
	if r.Inc < 1 {
		return nil, layoutError(d)
	}
	r.Data = span(d, (r.N-1)*r.Inc+1)
	v := new(mat.VecDense)
	v.SetRawVector(r)
	return v, nil
}

func check(d *tensor.Dense, kind string, rank int) error {
	switch {
	case d.DType() == 0:
		return errors.New("gonumtensor: the tensor is nil")
	case d.DType() != tensor.Float64 || len(d.Shape()) != rank || d.Shape().Count() == 0:
		return fmt.Errorf("gonumtensor: the tensor is %v, but must be a float64 %s that is not empty", d, kind)
	}
	return nil
}

func layoutError(d *tensor.Dense) error {
	return fmt.Errorf("gonumtensor: gonum cannot view %v with strides %v: pass its Clone()", d, d.Strides())
}

// span returns the n elements from d's first to its last, gaps included. A
// view of the first is packed, and its bytes have the rest as their capacity.
func span(d *tensor.Dense, n int) []float64 {
	for axis := range d.Shape() {
		d, _ = d.Slice(axis, 0, 1) // no axis is empty
	}
	return raw.As[float64](d.Bytes()[:8*n])
}
