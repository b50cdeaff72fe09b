package backendtest

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

var (
	inf          = math.Inf(1)
	nan          = math.NaN()
	negativeZero = math.Copysign(0, -1)
)

// format is the range and precision of a floating type, or of a complex type's parts.
type format struct{ eps, tiniest, largest float64 }

func formatOf(dtype tensor.DType) format {
	switch dtype {
	case tensor.Float16:
		return format{0x1p-10, 0x1p-24, 65504}
	case tensor.BFloat16:
		return format{0x1p-7, 0x1p-133, 0x1.fep127}
	case tensor.Float32, tensor.Complex64:
		return format{0x1p-23, math.SmallestNonzeroFloat32, math.MaxFloat32}
	default:
		return format{0x1p-52, math.SmallestNonzeroFloat64, math.MaxFloat64}
	}
}

// round returns the value of a floating type, or of a complex type's part,
// that is nearest to x.
func round(dtype tensor.DType, x float64) float64 {
	switch dtype {
	case tensor.Float16:
		return float64(tensor.NewF16(x).Float32())
	case tensor.BFloat16:
		return float64(tensor.NewBF16(x).Float32())
	case tensor.Float32, tensor.Complex64:
		return float64(float32(x))
	default:
		return x
	}
}

// computeType is the real type in which a floating or complex type's arithmetic is done.
func computeType(dtype tensor.DType) tensor.DType {
	if dtype == tensor.Float64 || dtype == tensor.Complex128 {
		return tensor.Float64
	}
	return tensor.Float32
}

// isWhole reports whether a type is bool or an integer.
func isWhole(dtype tensor.DType) bool { return dtype == tensor.Bool || dtype.IsInteger() }

func isSigned(dtype tensor.DType) bool { return dtype.IsInteger() && !dtype.IsUnsigned() }

func isFinite(x float64) bool { return math.Abs(x) < inf }

func zeros(dtype tensor.DType, shape ...int) op.Value {
	spec := op.Spec{DType: dtype, Shape: shape}
	return op.Value{Spec: spec, Data: raw.Make(spec.Bytes())}
}

// elementBytes returns the i-th stored element of a dense value.
func elementBytes(v op.Value, i int) []byte {
	size := v.DType.Size()
	return v.Data[i*size:][:size]
}

// wholeAt returns an integer or a bool, extended to 64 bits by its sign if it has one.
func wholeAt(v op.Value, i int) uint64 {
	var n uint64
	size := v.DType.Size()
	switch element := v.Data[i*size:]; size {
	case 1:
		n = uint64(element[0])
	case 2:
		n = uint64(binary.LittleEndian.Uint16(element))
	case 4:
		n = uint64(binary.LittleEndian.Uint32(element))
	default:
		n = binary.LittleEndian.Uint64(element)
	}
	if spare := 64 - 8*size; isSigned(v.DType) {
		return uint64(int64(n<<spare) >> spare)
	}
	return n
}

// setWhole stores as many of n's low bits as the type has.
func setWhole(v op.Value, i int, n uint64) {
	element := elementBytes(v, i)
	for at := range element {
		element[at] = byte(n >> (8 * at))
	}
}

// at returns a floating or complex element.
func at(v op.Value, i int) complex128 {
	switch v.DType {
	case tensor.Float16:
		return complex(float64(raw.As[tensor.F16](v.Data)[i].Float32()), 0)
	case tensor.BFloat16:
		return complex(float64(raw.As[tensor.BF16](v.Data)[i].Float32()), 0)
	case tensor.Float32:
		return complex(float64(raw.As[float32](v.Data)[i]), 0)
	case tensor.Float64:
		return complex(raw.As[float64](v.Data)[i], 0)
	case tensor.Complex64:
		return complex128(raw.As[complex64](v.Data)[i])
	default:
		return raw.As[complex128](v.Data)[i]
	}
}

// set rounds z to any type. Real types drop its imaginary part, and integers wrap.
func set(v op.Value, i int, z complex128) {
	switch v.DType {
	case tensor.Bool:
		v.Data[i] = byte(int64(real(z)) & 1)
	case tensor.Float16:
		raw.As[tensor.F16](v.Data)[i] = tensor.NewF16(real(z))
	case tensor.BFloat16:
		raw.As[tensor.BF16](v.Data)[i] = tensor.NewBF16(real(z))
	case tensor.Float32:
		raw.As[float32](v.Data)[i] = float32(real(z))
	case tensor.Float64:
		raw.As[float64](v.Data)[i] = real(z)
	case tensor.Complex64:
		raw.As[complex64](v.Data)[i] = complex64(z)
	case tensor.Complex128:
		raw.As[complex128](v.Data)[i] = z
	default:
		setWhole(v, i, uint64(int64(real(z))))
	}
}

// partsOf is how many real numbers an element holds.
func partsOf(dtype tensor.DType) int {
	if dtype.IsComplex() {
		return 2
	}
	return 1
}

// parts reads a complex value's storage as a vector of real numbers. It leaves other types alone.
func parts(v op.Value) op.Value {
	if v.DType.IsComplex() {
		v = reshape(v, 2*v.Shape.Count())
		v.DType = computeType(v.DType)
	}
	return v
}

// reals returns the stored elements of a floating value, or the parts of a complex one.
func reals(v op.Value) []float64 {
	v = parts(v)
	xs := make([]float64, v.Shape.Count())
	switch v.DType {
	case tensor.Float64:
		copy(raw.Bytes(xs), v.Data)
	case tensor.Float32:
		for i, x := range raw.As[float32](v.Data) {
			xs[i] = float64(x)
		}
	default:
		for i := range xs {
			xs[i] = real(at(v, i))
		}
	}
	return xs
}

func elementString(v op.Value, i int) string {
	switch {
	case isSigned(v.DType):
		return strconv.FormatInt(int64(wholeAt(v, i)), 10)
	case isWhole(v.DType):
		return strconv.FormatUint(wholeAt(v, i), 10)
	case v.DType.IsComplex():
		return strconv.FormatComplex(at(v, i), 'g', -1, 128)
	default:
		return strconv.FormatFloat(real(at(v, i)), 'g', -1, 64)
	}
}

func isZero(v op.Value, i int) bool {
	if isWhole(v.DType) {
		return wholeAt(v, i) == 0
	}
	return at(v, i) == 0
}
