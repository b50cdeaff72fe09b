package tensorfile

import (
	"math"
	"strconv"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// A formatter appends element i in the shortest form that reads back exactly.
type formatter func(text []byte, i int) []byte

// newFormatter returns a formatter of packed elements. Complex ones are written
// 1+2j, as NumPy reads them.
func newFormatter(dtype tensor.DType, data []byte) formatter {
	switch dtype {
	case tensor.Int8:
		return signedFormatter(raw.As[int8](data))
	case tensor.Int16:
		return signedFormatter(raw.As[int16](data))
	case tensor.Int32:
		return signedFormatter(raw.As[int32](data))
	case tensor.Int64:
		return signedFormatter(raw.As[int64](data))
	case tensor.Bool, tensor.Uint8:
		return unsignedFormatter(data)
	case tensor.Uint16:
		return unsignedFormatter(raw.As[uint16](data))
	case tensor.Uint32:
		return unsignedFormatter(raw.As[uint32](data))
	case tensor.Uint64:
		return unsignedFormatter(raw.As[uint64](data))
	case tensor.Float16:
		return halfFormatter(raw.As[tensor.F16](data), dtype)
	case tensor.BFloat16:
		return halfFormatter(raw.As[tensor.BF16](data), dtype)
	case tensor.Float32:
		return floatFormatter(raw.As[float32](data), 32)
	case tensor.Float64:
		return floatFormatter(raw.As[float64](data), 64)
	}
	part := newFormatter(partType(dtype), data)
	return func(text []byte, i int) []byte {
		text = append(part(text, 2*i), '+')
		sign := len(text) - 1
		if text = part(text, 2*i+1); text[sign+1] == '-' {
			text = append(text[:sign], text[sign+1:]...)
		}
		return append(text, 'j')
	}
}

func signedFormatter[T int8 | int16 | int32 | int64](values []T) formatter {
	return func(text []byte, i int) []byte { return strconv.AppendInt(text, int64(values[i]), 10) }
}

func unsignedFormatter[T uint8 | uint16 | uint32 | uint64](values []T) formatter {
	return func(text []byte, i int) []byte { return strconv.AppendUint(text, uint64(values[i]), 10) }
}

func floatFormatter[T float32 | float64](values []T, bitSize int) formatter {
	return func(text []byte, i int) []byte { return formatFloat(text, float64(values[i]), bitSize) }
}

// formatFloat uses an exponent where Python does.
func formatFloat(text []byte, x float64, bitSize int) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return append(text, "nan"...)
	case math.IsInf(x, 1):
		return append(text, "inf"...)
	case math.IsInf(x, -1):
		return append(text, "-inf"...)
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.AppendFloat(text, x, 'e', -1, bitSize)
	}
	return strconv.AppendFloat(text, x, 'f', -1, bitSize)
}

type half interface {
	tensor.F16 | tensor.BF16
	Float32() float32
}

// halfFormatter searches for each distinct value's fewest digits once.
func halfFormatter[T half](values []T, dtype tensor.DType) formatter {
	known := map[T][]byte{}
	return func(text []byte, i int) []byte {
		h := values[i]
		if known[h] == nil {
			var short float64
			for digits := 1; digits <= 5; digits++ { // five tell any two apart
				short, _ = strconv.ParseFloat(strconv.FormatFloat(float64(h.Float32()), 'g', digits, 64), 64)
				if bits, _ := toHalf(short, dtype); T(bits) == h {
					break
				}
			}
			known[h] = formatFloat(nil, short, 64)
		}
		return append(text, known[h]...)
	}
}
