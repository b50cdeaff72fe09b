package elementwise

import (
	"sync"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// addStaged fills the table's gaps with kernels that pass through a third type. A real
// number becomes complex through the type of a part, and a 16-bit float goes
// through float32, which holds it exactly.
func (t *table) addStaged() {
	castVia := func(from, via, to tensor.DType) {
		if t.casts[from][to].run == nil {
			t.casts[from][to] = staged(t.casts[from][via], t.casts[via][to], 1, from, via, to)
		}
	}
	for from := tensor.Bool; from <= tensor.Float64; from++ {
		if from != tensor.Float16 && from != tensor.BFloat16 {
			castVia(from, tensor.Float32, tensor.Complex64)
			castVia(from, tensor.Float64, tensor.Complex128)
		}
	}
	for _, half := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		for to := tensor.Bool; to <= tensor.Complex128; to++ {
			castVia(half, tensor.Float32, to)
		}
		for f, row := range op.Functions {
			wide := t.functions[f][tensor.Float32]
			if t.functions[f][half].run != nil || wide.run == nil {
				continue
			}
			m := op.Func(f).Map()
			via := m.ResultType(tensor.Float32)
			k := staged(t.casts[half][tensor.Float32], wide, len(row.Operands), half, tensor.Float32, via)
			if via == tensor.Float32 {
				k = staged(k, t.casts[via][half], 1, half, via, half)
			}
			t.functions[f][half] = k
		}
	}
}

// stageElements is how many elements pass through a [stage] at a time. It is a
// multiple of every kernel's step.
const stageElements = 512

// stage is the memory between two kernels.
type stage struct {
	operands
	buffers [2][stageElements]complex128
}

var stages = sync.Pool{New: func() any { return new(stage) }}

// staged returns the kernel that passes first's results, of type via, to second.
// Operand i of second is first's result for the sources from number i on.
func staged(first, second kernel, operandCount int, from, via, to tensor.DType) kernel {
	fromSize, viaSize, toSize := from.Size(), via.Size(), to.Size()
	return kernel{step: max(first.step, second.step), run: func(o *operands) {
		s := stages.Get().(*stage)
		s.operands = *o
		for at, count := 0, len(o.dst)/toSize; at < count; at += stageElements {
			n := min(stageElements, count-at)
			var results [3][]byte
			for i := range operandCount {
				for j, src := range o.src[i:] {
					s.src[j] = src[min(len(src), at*fromSize):min(len(src), (at+n)*fromSize)]
				}
				results[i] = raw.Bytes(s.buffers[i][:])[:n*viaSize]
				s.dst, s.ahead, s.stream = results[i], s.src[0], false
				first.run(&s.operands)
			}
			s.dst, s.src, s.ahead, s.stream = o.dst[at*toSize:][:n*toSize], results, results[0], o.stream
			second.run(&s.operands)
		}
		s.operands = operands{}
		stages.Put(s)
	}}
}
