package server

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// product multiplies x by a shared operand, exactly. It keeps x's rows apart if it can.
func (r *recipe) product(x *term) *term {
	x = r.whole(x)
	shape, n := x.of[0].Shape(), 1+r.IntN(20)
	inner := len(shape) - 1
	left := x.varies(inner) || inner == 0 && r.oneIn(2)
	if left {
		inner = max(inner-1, 0)
	}
	if x.varies(inner) {
		return r.elementwise(x)
	}
	sides, transposed := []int{shape[inner], n}, r.oneIn(2)
	if left != transposed {
		slices.Reverse(sides)
	}
	var matrix tensor.Tensor = r.small(r.dtype, r.oneIn(4), sides...)
	switch r.IntN(12) {
	case 0:
		matrix = must(tensor.ToCSR(matrix))
	case 1:
		matrix = r.small(r.dtype, false, shape[inner])
	case 2:
		if len(shape) <= 2 {
			matrix = r.small(r.dtype, false, append([]int{2}, sides...)...)
		}
	}
	alpha := oneOf(r, 1, 1, -2.0)
	multiply := func(h *client.Chain, x []client.Operand) client.Ref {
		a, b, options := x[0], x[1], []client.CallOption{client.Alpha(alpha)}
		if transposed {
			b = client.Transposed(b)
		}
		if left {
			a, b = b, a
		}
		if len(x) > 2 {
			options = append(options, client.Plus(x[2]), client.Beta(3))
		}
		return h.AddMM(a, b, options...)
	}
	// A first product, which nothing reads, gives the shape that C must broadcast to.
	w, bound := r.shared(matrix), 2*x.bound*4*largestDrawn*float64(shape[inner])
	result := r.add(bound, multiply, x, w)
	if r.oneIn(2) {
		c := r.whole(r.beside(result, r.dtype))
		result = r.add(bound+3*c.bound, multiply, x, w, c)
	}
	return result
}

func (r *recipe) elementwise(x *term) *term {
	for {
		f := op.Func(1 + r.IntN(len(op.Functions)-1))
		if r.oneIn(4) {
			f = oneOf(r, op.Add, op.Maximum, op.Cast, op.Select)
		}
		switch row := op.Functions[f]; {
		case !row.Types.Has(x.dtype()) || f == op.Cast && x.dtype().IsComplex():
		case f == op.Cast:
			return r.cast(x, oneOf(r, r.dtype, r.dtype, tensor.Bool+tensor.DType(r.IntN(int(tensor.Complex128)))))
		case f == op.Select && x.dtype() == tensor.Bool:
			return r.apply(f, x, r.beside(x, r.dtype), r.beside(x, r.dtype))
		case f == op.Select:
			return r.apply(f, r.beside(x, tensor.Bool), x, r.beside(x, x.dtype()))
		case len(row.Operands) == 2:
			return r.apply(f, slices.Insert([]*term{x}, r.IntN(2), r.beside(x, x.dtype()))...)
		default:
			return r.apply(f, x)
		}
	}
}

// indices returns the caller's own positions below a limit.
func (r *recipe) indices(limit func(caller int) int, shape func(caller int) []int) *term {
	dtype := oneOf(r, tensor.Int32, tensor.Int64)
	return r.input(func(caller int) client.Operand { return r.draw(dtype, 0, limit(caller), shape(caller)...) })
}

func (r *recipe) take(x, indices *term, axis int, options ...client.CallOption) *term {
	return r.add(x.bound, func(h *client.Chain, x []client.Operand) client.Ref { return h.Take(x[0], x[1], axis, options...) }, x, indices)
}

func (r *recipe) indexReduce(x *term, axis int) *term {
	kind, args := oneOf(r, client.Max, client.Min, client.AbsMax, client.AbsMin), []*term{x}
	option := oneOf(r, client.CallOption{}, client.KeepDims(), client.SkipNaN(), client.Int32Indices())
	top, unequal := r.oneIn(2), r.IntN(2)
	if r.oneIn(3) {
		args = append(args, r.beside(x, tensor.Bool))
	}
	indices := r.add(0, func(h *client.Chain, x []client.Operand) client.Ref {
		options := []client.CallOption{client.Axes(axis), option}
		if shape := x[0].Shape(); top { // K may differ with the caller's rows
			options[1] = client.Top(min(2+shape[0]%3*unequal, shape[axis]))
		}
		if len(x) > 1 {
			options = append(options, client.Among(x[1]))
		}
		return h.IndexReduce(x[0], kind, options...)
	}, args...)
	switch r.IntN(3) {
	case 0:
		return indices
	case 1:
		return r.take(r.shared(r.small(r.dtype, false, 9)), indices, 0, client.Fill(client.Scalar(2)))
	}
	values := &term{args: args, bound: x.bound, step: func(h *client.Chain, x []client.Operand) client.Ref { return indices.step(h, x).Values() }}
	for _, ref := range indices.of {
		values.of = append(values.of, ref.(client.Ref).Values())
	}
	if r.oneIn(2) {
		r.wanted = append(r.wanted, indices)
	}
	return values
}

// search finds the best rows for x among one or more resident segments.
func (r *recipe) search(x *term) *term {
	x = r.whole(x)
	shape := x.of[0].Shape()
	var segments []*term
	for range 1 + r.IntN(3) {
		segments = append(segments, r.shared(r.small(r.dtype, r.oneIn(4), 3+r.IntN(40), shape[len(shape)-1])))
	}
	base := r.add(0, func(h *client.Chain, x []client.Operand) client.Ref { return h.Concat(0, x...) }, segments...)
	multiply := func(h *client.Chain, x []client.Operand) client.Ref { return h.AddMM(x[0], client.Transposed(x[1])) }
	return r.indexReduce(r.add(0, multiply, x, base), len(shape)-1)
}

// view permutes, slices or reshapes x, and leaves it some elements.
func (r *recipe) view(x *term, axis int) *term {
	order, step, start := r.Perm(len(x.of[0].Shape())), oneOf(r, 1, 2, -1, -2), r.IntN(2)
	choice := r.IntN(4)
	return r.add(x.bound, func(h *client.Chain, x []client.Operand) client.Ref {
		switch shape := x[0].Shape(); {
		case choice == 0:
			return h.Permute(x[0], order...)
		case choice == 1 && step > 0:
			return h.Slice(x[0], axis, min(start, shape[axis]-1), math.MaxInt, step)
		case choice == 1:
			return h.Slice(x[0], axis, -1, math.MinInt, step)
		case choice == 2:
			return h.Reshape(x[0], append(shape[:axis], -1)...)
		default:
			return h.Reshape(x[0], slices.Insert(shape, axis+start, 1)...)
		}
	}, x)
}

// anyStep adds steps that read x. Most leave the callers' rows independent.
func (r *recipe) anyStep(x *term) *term {
	shape, dtype := x.of[0].Shape(), x.dtype()
	if len(shape) == 0 || len(shape) > 4 || shape.Count() > 300 {
		return r.elementwise(x)
	}
	axis := r.IntN(len(shape))
	if x.varies(axis) && !r.oneIn(8) {
		axis = (axis + 1) % len(shape)
	}
	length := func(caller int) int { return x.of[caller].Shape()[axis] }
	resized := func(n int) func(int) []int {
		return func(caller int) []int { return slices.Replace(x.of[caller].Shape(), axis, axis+1, n) }
	}
	switch choice := r.IntN(16); {
	case choice < 2:
		return r.product(x)
	case choice < 5:
		return r.view(x, axis)
	case choice == 5 && !dtype.IsComplex():
		return r.indexReduce(x, axis)
	case choice == 6:
		kinds := []client.Kind{client.Sum, client.Mean, client.Max, client.Min}
		if dtype.IsComplex() {
			kinds = kinds[:2]
		}
		kind, keep := oneOf(r, kinds...), oneOf(r, client.CallOption{}, client.KeepDims())
		return r.add(0, func(h *client.Chain, x []client.Operand) client.Ref {
			return h.Reduce(x[0], kind, client.Axes(axis), keep)
		}, x)
	case choice == 7 && dtype.IsFloat():
		return r.add(0, func(h *client.Chain, x []client.Operand) client.Ref { return h.Softmax(x[0], axis) }, x)
	case choice == 8:
		other := oneOf(r, x, r.own(dtype, resized(r.IntN(4))))
		return r.add(0, func(h *client.Chain, x []client.Operand) client.Ref { return h.Concat(axis, x...) }, other, x)
	case choice == 9:
		count := oneOf(r, []int{}, []int{3}, []int{2, 2})
		if x.varies(axis) || r.oneIn(4) {
			return r.take(x, r.indices(length, func(int) []int { return count }), axis)
		}
		return r.take(x, r.shared(r.draw(tensor.Int64, 0, shape[axis], count...)), axis)
	case choice == 10 && dtype != tensor.Bool && r.oneIn(2):
		indices := r.indices(func(int) int { return 3 }, func(caller int) []int { return []int{length(caller)} })
		return r.add(0, func(h *client.Chain, x []client.Operand) client.Ref { return h.IndexAdd(x[0], x[1], x[2], axis) }, r.own(dtype, resized(3)), indices, x)
	}
	return r.elementwise(x)
}
