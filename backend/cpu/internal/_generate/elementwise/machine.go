package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// machine emits arithmetic for one instruction set and one width of lane.
type machine struct {
	*instructionSet
	width int // in bytes
}

// vec is a value in a few independent registers. They take each step together,
// which hides the latency of long chains. A constant has one register for all.
type vec []operand.Op

func (m machine) lanes() int { return m.bytes / m.width }

// mantissa is the number of fraction bits in a floating lane.
func (m machine) mantissa() int { return choose(m, 23, 52) }
func (m machine) bias() int     { return choose(m, 127, 1023) }

func choose[T any](m machine, forFloat32, forFloat64 T) T {
	if m.width == 4 {
		return forFloat32
	}
	return forFloat64
}

var sizeLetter = map[int]string{1: "B", 2: "W", 4: "D", 8: "Q"}

// float and integer complete the name of an instruction.
func (m machine) float(stem string) string   { return stem + choose(m, "PS", "PD") }
func (m machine) integer(stem string) string { return stem + sizeLetter[m.width] }

// emit adds an instruction that reads all its operands but the last, which it writes.
func emit(name string, ops ...operand.Op) { emitReading(len(ops)-1, name, ops...) }

func emitReading(inputs int, name string, ops ...operand.Op) {
	read := slices.DeleteFunc(slices.Clone(ops[:inputs]), func(o operand.Op) bool { _, ok := o.(operand.Constant); return ok })
	build.Instruction(&ir.Instruction{Opcode: name, Operands: ops, Inputs: read, Outputs: ops[len(ops)-1:]})
}

// each calls f with the operands' first registers, then their second, and so on.
func each(f func(ops ...operand.Op) operand.Op, args ...vec) (results vec) {
	for i := range len(slices.MaxFunc(args, func(a, b vec) int { return len(a) - len(b) })) {
		var ops []operand.Op
		for _, arg := range args {
			ops = append(ops, arg[i%len(arg)])
		}
		results = append(results, f(ops...))
	}
	return results
}

// apply returns an instruction's result in new registers. The operands are in the
// assembler's order, which is the reverse of the usual one.
func (m machine) apply(name string, args ...vec) vec {
	return into(func() operand.Op { return m.vector() }, name, args...)
}

func into(register func() operand.Op, name string, args ...vec) vec {
	return each(func(ops ...operand.Op) operand.Op {
		dst := register()
		emit(name, append(ops, dst)...)
		return dst
	}, args...)
}

// update emits a floating instruction that overwrites its last operand.
func (m machine) update(stem string, args ...vec) vec {
	return each(func(ops ...operand.Op) operand.Op {
		emitReading(len(ops), m.float(stem), ops...)
		return ops[len(ops)-1]
	}, args...)
}

var constants = map[uint64]operand.Mem{}

// bits returns a constant whose lanes all hold the given bits.
func (m machine) bits(bits uint64) vec {
	if m.width == 4 {
		bits = bits<<32 | bits&math.MaxUint32
	}
	if _, ok := constants[bits]; !ok {
		constants[bits] = build.ConstData(fmt.Sprintf("bits%016x", bits), operand.U64(bits))
	}
	return m.apply("VBROADCASTSD", vec{constants[bits]})
}

func (m machine) bitsOf(x float64) uint64 {
	return choose(m, uint64(math.Float32bits(float32(x))), math.Float64bits(x))
}

func (m machine) constant(x float64) vec { return m.bits(m.bitsOf(x)) }

// filled returns as many registers as like has, each holding x.
func (m machine) filled(x float64, like vec) vec {
	return each(func(...operand.Op) operand.Op { return m.constant(x)[0] }, like)
}

var negativeZero = math.Copysign(0, -1)

func immediate(n int) vec { return vec{operand.U8(n)} }

func (m machine) add(a, b vec) vec { return m.apply(m.float("VADD"), b, a) }
func (m machine) sub(a, b vec) vec { return m.apply(m.float("VSUB"), b, a) }
func (m machine) mul(a, b vec) vec { return m.apply(m.float("VMUL"), b, a) }
func (m machine) div(a, b vec) vec { return m.apply(m.float("VDIV"), b, a) }

// min and max return b if either is NaN, or if they are equal.
func (m machine) min(a, b vec) vec { return m.apply(m.float("VMIN"), b, a) }
func (m machine) max(a, b vec) vec { return m.apply(m.float("VMAX"), b, a) }

func (m machine) and(a, b vec) vec { return m.apply("VANDPS", b, a) }
func (m machine) or(a, b vec) vec  { return m.apply("VORPS", b, a) }
func (m machine) xor(a, b vec) vec { return m.apply("VXORPS", b, a) }
func (m machine) abs(x vec) vec    { return m.and(x, m.bits(m.bitsOf(negativeZero)-1)) }
func (m machine) sign(x vec) vec   { return m.and(x, m.constant(negativeZero)) }
func (m machine) copy(x vec) vec   { return m.apply("VMOVAPS", x) }

// These take lanes as integers.
func (m machine) addBits(a, b vec) vec        { return m.apply(m.integer("VPADD"), b, a) }
func (m machine) subBits(a, b vec) vec        { return m.apply(m.integer("VPSUB"), b, a) }
func (m machine) shiftLeft(x vec, n int) vec  { return m.apply(m.integer("VPSLL"), immediate(n), x) }
func (m machine) shiftRight(x vec, n int) vec { return m.apply(m.integer("VPSRL"), immediate(n), x) }

// addProduct is sum += a·b and subProduct is sum -= a·b, rounded once.
func (m machine) addProduct(sum, a, b vec) vec { return m.update("VFMADD231", b, a, sum) }
func (m machine) subProduct(sum, a, b vec) vec { return m.update("VFNMADD231", b, a, sum) }

// polynomial returns the sum of coefficients[k]·xᵏ.
func (m machine) polynomial(x vec, coefficients []float64) vec {
	last := len(coefficients) - 1
	sum := m.filled(coefficients[last], x)
	for _, c := range slices.Backward(coefficients[:last]) {
		m.update("VFMADD213", m.constant(c), x, sum)
	}
	return sum
}

// The predicates of [machine.compare]. Those that start with "not" hold for NaN.
const (
	equal = iota
	less
	lessOrEqual
	unordered
	notEqual
	_
	notLessOrEqual
	greaterOrEqual = 13
	greater        = 14
)

// compare returns a mask.
func (m machine) compare(a vec, predicate int, b vec) vec {
	return into(m.mask, m.float("VCMP"), immediate(predicate), b, a)
}

// signMask returns the mask of the lanes whose highest bit is set.
func (m machine) signMask(x vec) vec {
	return each(func(ops ...operand.Op) operand.Op { return m.signs(m, ops[0]) }, x)
}

func (m machine) where(mask, ifSet, ifClear vec) vec {
	return each(func(ops ...operand.Op) operand.Op {
		dst := m.vector()
		m.blend(m, ops[0], ops[1], ops[2], dst)
		return dst
	}, mask, ifSet, ifClear)
}

// across combines all the lanes of one register, and leaves the result in each.
func (m machine) across(v vec, combine func(a, b vec) vec) vec {
	for bytes := m.bytes / 2; bytes >= m.width; bytes /= 2 {
		swapped := m.vector()
		if bytes >= 16 {
			m.swap(bytes, v[0], swapped)
		} else {
			build.VPERMILPS(map[int]operand.U8{4: 0b10_11_00_01, 8: 0b01_00_11_10}[bytes], v[0], swapped)
		}
		v = combine(v, vec{swapped})
	}
	return v
}

// pairwise combines a value's registers into one.
func pairwise(v vec, combine func(a, b vec) vec) vec {
	for len(v) > 1 {
		v = combine(v[:len(v)/2], v[len(v)/2:])
	}
	return v
}

// assign copies a value into registers that live across the turns of a loop.
func assign(dst, src vec) {
	for i := range dst {
		emit("VMOVAPS", src[i], dst[i])
	}
}

func virtual(v operand.Op) reg.VecVirtual { return v.(reg.VecVirtual) }
