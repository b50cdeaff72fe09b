package server

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// recipe draws one random computation, and builds it as a chain for each of several
// callers. They share the steps and the resident operands, and differ in their rows.
type recipe struct {
	*rand.Rand
	dtype  tensor.DType // of the products
	chains []client.Chain
	terms  []*term // that later steps may read
	wanted []*term
}

// term is an input or a step's result.
type term struct {
	of   []client.Operand // for each caller
	step stepFunc         // nil for an input
	args []*term
	// bound is not 0 if the finite elements are whole numbers, and no greater than it.
	bound float64
}

type stepFunc func(h *client.Chain, x []client.Operand) client.Ref

func (t *term) dtype() tensor.DType { return t.of[0].DType() }

// varies reports whether an axis has different lengths for different callers.
func (t *term) varies(axis int) bool {
	return slices.ContainsFunc(t.of, func(x client.Operand) bool { return x.Shape()[axis] != t.of[0].Shape()[axis] })
}

func oneOf[T any](r *recipe, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *recipe) oneIn(n int) bool { return r.IntN(n) == 0 }

// draw returns whole numbers from low up to high, stored in either order.
func (r *recipe) draw(dtype tensor.DType, low, high int, shape ...int) *tensor.Dense {
	if dtype == tensor.Bool {
		low, high = 0, 2
	} else if dtype.IsUnsigned() {
		low = 0
	}
	values := make([]complex128, tensor.Shape(shape).Count())
	for i := range values {
		if values[i] = complex(float64(low+r.IntN(high-low)), 0); dtype.IsComplex() {
			values[i] += complex(0, float64(low+r.IntN(high-low)))
		} else if dtype.IsFloat() && r.oneIn(1000) {
			values[i] = complex(math.NaN(), 0)
		}
	}
	return must(tensor.Convert(must(tensor.New(values, shape...)), dtype))
}

const largestDrawn = 3

func (r *recipe) small(dtype tensor.DType, columnMajor bool, shape ...int) *tensor.Dense {
	d := r.draw(dtype, -largestDrawn, largestDrawn+1, shape...)
	if columnMajor {
		return d.T().Clone().T()
	}
	return d
}

func (r *recipe) input(operand func(caller int) client.Operand) *term {
	t := &term{bound: 2 * largestDrawn} // which allows for complex numbers
	for caller := range r.chains {
		t.of = append(t.of, operand(caller))
	}
	return t
}

// own is an input that each caller sends.
func (r *recipe) own(dtype tensor.DType, shape func(caller int) []int) *term {
	columnMajor := r.oneIn(4)
	return r.input(func(caller int) client.Operand { return r.small(dtype, columnMajor, shape(caller)...) })
}

// shared is a resident input, or a step that reads only one.
func (r *recipe) shared(t tensor.Tensor) *term {
	resident := client.Resident(t)
	in := r.input(func(int) client.Operand { return resident })
	if resident.IsSparse() || t.DType() == tensor.Bool || t.DType().IsInteger() || !r.oneIn(6) {
		return in
	}
	return r.apply(op.Negative, in)
}

// beside returns an operand that broadcasts to x: a constant, a resident or the caller's own.
func (r *recipe) beside(x *term, dtype tensor.DType) *term {
	rank := len(x.of[0].Shape())
	shared, skipped, narrowed := r.oneIn(2), r.IntN(rank+1)*r.IntN(2), r.Int()&r.Int()
	shape := func(caller int) []int {
		shape := x.of[caller].Shape()
		for axis := range shape {
			if narrowed>>axis&1 == 1 || shared && x.varies(axis) {
				shape[axis] = 1
			}
		}
		return shape[skipped:]
	}
	switch earlier := oneOf(r, r.terms...); {
	case earlier.dtype() == dtype && slices.EqualFunc(earlier.of, x.of, sameShape) && r.oneIn(2):
		return earlier
	case r.oneIn(4):
		constant := r.small(dtype, false)
		return r.input(func(int) client.Operand { return constant })
	case shared:
		return r.shared(r.small(dtype, r.oneIn(4), shape(0)...))
	}
	return r.own(dtype, shape)
}

func sameShape(a, b client.Operand) bool { return slices.Equal(a.Shape(), b.Shape()) }

// add appends a step to every caller's chain.
func (r *recipe) add(bound float64, step stepFunc, args ...*term) *term {
	t := &term{step: step, args: args, bound: bound}
	for caller := range r.chains {
		var operands []client.Operand
		for _, arg := range args {
			operands = append(operands, arg.of[caller])
		}
		t.of = append(t.of, step(&r.chains[caller], operands))
		if err := r.chains[caller].Err(); err != nil {
			panic(err)
		}
	}
	return t
}

func (r *recipe) apply(f op.Func, args ...*term) *term {
	bound := 0.0
	if slices.Contains([]op.Func{op.Add, op.Subtract, op.Negative, op.Maximum, op.Minimum}, f) && args[0].bound > 0 && args[len(args)-1].bound > 0 {
		bound = args[0].bound + args[len(args)-1].bound
	}
	if f == op.Divide || f == op.Pow {
		// A product leaves the sign of a zero open, which must not become that of an infinity.
		for i, arg := range args {
			args[i] = r.apply(op.Add, arg, r.input(func(int) client.Operand { return client.Scalar(0) }))
		}
	}
	return r.add(bound, func(h *client.Chain, x []client.Operand) client.Ref { return h.Map(f.String(), x...) }, args...)
}

func (r *recipe) cast(x *term, to tensor.DType) *term {
	return r.add(0, func(h *client.Chain, x []client.Operand) client.Ref { return h.Cast(x[0], to) }, x)
}

// whole returns x as small whole numbers of the products' type.
func (r *recipe) whole(x *term) *term {
	if x.dtype() == r.dtype && x.bound > 0 && x.bound < 1000 {
		return x
	}
	if x.dtype().IsComplex() {
		x = r.apply(op.Abs, x)
	}
	x = r.cast(r.cast(x, tensor.Int8), r.dtype)
	x.bound = 128
	return x
}

func newRecipe(seed uint64, callers int) *recipe {
	r := &recipe{Rand: rand.New(rand.NewPCG(seed, 0)), chains: make([]client.Chain, callers)}
	r.dtype = oneOf(r, tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16, tensor.Complex64)
	return r
}

// anyRows returns the shapes of the callers' first operand: vectors, rows, columns or batches.
func (r *recipe) anyRows() func(caller int) []int {
	k, form, least := 2+r.IntN(12), r.IntN(6), oneOf(r, 1, 2, 2)
	return func(caller int) []int {
		rows := least + caller*3%5
		return [][]int{{k}, {rows, k}, {rows, k}, {k, rows}, {rows, 3, k}, {2, rows, k}}[form]
	}
}

// grow adds a product, and random steps before and after it. It returns the last.
func (r *recipe) grow(x *term) *term {
	r.terms = append(r.terms, x)
	before, after := r.IntN(2)*r.IntN(3), r.IntN(6)
	for i := range before + 1 + after {
		switch rank := len(x.of[0].Shape()); {
		case i != before || rank == 0:
			x = r.anyStep(x)
		case rank <= 2 && !x.varies(rank-1) && r.dtype.IsFloat() && r.oneIn(1+3*after):
			x = r.search(x)
		default:
			x = r.product(x)
		}
		if r.terms = append(r.terms, x); i == before+after || r.oneIn(8) {
			r.wanted = append(r.wanted, x)
		}
	}
	return x
}
