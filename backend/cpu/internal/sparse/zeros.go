package sparse

import (
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// dropZeros removes a piece's zero sums, and corrects the ends of its rows.
func dropZeros(dtype tensor.DType, p *piece, ends []int64) {
	switch dtype {
	case tensor.Float16, tensor.BFloat16:
		compact(p, ends, indexZeroHalf)
	case tensor.Float32:
		compact(p, ends, indexZero[float32])
	case tensor.Float64:
		compact(p, ends, indexZero[float64])
	case tensor.Complex64:
		compact(p, ends, indexZero[complex64])
	case tensor.Complex128:
		compact(p, ends, indexZero[complex128])
	case tensor.Int8, tensor.Uint8:
		compact(p, ends, indexZero[uint8])
	case tensor.Int16, tensor.Uint16:
		compact(p, ends, indexZero[uint16])
	case tensor.Int32, tensor.Uint32:
		compact(p, ends, indexZero[uint32])
	default:
		compact(p, ends, indexZero[uint64])
	}
}

// indexZero returns the index of the first zero, or the length of s.
func indexZero[T comparable](s []T) int {
	var zero T
	for i, x := range s {
		if x == zero {
			return i
		}
	}
	return len(s)
}

func indexZeroHalf(s []uint16) int {
	for i, bits := range s {
		if bits<<1 == 0 {
			return i
		}
	}
	return len(s)
}

func compact[T any](p *piece, ends []int64, nextZero func([]T) int) {
	sums := raw.As[T](p.left)[:p.count]
	kept := nextZero(sums)
	for len(ends) > 0 && int(ends[0]) <= kept {
		ends = ends[1:]
	}
	for from := kept + 1; from <= len(sums); from++ {
		to := from + nextZero(sums[from:])
		for ; len(ends) > 0 && int(ends[0]) <= to; ends = ends[1:] {
			ends[0] -= int64(from - kept)
		}
		for ; from < to; from, kept = from+1, kept+1 {
			p.columns[kept], sums[kept] = p.columns[from], sums[from]
		}
	}
	p.count = kept
}
