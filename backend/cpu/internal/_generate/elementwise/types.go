package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// dtype is a type of element, and how it moves between memory and lanes.
type dtype struct {
	name  string // in package tensor
	size  int    // in memory; of one part, if it is complex
	width int    // of the lanes that it is computed in
	// load and pack are nil if memory and lanes hold the same bits. pack returns a
	// register that starts with the bytes to store.
	load func(m machine, from operand.Mem) vec
	pack func(m machine, v vec) reg.VecVirtual
}

var (
	i8, i16   = &dtype{name: "Int8", size: 1, width: 1}, &dtype{name: "Int16", size: 2, width: 2}
	i32, i64  = &dtype{name: "Int32", size: 4, width: 4}, &dtype{name: "Int64", size: 8, width: 8}
	u8, u16   = &dtype{name: "Uint8", size: 1, width: 1}, &dtype{name: "Uint16", size: 2, width: 2}
	u32, u64  = &dtype{name: "Uint32", size: 4, width: 4}, &dtype{name: "Uint64", size: 8, width: 8}
	f32, f64  = &dtype{name: "Float32", size: 4, width: 4}, &dtype{name: "Float64", size: 8, width: 8}
	c64, c128 = &dtype{name: "Complex64", size: 4, width: 4}, &dtype{name: "Complex128", size: 8, width: 8}

	bools      = []*dtype{{name: "Bool", size: 1, width: 1}}
	integers   = []*dtype{i8, i16, i32, i64, u8, u16, u32, u64}
	floats     = []*dtype{f16, bf16, f32, f64}
	wideFloats = []*dtype{f32, f64}
	complexes  = []*dtype{c64, c128}
	inexact    = []*dtype{f16, bf16, f32, f64, c64, c128}
)

var f16 = &dtype{
	name: "Float16", size: 2, width: 4,
	load: func(m machine, from operand.Mem) vec { return m.apply("VCVTPH2PS", vec{from}) },
	pack: func(m machine, v vec) reg.VecVirtual {
		const nearestEven = 0
		dst := m.vector()
		emit("VCVTPS2PH", operand.U8(nearestEven), v[0], part(dst, m.bytes/2))
		return dst
	},
}

// A NaN to be stored as bfloat16 must have no payload in its low 16 bits, which
// holds for any that is made from bfloat16 operands.
var bf16 = &dtype{
	name: "BFloat16", size: 2, width: 4,
	load: func(m machine, from operand.Mem) vec { return m.shiftLeft(m.apply("VPMOVZXWD", vec{from}), 16) },
	pack: func(m machine, v vec) reg.VecVirtual {
		odd := m.and(m.shiftRight(v, 16), m.bits(1))
		return m.narrow(m, 2, virtual(m.shiftRight(m.addBits(m.addBits(v, m.bits(0x7fff)), odd), 16)[0]))
	},
}

// condition is a bool in a lane of any width.
var condition = &dtype{
	name: "Bool", size: 1, width: 4, load: extended("VPMOVZXB"),
	pack: func(m machine, v vec) reg.VecVirtual { return m.narrow(m, 1, virtual(v[0])) },
}

// smallIntegers are read as int32.
var smallIntegers = []*dtype{
	condition, i32,
	{name: "Int8", size: 1, width: 4, load: extended("VPMOVSXB")},
	{name: "Uint8", size: 1, width: 4, load: extended("VPMOVZXB")},
}

// wideIntegers are read as signed ones in the same order.
var wideIntegers = []*dtype{
	i32, i64,
	{name: "Uint32", size: 4, width: 4, load: flipSign},
	{name: "Uint64", size: 8, width: 8, load: flipSign},
}

func flipSign(m machine, from operand.Mem) vec { return m.xor(m.constant(negativeZero), vec{from}) }

func extended(stem string) func(m machine, from operand.Mem) vec {
	return func(m machine, from operand.Mem) vec { return m.apply(m.integer(stem), vec{from}) }
}

var f32InWideLanes = &dtype{
	name: "Float32", size: 4, width: 8,
	load: func(m machine, from operand.Mem) vec { return m.apply("VCVTPS2PD", vec{from}) },
	pack: func(m machine, v vec) reg.VecVirtual {
		dst := m.vector()
		emit(map[int]string{32: "VCVTPD2PSY", 64: "VCVTPD2PS"}[m.bytes], v[0], part(dst, m.bytes/2))
		return dst
	},
}

// bytes is how much memory one vector's elements take.
func (t *dtype) bytes(m machine) int { return m.lanes() * t.size }

// read loads count consecutive vectors.
func (t *dtype) read(m machine, from reg.Register, count int) (v vec) {
	for i := range count {
		at := operand.Mem{Base: from, Disp: i * t.bytes(m)}
		if t.load == nil {
			v = append(v, m.apply("VMOVUPS", vec{at})...)
		} else {
			v = append(v, t.load(m, at)...)
		}
	}
	return v
}

// packed returns the registers that [dtype.write] stores.
func (t *dtype) packed(m machine, v vec) vec {
	if t.pack == nil {
		return v
	}
	return each(func(ops ...operand.Op) operand.Op { return part(t.pack(m, ops), t.bytes(m)) }, v)
}

// write stores consecutive vectors. Streaming passes the cache by, where they
// take 16 bytes or more.
func (t *dtype) write(m machine, packed vec, to reg.Register, stream bool) {
	for i, v := range packed {
		switch at := (operand.Mem{Base: to, Disp: i * t.bytes(m)}); {
		case t.bytes(m) == 4:
			build.VMOVD(v, at)
		case t.bytes(m) == 8:
			build.VMOVQ(v, at)
		case stream:
			build.VMOVNTPS(v, at)
		default:
			build.VMOVUPS(v, at)
		}
	}
}
