// Package sum adds and subtracts dense and sparse tensors.
package sum

import (
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

//go:generate go run -C ../_generate ./sum -out ../sum/avx2_amd64.s -stubs ../sum/avx2_amd64.go -pkg sum

// Kernel adds or subtracts contiguous runs of one type.
type Kernel struct {
	portable func(dst, a, b []byte, subtract bool)
	vector   vectorKernel // nil if there is none
	subtract bool
}

// vectorKernel equals its portable twin on a multiple of vectorBytes.
type vectorKernel func(dst, a, b []byte, subtract, stream bool)

const vectorBytes = 64

// New returns the kernel for any type but bool.
func New(dtype tensor.DType, subtract, simd bool) Kernel {
	dtype = arithmetic(dtype)
	k := Kernel{portable: portableKernels[dtype], subtract: subtract}
	if simd {
		k.vector = vectorKernels[dtype]
	}
	return k
}

// arithmetic returns the type whose sums have the same bits: signed integers
// wrap as unsigned ones do, and complex numbers add part by part.
func arithmetic(dtype tensor.DType) tensor.DType {
	switch {
	case dtype.IsComplex():
		return dtype - tensor.Complex64 + tensor.Float32
	case dtype.IsInteger() && !dtype.IsUnsigned():
		return dtype - tensor.Int8 + tensor.Uint8
	}
	return dtype
}

// Apply sets dst to a ± b. It may be the same run as either.
func (k Kernel) Apply(dst, a, b []byte, stream bool) {
	done := 0
	if k.vector != nil {
		done = len(dst) &^ (vectorBytes - 1)
		k.vector(dst[:done], a[:done], b[:done], k.subtract, stream)
	}
	if done < len(dst) {
		k.portable(dst[done:], a[done:], b[done:], k.subtract)
	}
}

// Grain returns the bytes of result that are worth waking a thread for.
func (Kernel) Grain() int { return 1 << 20 }

var portableKernels = [...]func(dst, a, b []byte, subtract bool){
	tensor.Uint8:    native[uint8],
	tensor.Uint16:   native[uint16],
	tensor.Uint32:   native[uint32],
	tensor.Uint64:   native[uint64],
	tensor.Float16:  widened(tensor.NewF16),
	tensor.BFloat16: widened(tensor.NewBF16),
	tensor.Float32:  native[float32],
	tensor.Float64:  native[float64],
}

func native[T uint8 | uint16 | uint32 | uint64 | float32 | float64](dst, a, b []byte, subtract bool) {
	z := raw.As[T](dst)
	x, y := raw.As[T](a)[:len(z)], raw.As[T](b)[:len(z)]
	if subtract {
		for i := range z {
			z[i] = x[i] - y[i]
		}
		return
	}
	for i := range z {
		z[i] = x[i] + y[i]
	}
}

// widened adds a 16-bit type in float32, which has over twice its digits, so
// that rounding twice gives what rounding once would.
func widened[T interface{ Float32() float32 }](narrow func(float64) T) func(dst, a, b []byte, subtract bool) {
	return func(dst, a, b []byte, subtract bool) {
		z, x, y := raw.As[T](dst), raw.As[T](a), raw.As[T](b)
		for i := range z {
			right := y[i].Float32()
			if subtract {
				right = -right
			}
			z[i] = narrow(float64(x[i].Float32() + right))
		}
	}
}
