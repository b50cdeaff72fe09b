package backendtest

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

var layouts = []op.Layout{op.RowMajor, op.ColumnMajor}

// pick returns one of the choices at random.
func pick[T any](s *suite, choices ...T) T { return choices[s.rand.IntN(len(choices))] }

// oneIn is true with a chance of 1/n.
func (s *suite) oneIn(n int) bool { return s.rand.IntN(n) == 0 }

// as returns a suite that draws data of another type. It must not run cases.
func (s *suite) as(dtype tensor.DType) *suite { return &suite{dtype: dtype, rand: s.rand} }

// drawn returns a row-major tensor whose every part comes from draw.
func (s *suite) drawn(shape tensor.Shape, draw func() float64) op.Value {
	v := zeros(s.dtype, shape...)
	for i := range shape.Count() {
		z := complex(draw(), 0)
		if s.dtype.IsComplex() {
			z = complex(real(z), draw())
		}
		set(v, i, z)
	}
	return v
}

func (s *suite) filled(x float64, shape ...int) op.Value {
	return s.drawn(shape, func() float64 { return x })
}

// uniform draws from [low, high).
func (s *suite) uniform(low, high float64, shape ...int) op.Value {
	return s.drawn(shape, func() float64 { return low + (high-low)*s.rand.Float64() })
}

// small draws whole numbers from −limit to limit, which tie often and multiply exactly.
func (s *suite) small(limit int, shape ...int) op.Value {
	return s.drawn(shape, func() float64 { return float64(s.rand.IntN(2*limit+1) - limit) })
}

// noise draws bits, so it reaches every exponent and every kind of NaN.
func (s *suite) noise(shape ...int) op.Value {
	v := zeros(s.dtype, shape...)
	var bits uint64
	for i := range v.Data {
		if i%8 == 0 {
			bits = s.rand.Uint64()
		}
		v.Data[i], bits = byte(bits), bits>>8
		if s.dtype == tensor.Bool {
			v.Data[i] &= 1
		}
	}
	return v
}

// ordinary draws values with few ties and nothing special about them.
func (s *suite) ordinary(shape ...int) op.Value {
	if isWhole(s.dtype) {
		return s.noise(shape...)
	}
	return s.uniform(-1, 1, shape...)
}

// vector holds the given real numbers.
func (s *suite) vector(xs ...float64) op.Value {
	v := zeros(s.dtype, len(xs))
	for i, x := range xs {
		set(v, i, complex(x, 0))
	}
	return v
}

// pairs holds every complex number whose parts come from the two lists.
func (s *suite) pairs(res, ims []float64) op.Value {
	v := zeros(s.dtype, len(res)*len(ims))
	for i := range v.Shape[0] {
		set(v, i, complex(res[i/len(ims)], ims[i%len(ims)]))
	}
	return v
}

// edges holds the values at which the type's arithmetic and order change.
func (s *suite) edges() op.Value {
	if s.dtype == tensor.Bool {
		return s.vector(0, 1)
	}
	if s.dtype.IsInteger() {
		top := uint64(1) << (8*s.dtype.Size() - 1)
		ns := []uint64{0, 1, 2, top - 2, top - 1, top, top + 1, ^uint64(1), ^uint64(0)}
		v := zeros(s.dtype, len(ns))
		for i, n := range ns {
			setWhole(v, i, n)
		}
		return v
	}
	f := formatOf(s.dtype)
	xs := []float64{nan, -nan}
	for _, x := range []float64{0, f.tiniest, f.tiniest / f.eps, f.eps / 2, 1, 1 + f.eps, f.largest, inf} {
		xs = append(xs, x, -x)
	}
	if s.dtype.IsComplex() {
		return s.pairs(xs, []float64{0, negativeZero, 1, -inf, nan})
	}
	return s.vector(xs...)
}

// sprinkle overwrites one element of v in every so many, on average, with one
// of the choices, and returns v.
func (s *suite) sprinkle(v op.Value, every int, choices op.Value) op.Value {
	size, count := v.DType.Size(), choices.Shape.Count()
	for at := size * s.rand.IntN(every); at < len(v.Data); at += size * (1 + s.rand.IntN(2*every-1)) {
		copy(v.Data[at:][:size], choices.Data[size*s.rand.IntN(count):])
	}
	return v
}

// among draws every element from the choices.
func (s *suite) among(choices op.Value, shape ...int) op.Value {
	return s.sprinkle(zeros(s.dtype, shape...), 1, choices)
}

// anyLayout stores a dense value in either order.
func (s *suite) anyLayout(v op.Value) op.Value { return inLayout(v, pick(s, layouts...)) }

// anyShape draws a shape of the given rank with sides from 1 to longest.
func (s *suite) anyShape(rank, longest int) tensor.Shape {
	shape := make(tensor.Shape, rank)
	for axis := range shape {
		shape[axis] = 1 + s.rand.IntN(longest)
	}
	return shape
}

// narrowed draws a shape that broadcasts to the given one.
func (s *suite) narrowed(shape tensor.Shape) tensor.Shape {
	var narrow tensor.Shape
	for _, n := range shape {
		switch {
		case len(narrow) == 0 && s.oneIn(4):
		case s.oneIn(3):
			narrow = append(narrow, 1)
		default:
			narrow = append(narrow, n)
		}
	}
	return narrow
}

// axes lists the axes whose bits are set in subset, in any order and counted from either end.
func (s *suite) axes(rank, subset int) (axes []int) {
	for _, axis := range s.rand.Perm(rank) {
		if subset>>axis&1 == 1 {
			axes = append(axes, axis-pick(s, 0, rank))
		}
	}
	return axes
}

// awkwardLengths lie on both sides of the widths of vectors, unrolled loops,
// warps and blocks.
var awkwardLengths = []int{1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, 255, 257, 1025}

// deepest has as many axes as a tensor may.
var deepest = slices.Repeat(tensor.Shape{2, 1, 1, 2}, tensor.MaxRank/4)
