package op

import "slices"

// Batch takes the operands of a program's product: A, B, and any that broadcast to
// the result. It returns the views of their first matrices, and the loops, outermost
// first, that step to the others. The results' matrices follow one another in that
// order. There are no loops for a single product, nor for a batch that shares B and
// whose As can be read as one taller matrix.
func Batch(views []View) (loops []Loop, matrices []View) {
	if !slices.ContainsFunc(views, func(v View) bool { return len(v.Shape) > 2 }) {
		return nil, views
	}
	matrices = slices.Clone(views)
	batches, shapes := make([]View, len(views)), make([]Spec, len(views))
	for i, v := range views {
		if n := len(v.Shape) - 2; n > 0 {
			strides := v.Strides()
			batches[i] = View{Spec{Shape: v.Shape[:n], Layout: Strided}, 0, strides[:n]}
			matrices[i], shapes[i] = NewView(v.DType, v.Shape[n:], strides[n:], v.Offset), batches[i].Spec
		}
	}
	loops = Loops(CommonShape(shapes), batches...)
	last := len(loops) - 1
	if loops[last].Size == 1 {
		return nil, matrices
	}
	if taller := foldRows(matrices, loops[last]); taller != nil {
		return loops[:last], taller
	}
	return loops, matrices
}

// foldRows returns the matrices of the one product that does a loop's work, or nil.
func foldRows(matrices []View, loop Loop) []View {
	if loop.Strides[1] != 0 || matrices[0].IsSparse() {
		return nil
	}
	m, taller := matrices[0].Shape[0], slices.Clone(matrices)
	for i, v := range matrices {
		if i == 1 || i > 1 && v.Shape[0] == 1 && loop.Strides[i] == 0 {
			continue
		}
		strides := v.Strides()
		if m == 1 {
			strides[0] = loop.Strides[i]
		}
		taller[i] = NewView(v.DType, []int{loop.Size * m, v.Shape[1]}, strides, v.Offset)
		if v.Shape[0] != m || m*strides[0] != loop.Strides[i] || v.IsMatrix() && !taller[i].IsMatrix() {
			return nil
		}
	}
	return taller
}
