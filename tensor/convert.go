package tensor

import (
	"fmt"
	"slices"
)

// Convert returns t with elements of another type, in the same format: the
// result is a *Dense if t is one, a *CSR if t is one, and so on. It is t itself
// if the type is already right, and otherwise shares only t's indices.
//
// A floating-point result is rounded once, to nearest. A value that the type
// cannot hold is an error that names its position: a fraction, NaN or a value
// out of range for an integer, anything but 0 and 1 for a bool, an imaginary
// part for a real type, or a finite value that would become infinite.
//
// A sparse matrix's stored values are converted one by one, so its repeats
// will be summed in the new type.
func Convert[T Tensor](t T, dtype DType) (T, error) {
	var none T
	if err := validate(t); err != nil {
		return none, err
	}
	if t.DType() == dtype {
		return t, nil
	}
	var converted Tensor
	var err error
	switch t := Tensor(t).(type) {
	case *Dense:
		converted, err = convertDense(t, dtype, func(k int) (string, bool) { return elementName(t.shape, k), true })
	case *COO:
		converted, err = t.convert(dtype)
	case *CSR:
		converted, err = t.convert(dtype)
	case *DIA:
		converted, err = t.convert(dtype)
	case *ELL:
		converted, err = t.convert(dtype)
	case *HYB:
		converted, err = t.convert(dtype)
	}
	if err != nil {
		return none, err
	}
	return converted.(T), nil
}

func (m *COO) convert(dtype DType) (_ *COO, err error) {
	out := *m
	out.Values, err = convertDense(m.Values, dtype, func(k int) (string, bool) {
		return entryName(m.RowIndices[k], m.ColIndices[k]), true
	})
	return &out, err
}

func (m *CSR) convert(dtype DType) (_ *CSR, err error) {
	out := *m
	out.Values, err = convertDense(m.Values, dtype, func(k int) (string, bool) {
		next, _ := slices.BinarySearch(m.RowOffsets, int64(k+1))
		return entryName(int64(next-1), m.ColIndices[k]), true
	})
	return &out, err
}

func (m *DIA) convert(dtype DType) (_ *DIA, err error) {
	out := *m
	out.Values, err = convertDense(m.Values, dtype, func(slot int) (string, bool) {
		row, col := m.place(slot)
		return entryName(row, col), 0 <= col && col < int64(m.Cols)
	})
	return &out, err
}

func (m *ELL) convert(dtype DType) (_ *ELL, err error) {
	out := *m
	out.Values, err = convertDense(m.Values, dtype, func(slot int) (string, bool) {
		return entryName(int64(slot/m.Width), m.ColIndices[slot]), m.ColIndices[slot] != paddingColumn
	})
	return &out, err
}

func (m *HYB) convert(dtype DType) (*HYB, error) {
	ell, err := m.ELL.convert(dtype)
	if err != nil {
		return nil, err
	}
	coo, err := m.COO.convert(dtype)
	return &HYB{ELL: *ell, COO: *coo}, err
}

func entryName(row, col int64) string { return fmt.Sprintf("element [%d %d]", row, col) }

// elementName names the element at row-major position k by its indices.
func elementName(shape Shape, k int) string {
	if len(shape) == 0 {
		return "the scalar"
	}
	indices := shape.Strides()
	for axis, stride := range indices {
		indices[axis], k = k/stride, k%stride
	}
	return fmt.Sprint("element ", indices)
}

// convertDense converts d's elements. Of one that dtype cannot hold it asks
// describe for a name, and for whether it is an element rather than padding.
func convertDense(d *Dense, dtype DType, describe func(k int) (name string, isElement bool)) (*Dense, error) {
	out, err := Zeros(dtype, d.shape...)
	if err != nil {
		return nil, err
	}
	src, count := d.Bytes(), d.shape.Count()
	block := make([]number, min(count, convertBlock))
	for start := 0; start < count; start += convertBlock {
		numbers := block[:min(count-start, convertBlock)]
		widen(numbers, d.dtype, src[start*d.dtype.Size():])
		for done := 0; done < len(numbers); done++ {
			done += narrow(out.data[(start+done)*dtype.Size():], dtype, numbers[done:])
			if done == len(numbers) {
				break
			}
			if name, isElement := describe(start + done); isElement {
				return nil, fmt.Errorf("%s is %v, which %v cannot hold", name, numbers[done], dtype)
			}
		}
	}
	return out, nil
}

// convertBlock is the elements converted at a time; their numbers fit in L1.
const convertBlock = 512
