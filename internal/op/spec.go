package op

import (
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// Layout is how a tensor's bytes are arranged.
type Layout uint8

// The layouts. The first two are packed, with no gaps.
const (
	RowMajor Layout = iota
	ColumnMajor
	// CSR is rows+1 int64 row offsets, then Entries int64 columns, then Entries
	// elements. Only the first offsets[rows] columns and elements are in use.
	CSR
	// Only a [View] has these: any other dense order, and the transpose of a CSR matrix.
	Strided
	CSC
)

// Spec describes a tensor without its data.
type Spec struct {
	DType   tensor.DType
	Shape   tensor.Shape
	Layout  Layout
	Entries int // the entries a CSR matrix has room for
}

// Validate checks a description that came from outside. No size derived from
// a valid Spec overflows.
func (s Spec) Validate() error {
	switch {
	case s.DType.Size() == 0:
		return errors.New("the element type is missing or unknown")
	case s.Layout > CSR:
		return errors.New("the layout is unknown")
	case s.Layout != CSR && s.Entries != 0:
		return errors.New("a dense tensor has no count of entries")
	case s.Layout != CSR:
		return s.Shape.Validate()
	case len(s.Shape) != 2:
		return fmt.Errorf("a sparse tensor has 2 axes, not %d", len(s.Shape))
	}
	// The product of a sparse matrix's sides may be of any size.
	for _, n := range [...]int{s.Shape[0], s.Shape[1], s.Entries} {
		if (tensor.Shape{n}).Validate() != nil {
			return fmt.Errorf("sparse %v with %d entries: each count must be from 0 to 2^48", s.Shape, s.Entries)
		}
	}
	return nil
}

// Bytes returns the size of the tensor's data.
func (s Spec) Bytes() int {
	if s.IsSparse() {
		return s.ElementsOffset() + s.Entries*s.DType.Size()
	}
	return s.Shape.Count() * s.DType.Size()
}

// ColumnsOffset returns the byte at which a CSR matrix's columns start, which are
// the rows of its transpose.
func (s Spec) ColumnsOffset() int {
	if s.Layout == CSC {
		return 8 * (s.Shape[1] + 1)
	}
	return 8 * (s.Shape[0] + 1)
}

// ElementsOffset returns the byte at which a CSR matrix's elements start.
func (s Spec) ElementsOffset() int { return s.ColumnsOffset() + 8*s.Entries }

// IsSparse reports whether only some entries are stored.
func (s Spec) IsSparse() bool { return s.Layout == CSR || s.Layout == CSC }

// T describes the same bytes with the axes reversed.
func (s Spec) T() Spec {
	if len(s.Shape) > 1 {
		s.Shape, s.Layout = reversed(s.Shape), transposes[s.Layout]
	}
	return s
}

var transposes = [...]Layout{RowMajor: ColumnMajor, ColumnMajor: RowMajor, Strided: Strided, CSR: CSC, CSC: CSR}

// Equal reports whether two descriptions are the same.
func (s Spec) Equal(o Spec) bool {
	return s.DType == o.DType && s.Layout == o.Layout && s.Entries == o.Entries && slices.Equal(s.Shape, o.Shape)
}

func (s Spec) String() string {
	if s.IsSparse() {
		return fmt.Sprintf("sparse %v %v", s.DType, s.Shape)
	}
	return fmt.Sprintf("%v %v", s.DType, s.Shape)
}
