package collection

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// space turns every metric into a search for the greatest product. Replicas hold a
// matrix whose row for a vector x is
//
//	Dot     x
//	Cosine  x / ‖x‖
//	L2      x − μ, in float32, beside a bias of −‖x − μ‖² / 2
//
// where μ is a centre near the data, so that nothing cancels far from the origin.
// A manifest has the matrix's digest, so these bits must never change.
type space struct {
	Schema
	centre []float32
}

// matrixType is float32 for L2, since 16 bits cannot hold the bias.
func (s space) matrixType() tensor.DType {
	if s.Metric == L2 {
		return tensor.Float32
	}
	return s.DType
}

// matrixRow fills a row of the matrix, and returns its bias. It overwrites x.
func (s space) matrixRow(row []byte, x []float32) (bias float32) {
	switch s.Metric {
	case Cosine:
		normalise(x)
	case L2:
		for i, c := range s.centre {
			x[i] -= c
		}
		bias = float32(-dot(x, x) / 2)
	default:
	}
	encode(row, x, s.matrixType())
	return bias
}

// normalise scales x to length 1, unless it is zero, and returns the length that it had.
func normalise(x []float32) float64 {
	length := math.Sqrt(dot(x, x))
	if length > 0 {
		scale := 1 / length
		for i, v := range x {
			x[i] = float32(float64(v) * scale)
		}
	}
	return length
}

// dot gives the same bits on every processor: the products are exact, so fusing them
// with the additions changes nothing.
func dot(a, b []float32) (sum float64) {
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

func squaredDistance(a, b []float32) (sum float64) {
	for i, v := range a {
		d := float64(v) - float64(b[i])
		sum += d * d
	}
	return sum
}

func decode(x []float32, data []byte, dtype tensor.DType) {
	switch dtype {
	case tensor.Float16:
		for i, v := range raw.As[tensor.F16](data) {
			x[i] = v.Float32()
		}
	case tensor.BFloat16:
		for i, v := range raw.As[tensor.BF16](data) {
			x[i] = v.Float32()
		}
	default:
		copy(raw.Bytes(x), data)
	}
}

func encode(data []byte, x []float32, dtype tensor.DType) {
	switch dtype {
	case tensor.Float16:
		for i, to := 0, raw.As[tensor.F16](data); i < len(x); i++ {
			to[i] = tensor.NewF16(float64(x[i]))
		}
	case tensor.BFloat16:
		for i, to := 0, raw.As[tensor.BF16](data); i < len(x); i++ {
			to[i] = tensor.NewBF16(float64(x[i]))
		}
	default:
		copy(data, raw.Bytes(x))
	}
}

// lengthFault says what is wrong with a vector or a query, or returns "".
func lengthFault(x []float32) string {
	switch squared := dot(x, x); {
	case math.IsNaN(squared) || math.IsInf(squared, 0):
		return "is not finite"
	case squared > maxLength*maxLength:
		return "is longer than 1e18"
	}
	return ""
}

// centreSample is how many vectors a centre is chosen from.
const centreSample = 255

// median returns that of each coordinate. Unlike a mean, it is not moved by a few wild vectors.
func median(vectors [][]float32) []float32 {
	centre, column := make([]float32, len(vectors[0])), make([]float32, len(vectors))
	for j := range centre {
		for i, x := range vectors {
			column[i] = x[j]
		}
		slices.Sort(column)
		centre[j] = column[len(column)/2]
	}
	return centre
}
