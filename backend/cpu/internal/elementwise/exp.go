package elementwise

import (
	"math"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// roundAlpha returns Exp's scale in the precision of the computation.
func roundAlpha(alpha complex128, dtype tensor.DType) complex128 {
	if math.IsNaN(real(alpha)) {
		alpha = complex(math.NaN(), imag(alpha)) // rounding to bfloat16 must not carry out of a payload
	}
	if dtype != tensor.Float64 && dtype != tensor.Complex128 {
		return complex128(complex64(alpha))
	}
	return alpha
}

// zeros is Exp with an alpha of 0.
var zeros = kernel{run: func(o *operands) { clear(o.dst) }, step: 1}

// ordinary is the complex numbers that a vector kernel computes: those whose
// result cannot overflow and whose angle three multiply-adds reduce. The
// generator has the same bounds.
type ordinary struct {
	maxReal, maxAngle float64
}

// repaired follows a vector kernel of complex Exp with the portable one, for the
// elements that are not [ordinary].
func repaired(vector func(*operands), dtype tensor.DType) func(*operands) {
	repair, bounds := complexExps[float32], &ordinary{88, 1 << 20}
	if dtype == tensor.Complex128 {
		repair, bounds = complexExps[float64], &ordinary{709, 1 << 44}
	}
	run := func(o *operands) {
		o.unusual = 0
		if vector(o); o.unusual != 0 {
			repair(o, bounds)
		}
	}
	// The repair needs the operand, so in place it works from a copy.
	inPlace := staged(kernel{run: copyBytes}, kernel{run: run}, 1, dtype, dtype, dtype).run
	return func(o *operands) {
		if raw.Overlap(o.dst, o.src[0]) {
			inPlace(o)
		} else {
			run(o)
		}
	}
}

// complexExps computes every element, or those outside skip if that is not nil.
func complexExps[T float](o *operands, skip *ordinary) {
	z, x := raw.As[[2]T](o.dst), raw.As[[2]T](o.src[0])
	a, b := o.alphaRe, o.alphaIm
	for i := range z {
		re, im := float64(x[i][0]), float64(x[i][1])
		if skip != nil && re <= skip.maxReal && math.Abs(im) <= skip.maxAngle {
			continue
		}
		re, im = complexExp(re, im)
		re, im = float64(T(re)), float64(T(im))
		if b == 0 {
			z[i] = [2]T{T(a * re), T(a * im)}
		} else {
			z[i] = [2]T{T(a*re - b*im), T(a*im + b*re)}
		}
	}
}
