package tensor

import (
	"fmt"
	"slices"
)

// sparse is what the five formats share. Every conversion passes through COO.
type sparse interface {
	Tensor
	Validate() error
	// entries lists a valid matrix's entries in stored order, without padding.
	entries() *COO
}

// A padded format may have paddingFactor slots for each row and each entry,
// and paddingFloor slots in any case.
const (
	paddingFactor = 8
	paddingFloor  = 1 << 20
)

// checkPadding reports width slots for each of rows rows that are too many
// for the entries they would hold.
func checkPadding(format string, rows, width, entries int) error {
	limit := max(paddingFloor, paddingFactor*(rows+entries))
	if width > 0 && rows > limit/width {
		return fmt.Errorf("too much padding: %s needs %d×%d slots for %d entries, and the limit is %d (%d for each row and entry, or %d if that is more); use CSR or HYB",
			format, rows, width, entries, limit, paddingFactor, paddingFloor)
	}
	return nil
}

// validate checks a tensor of any kind.
func validate(t Tensor) error {
	switch t := t.(type) {
	case nil:
		return errNil
	case *Dense:
		return t.validate()
	case *COO, *CSR, *DIA, *ELL, *HYB:
		return t.(sparse).Validate()
	}
	return fmt.Errorf("%T is not one of this package's tensors", t)
}

// checkMatrix checks what every format has: a size, and values of the shape
// that its indices call for.
func checkMatrix(format string, rows, cols int, values *Dense, want ...int) error {
	if rows < 0 || cols < 0 || rows > maxCount || cols > maxCount {
		return fmt.Errorf("%s is %d×%d, but each length must be from 0 to %d", format, rows, cols, maxCount)
	}
	if err := values.validate(); err != nil {
		return fmt.Errorf("%s Values: %w", format, err)
	}
	if !slices.Equal(values.shape, want) {
		return fmt.Errorf("%s Values is %v, but the indices need %v", format, values.shape, Shape(want))
	}
	return nil
}

// checkIndices reports the first index that is not in [low, length).
func checkIndices(field string, indices []int64, low int64, length int, unit string) error {
	for k, index := range indices {
		if index < low || index >= int64(length) {
			return fmt.Errorf("%s[%d] is %d, outside the %d %s", field, k, index, length, unit)
		}
	}
	return nil
}

// ToDense returns t as a dense tensor, with repeated entries summed in stored
// order. A [*Dense] is returned as it is.
func ToDense(t Tensor) (*Dense, error) {
	if d, ok := t.(*Dense); ok {
		return valid(d)
	}
	m, err := ToCOO(t)
	if err != nil {
		return nil, err
	}
	d, err := Zeros(m.DType(), m.Rows, m.Cols)
	if err != nil {
		return nil, err
	}
	accumulate(d, m.Values, func(k int) int { return int(m.RowIndices[k])*m.Cols + int(m.ColIndices[k]) })
	return d, nil
}

// valid returns t if it is valid.
func valid[T Tensor](t T) (T, error) {
	if err := validate(t); err != nil {
		var none T
		return none, err
	}
	return t, nil
}
