// Package tensor holds the values that linalgd computes on: element types,
// shapes, dense strided views of Go slices, and five sparse matrix formats.
//
// Constructors wrap the caller's slices and do not copy them. Whatever returns an
// error reports a mistake that way, a nil tensor included, and does not panic.
package tensor

// Tensor is anything with an element type and a shape: a [*Dense] or one of
// the sparse formats.
type Tensor interface {
	DType() DType
	Shape() Shape
}
