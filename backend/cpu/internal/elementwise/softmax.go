package elementwise

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// vectorSoftmax is a row of the generated table.
type vectorSoftmax struct {
	set   isa.Set
	dtype tensor.DType
	run   func(*operands)
}

// SoftmaxRows sets each row of dst to the softmax of that of src, for float32 or float64.
func SoftmaxRows(set isa.Set, dtype tensor.DType, dst, src []byte, length int) {
	run, rowBytes := softmaxRows[float32], length*dtype.Size()
	if i := slices.IndexFunc(vectorSoftmaxes, func(v vectorSoftmax) bool { return v.set == set && v.dtype == dtype }); i >= 0 {
		run = vectorSoftmaxes[i].run
	} else if dtype == tensor.Float64 {
		run = softmaxRows[float64]
	}
	dst = dst[:len(dst)/rowBytes*rowBytes]
	call(run, dst, src[:len(dst)], nil, rowBytes)
}

func softmaxRows[T float](o *operands) {
	for at := 0; at < len(o.dst); at += o.rowBytes {
		z, x := raw.As[T](o.dst[at:][:o.rowBytes]), raw.As[T](o.src[0][at:][:o.rowBytes])
		greatest := slices.Max(x)
		for i := range z {
			z[i] = T(realExp(float64(x[i] - greatest)))
		}
		scale := 1 / sumOf(z)
		for i := range z {
			z[i] *= scale
		}
	}
}
