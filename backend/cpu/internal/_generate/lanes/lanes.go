// Package lanes holds what the generators of streaming kernels share: constants
// that fill a vector, parameters and loops.
package lanes

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Bytes is the size of a vector.
const Bytes = 32

// Constraint is the builds that get the assembly.
const Constraint = "amd64,!noasm"

var constants = map[uint64]operand.Mem{}

// Bits returns a vector in memory whose lanes, of 4 or 8 bytes, all hold bits.
func Bits(width int, bits uint64) operand.Mem {
	if width == 4 {
		bits = bits<<32 | bits&math.MaxUint32
	}
	if _, ok := constants[bits]; !ok {
		constants[bits] = build.GLOBL(fmt.Sprintf("lanes%016x", bits), build.RODATA|build.NOPTR)
		for at := 0; at < Bytes; at += 8 {
			build.DATA(at, operand.U64(bits))
		}
	}
	return constants[bits]
}

// Load returns a register that holds a copy of a vector.
func Load(from operand.Op) reg.VecVirtual {
	v := build.YMM()
	build.VMOVUPS(from, v)
	return v
}

// Base loads the address of a slice parameter's first element.
func Base(name string) reg.Register { return build.Load(build.Param(name).Base(), build.GP64()) }

// Len loads the length of a slice parameter.
func Len(name string) reg.Register { return build.Load(build.Param(name).Len(), build.GP64()) }

// Int loads an int parameter.
func Int(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

var labels int

// NewLabel returns a label that no other place has.
func NewLabel(purpose string) operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", purpose, labels))
}

// Mark puts a label here.
func Mark(label operand.LabelRef) { build.Label(string(label)) }

// For emits: for i := 0; i < n; i += step { body(i) }.
func For(n operand.Op, step int, body func(i reg.Register)) {
	i, loop, test := build.GP64(), NewLabel("loop"), NewLabel("test")
	build.XORQ(i, i)
	build.JMP(test)
	Mark(loop)
	body(i)
	build.ADDQ(operand.U32(step), i)
	Mark(test)
	build.CMPQ(i, n)
	build.JL(loop)
}

// Either emits body twice, and runs the copy that a bool parameter selects.
func Either(name string, body func(set bool)) {
	flag, set, done := build.Load(build.Param(name), build.GP8()), NewLabel(name), NewLabel("done")
	build.TESTB(flag, flag)
	build.JNZ(set)
	body(false)
	build.JMP(done)
	Mark(set)
	body(true)
	Mark(done)
}

// At returns the memory at base + i + offset.
func At(base, i reg.Register, offset int) operand.Mem {
	return operand.Mem{Base: base, Index: i, Scale: 1, Disp: offset}
}

// Return ends a function that used vectors.
func Return() {
	build.VZEROUPPER()
	build.RET()
}
