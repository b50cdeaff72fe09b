package backendtest

import (
	"math/cmplx"
	"slices"
	"unsafe"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
)

// changing is a model that alters each operation of one kind before it runs.
func changing[O op.Op](change func(o *O, operands []op.Value)) model {
	return model{before: func(given op.Op, operands []op.Value) op.Op {
		if o, ok := given.(O); ok {
			change(&o, operands)
			return o
		}
		return given
	}}
}

// replacing is a model that computes one kind of operation its own way.
func replacing[O op.Op](compute func(o O, operands []op.Value) op.Value) model {
	return model{instead: func(given op.Op, operands []op.Value) op.Value {
		if o, ok := given.(O); ok {
			return compute(o, operands)
		}
		return op.Value{}
	}}
}

// summingInLanes is a model that keeps so many running sums, and then adds them up.
func summingInLanes(count int) model {
	return replacing(func(o op.Reduce, x []op.Value) op.Value {
		shape, starts, offsets := slicing(x[0].Shape, o.Axes, o.KeepDims)
		sums := zeros(x[0].DType, shape...)
		for i, start := range starts {
			lanes := zeros(sums.DType, count)
			for j, offset := range offsets {
				accumulate(op.Add, lanes, j%count, x[0], start+offset)
			}
			for lane := range count {
				accumulate(op.Add, sums, i, lanes, lane)
			}
		}
		return sums
	})
}

func mapElements(v op.Value, f func(complex128) complex128) {
	for i := range v.Shape.Count() {
		set(v, i, f(at(v, i)))
	}
}

// mappingOperands is a model that misreads every floating operand.
func mappingOperands(f func(complex128) complex128) model {
	return model{before: func(o op.Op, operands []op.Value) op.Op {
		for _, v := range operands {
			mapElements(v, f)
		}
		return o
	}}
}

// mappingResults is a model that alters every dense floating result.
func mappingResults(f func(complex128) complex128) model {
	return writing(func(result op.Value, _ *device.Call) { mapElements(result, f) })
}

func scaled(by complex128) model {
	return mappingResults(func(z complex128) complex128 { return z * by })
}

// computing is a model whose every elementwise step is a given function of real numbers.
func computing(f func(a, b float64) float64) model {
	return replacing(func(o op.Map, x []op.Value) op.Value {
		shape := commonShape(x...)
		return formula{real: f}.apply(o, []op.Value{stretch(x[0], shape), stretch(x[len(x)-1], shape)}).Value
	})
}

// ending is a model that alters each call once its batch has run.
func ending(change func(*device.Call)) model {
	return model{last: func(batch []*device.Call) {
		for _, call := range batch {
			change(call)
		}
	}}
}

// writing is a model that acts after each step, given its first result.
func writing(write func(result op.Value, call *device.Call)) model {
	return model{after: func(_ op.Op, results []op.Value, call *device.Call, _ device.Reporter) { write(results[0], call) }}
}

// ulpsDown moves each positive finite result toward zero.
func ulpsDown(ulps uint64) model {
	return writing(func(v op.Value, _ *device.Call) {
		for i := range v.Shape.Count() {
			if bits := wholeAt(v, i); isFinite(real(at(v, i))) && bits >= ulps {
				setWhole(v, i, bits-ulps)
			}
		}
	})
}

// backward mirrors a reduction's rows and its indices, so that ties go to the highest index.
func backward() model {
	var length uint64
	m := writing(func(indices op.Value, _ *device.Call) {
		for i := range indices.Shape.Count() {
			setWhole(indices, i, length-1-wholeAt(indices, i))
		}
	})
	m.before = func(o op.Op, operands []op.Value) op.Op {
		x := operands[0]
		n := x.Shape[1]
		mirrored := slices.Clone(x.Data)
		for i := range x.Shape.Count() {
			copy(elementBytes(x, i), mirrored[(i-i%n+n-1-i%n)*x.DType.Size():])
		}
		length = uint64(n)
		return o
	}
	return m
}

// beside returns a byte near b's start, which may lie in a guard zone.
func beside(b []byte, offset int) *byte {
	return (*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), offset))
}

func flushed(z complex128) complex128 {
	if cmplx.Abs(z) < 0x1p-126 {
		return 0
	}
	return z
}
