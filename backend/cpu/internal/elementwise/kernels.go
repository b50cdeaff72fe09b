package elementwise

import (
	"sync"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

//go:generate go run -C ../_generate ./elementwise -out ../elementwise/vector_amd64.s

// kernel computes one function of one type on contiguous runs. An element's result
// does not depend on where it stands in a run.
type kernel struct {
	run func(*operands)
	// fold, if not nil, sets each element of dst to the function of a whole row of
	// src[0]. Rows have any length but 0.
	fold func(*operands)
	// step is a power of two, and run takes only multiples of so many elements. It is
	// 1 for plain Go.
	step int
}

// vectorKernel is a row of the generated table.
type vectorKernel struct {
	set           isa.Set
	function      op.Func
	dtype, result tensor.DType
	kernel
}

// byType is indexed by a [tensor.DType].
type byType[T any] = [tensor.Complex128 + 1]T

// table holds the best kernels that one instruction set can run.
type table struct {
	functions []byType[kernel]       // by function, and then by the operands' type
	casts     byType[byType[kernel]] // by the operand's type, and then by the result's
}

var portableTable = newTable(isa.Portable)

var tables = [...]*table{
	isa.Portable: portableTable, isa.NEON: portableTable, isa.NEONDot: portableTable,
	isa.AVX2: newTable(isa.AVX2), isa.AVX512: newTable(isa.AVX512),
}

func newTable(set isa.Set) *table {
	t := &table{functions: make([]byType[kernel], len(op.Functions))}
	for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
		for to, run := range portableCasts[dtype] {
			t.casts[dtype][to] = kernel{run: run, step: 1}
		}
		t.casts[dtype][dtype] = kernel{run: copyBytes, step: 1}
		for _, group := range portableKernels[dtype] {
			for f, run := range group {
				t.functions[f][dtype] = kernel{run, portableFolds[dtype][f], 1}
			}
		}
	}
	for _, v := range vectorKernels { // which lists the sets in rising order
		if v.set > set {
			break
		}
		if v.function == op.Exp && v.dtype.IsComplex() {
			v.run = repaired(v.run, v.dtype)
		}
		k := t.find(op.Map{Func: v.function, To: v.result}, v.dtype)
		if k.run, k.step = v.run, v.step; v.fold != nil {
			k.fold = v.fold
		}
	}
	t.addStaged()
	return t
}

// find returns a kernel whose run is nil if there is none.
func (t *table) find(m op.Map, dtype tensor.DType) *kernel {
	if m.Func == op.Cast {
		return &t.casts[dtype][m.To]
	}
	return &t.functions[m.Func][dtype]
}

// Supports reports whether there is a kernel for each of an expression's instructions.
func Supports(set isa.Set, expr op.Expr) bool {
	for _, in := range expr.Code {
		if tables[set].find(in.Map, in.DType).run == nil {
			return false
		}
	}
	return true
}

// Binary is an exactly rounded function of two operands, such as Add, on contiguous
// runs of any length. It is safe for concurrent use.
type Binary struct {
	best, portable *kernel
	size           int // of an element
}

// NewBinary returns a function whose result has its operands' type.
func NewBinary(set isa.Set, f op.Func, dtype tensor.DType) Binary {
	return Binary{&tables[set].functions[f][dtype], &tables[isa.Portable].functions[f][dtype], dtype.Size()}
}

var operandsPool = sync.Pool{New: func() any { return new(operands) }}

// call runs a kernel for a caller that has no [Evaluator].
func call(run func(*operands), dst, a, b []byte, rowBytes int) {
	o := operandsPool.Get().(*operands)
	o.dst, o.src[0], o.src[1], o.ahead, o.rowBytes = dst, a, b, a, rowBytes
	run(o)
	o.dst, o.src[0], o.src[1], o.ahead = nil, nil, nil, nil
	operandsPool.Put(o)
}

// Apply sets dst to the function of a and b. It may be the same run as either.
func (k Binary) Apply(dst, a, b []byte) {
	whole := len(dst) &^ (k.best.step*k.size - 1)
	if whole > 0 {
		call(k.best.run, dst[:whole], a[:whole], b[:whole], 0)
	}
	if whole < len(dst) {
		call(k.portable.run, dst[whole:], a[whole:len(dst)], b[whole:len(dst)], 0)
	}
}

// Fold sets each element of dst to the function of all of a row of src, whose rows
// have the given length. The order of the operations depends on that length alone.
// In a row of up to 1,024 elements, none passes through more than 72 of them.
func (k Binary) Fold(dst, src []byte, length int) {
	call(k.best.fold, dst, src[:len(dst)*length], nil, length*k.size)
}
