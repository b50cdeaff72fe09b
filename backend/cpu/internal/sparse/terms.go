package sparse

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// block is the arguments of a kernel: some rows of a CSR matrix, and a panel of D and
// of the sums.
type block struct {
	first   int     // entry
	ends    []int64 // of the rows
	columns []int64
	values  []byte

	dense, out    []byte
	width, stride int // of both panels, in elements
	rows, sums    int // in the whole of each panel, which bound the columns
}

// kernels is the code for one type. The portable functions of the same names say what
// each does.
type kernels struct{ gather, scatter func(b block) }

func kernelsFor(set isa.Set, dtype tensor.DType) kernels {
	if k, ok := vectorKernels[dtype]; ok && set >= isa.AVX2 {
		return k
	}
	switch dtype {
	case tensor.Float32:
		return kernels{gather[float32], scatter[float32]}
	case tensor.Float64:
		return kernels{gather[float64], scatter[float64]}
	case tensor.Complex64:
		return kernels{gather[complex64], scatter[complex64]}
	}
	return kernels{gather[complex128], scatter[complex128]}
}

type number interface {
	float32 | float64 | complex64 | complex128
}

// gather sets row i of out to the sum of value·dense[column], over the entries of row i.
func gather[T number](b block) {
	values, dense, out, from := raw.As[T](b.values), raw.As[T](b.dense), raw.As[T](b.out), b.first
	for i, end := range b.ends {
		columns, sums := b.columns[from:end], out[i*b.stride:][:b.width]
		factors := values[from:end][:len(columns)]
		if from = int(end); b.width == 1 {
			var sum T
			for e, column := range columns {
				sum += factors[e] * dense[int(column)*b.stride]
			}
			sums[0] = sum
			continue
		}
		clear(sums)
		for e, column := range columns {
			addScaled(sums, factors[e], dense[int(column)*b.stride:])
		}
	}
}

// scatter adds value·dense[i] to out[column], for the entries of each row i.
func scatter[T number](b block) {
	values, dense, out, from := raw.As[T](b.values), raw.As[T](b.dense), raw.As[T](b.out), b.first
	for i, end := range b.ends {
		columns, row := b.columns[from:end], dense[i*b.stride:][:b.width]
		factors := values[from:end][:len(columns)]
		if from = int(end); b.width == 1 {
			for e, column := range columns {
				out[int(column)*b.stride] += factors[e] * row[0]
			}
			continue
		}
		for e, column := range columns {
			addScaled(out[int(column)*b.stride:][:b.width], factors[e], row)
		}
	}
}

func addScaled[T number](sums []T, factor T, row []T) {
	for j, v := range row[:len(sums)] {
		sums[j] += factor * v
	}
}
