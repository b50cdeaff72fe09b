package ctl

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// ladder is the order in which NumPy looks for a common type.
var ladder = []tensor.DType{
	tensor.Bool, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int32, tensor.Uint32, tensor.Int64, tensor.Uint64,
	tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128,
}

// commonType returns NumPy's result_type: the first that all types widen to.
func commonType(types ...tensor.DType) tensor.DType {
	return ladder[slices.IndexFunc(ladder, func(to tensor.DType) bool {
		return !slices.ContainsFunc(types, func(from tensor.DType) bool { return !widens(from, to) })
	})]
}

// widens reports whether NumPy calls the cast safe.
func widens(from, to tensor.DType) bool {
	size := to.Size()
	if to.IsComplex() {
		size /= 2
	}
	switch {
	case from == to || from == tensor.Bool || to == tensor.Complex128:
		return true
	case from.IsComplex():
		return false
	case from.IsFloat():
		return to.IsFloat() && size > from.Size() || to.IsComplex() && size >= from.Size()
	case to.IsUnsigned() && !from.IsUnsigned():
		return false
	}
	return size > from.Size() || to == tensor.Float64
}

// promote turns integers and bools into int64, or else float64, for a step that
// does not accept them.
func promote(t tensor.DType, accepted op.Types) tensor.DType {
	for _, to := range []tensor.DType{t, tensor.Int64, tensor.Float64} {
		if accepted.Has(to) && !op.Inexact.Has(t) {
			return to
		}
	}
	return t
}

// typeOfFiles returns the type in which a step's files meet. Text states no
// type, so it takes a floating type that the others share, unless it is complex
// and they are not.
func typeOfFiles(files []*file) tensor.DType {
	var stated, all []tensor.DType
	for _, f := range files {
		if all = append(all, f.tensor.DType()); !f.format.IsText() {
			stated = append(stated, f.tensor.DType())
		}
	}
	others, common := commonType(stated...), commonType(all...)
	if op.Inexact.Has(others) && others.IsComplex() == common.IsComplex() {
		return others
	}
	return common
}
