//go:build !noasm

package sparse

import "github.com/linalgd/linalgd/tensor"

const vectorBytes = 32

// termsKernel is a generated gather or scatter for a panel of a fixed number of vectors.
// Only the kernel for one vector uses the mask. The stride is in bytes.
type termsKernel func(out, dense, values []byte, ends, columns []int64, first, stride int, mask *int32)

var vectorKernels = map[tensor.DType]kernels{
	tensor.Float32: {
		inPanels(4, false, gatherScalarF32, gather1F32, gather2F32, gather4F32, gather8F32),
		inPanels(4, true, scatterScalarF32, scatter1F32, scatter2F32, scatter4F32, scatter8F32),
	},
	tensor.Float64: {
		inPanels(8, false, gatherScalarF64, gather1F64, gather2F64, gather4F64, gather8F64),
		inPanels(8, true, scatterScalarF64, scatter1F64, scatter2F64, scatter4F64, scatter8F64),
	},
}

var masks = [16]int32{-1, -1, -1, -1, -1, -1, -1, -1}

// inPanels covers a block's width with kernels of 8, 4, 2 and 1 vectors, and checks every
// bound for them but the columns', which a program's operands are known to keep.
func inPanels(size int, scatters bool, scalar termsKernel, vectors ...termsKernel) func(block) {
	return func(b block) {
		last := int(b.ends[len(b.ends)-1])
		columns, values, stride := b.columns[:last], b.values[:last*size], b.stride*size
		outRows, denseRows := len(b.ends), b.rows
		if scatters {
			outRows, denseRows = b.sums, len(b.ends)
		}
		_, _ = b.out[:(outRows-1)*stride+b.width*size], b.dense[:max(0, (denseRows-1)*stride+b.width*size)]
		if b.stride == 1 {
			scalar(b.out, b.dense, values, b.ends, columns, b.first, stride, nil)
			return
		}
		for at, i := 0, len(vectors)-1; at < b.width*size; at += vectorBytes << i {
			left := b.width*size - at
			for i > 0 && left < vectorBytes<<i {
				i--
			}
			mask := &masks[(vectorBytes-min(left, vectorBytes))/4]
			vectors[i](b.out[at:], b.dense[min(at, len(b.dense)):], values, b.ends, columns, b.first, stride, mask)
		}
	}
}
