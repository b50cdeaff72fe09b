package screen

import (
	"math"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

const (
	maxCode = 127
	// minScale keeps the product of two scales a normal float32.
	minScale = 0x1p-60
	// maxNorm keeps every float32 sum of products finite. A vector with a greater norm
	// is treated as one that is not finite: it is never ruled out.
	maxNorm = 0x1p50
	// maxHalfNorm is the limit of [quantizer] before rounding, which adds at most √32/2.
	maxHalfNorm = 178
)

// quantizer rounds vectors to int8 codes times a scale.
//
// A short kernel sums 32 products in 16 bits. Those additions may wrap, so only the
// total has to fit, and by Cauchy–Schwarz it does if the 32 codes of each side have a
// norm of at most 181. VPMADDUBSW saturates, so each pair of a query's codes must also
// have magnitudes that add up to at most 128.
type quantizer struct {
	values []float64 // the vector, padded with zeros to whole steps
	codes  []int8
	short  bool
}

func (c *Copy) newQuantizer() quantizer {
	return quantizer{make([]float64, c.steps*stepCodes), make([]int8, c.steps*stepCodes), c.kernel.short}
}

// quantize sets the codes, and returns their scale, the norm of the rounded vector,
// and the norm of what rounding lost.
func (z *quantizer) quantize(query bool) (scale float32, kept, lost float64) {
	scale = roundUp(z.leastScale(query))
	s, codes := float64(scale), z.codes[:len(z.values)]
	inverse := 1 / s
	for i, v := range z.values {
		code := math.RoundToEven(v * inverse)
		codes[i] = int8(code)
		kept += code * code
		lost += (v - s*code) * (v - s*code)
	}
	return scale, s * math.Sqrt(kept), math.Sqrt(lost)
}

func (z *quantizer) leastScale(query bool) float64 {
	// Magnitudes are compared by their bits, which is faster than max of floats.
	var element, pair, half uint64
	for from := 0; from < len(z.values); from += groupSteps * stepCodes {
		var squares [2]float64
		group := z.values[from:min(from+groupSteps*stepCodes, len(z.values))]
		for i := 0; i+1 < len(group); i += 2 {
			a, b := math.Abs(group[i]), math.Abs(group[i+1])
			element, pair = max(element, math.Float64bits(a), math.Float64bits(b)), max(pair, math.Float64bits(a+b))
			squares[i/2&1] += a*a + b*b
		}
		half = max(half, math.Float64bits(squares[0]), math.Float64bits(squares[1]))
	}
	if z.short && query {
		element = pair
	}
	scale := max(minScale, math.Float64frombits(element)/maxCode)
	if z.short {
		scale = max(scale, math.Sqrt(math.Float64frombits(half))/maxHalfNorm)
	}
	return scale
}

// load fills dst with elements of x that lie stride apart.
func load(dst []float64, x op.Operand, start, stride int) {
	switch x.DType {
	case tensor.Float16:
		loadHalves(dst, raw.As[tensor.F16](x.Data)[start:], stride)
	case tensor.BFloat16:
		loadHalves(dst, raw.As[tensor.BF16](x.Data)[start:], stride)
	case tensor.Float32:
		loadFloats(dst, raw.As[float32](x.Data)[start:], stride)
	default:
		loadFloats(dst, raw.As[float64](x.Data)[start:], stride)
	}
}

func loadFloats[T float32 | float64](dst []float64, src []T, stride int) {
	for i := range dst {
		dst[i] = float64(src[i*stride])
	}
}

func loadHalves[T interface{ Float32() float32 }](dst []float64, src []T, stride int) {
	for i := range dst {
		dst[i] = float64(src[i*stride].Float32())
	}
}

func dot(a, b []float64) float64 {
	var even, odd float64
	for ; len(a) > 1 && len(b) > 1; a, b = a[2:], b[2:] {
		even, odd = even+a[0]*b[0], odd+a[1]*b[1]
	}
	if len(a) > 0 && len(b) > 0 {
		even += a[0] * b[0]
	}
	return even + odd
}

func norm(v []float64) float64 { return math.Sqrt(dot(v, v)) }
