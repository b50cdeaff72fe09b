package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// instructionSet is all that differs between AVX2 and AVX-512, apart from the
// width of the registers. A mask selects lanes: with AVX2 it is a vector of which
// only the sign bits count, and with AVX-512 a mask register.
type instructionSet struct {
	name   string
	bytes  int // of a vector
	vector func() reg.VecVirtual
	mask   func() operand.Op
	round  string // the instruction that rounds to a whole number
	blend  func(m machine, mask, ifSet, ifClear, dst operand.Op)
	signs  func(m machine, v operand.Op) (mask operand.Op)
	// maskBits names the instruction that moves a mask to a general register.
	maskBits func(m machine) string
	// These move the selected lanes, and touch no other memory.
	loadPartial  func(m machine, from operand.Mem, mask, dst operand.Op)
	storePartial func(m machine, v, mask operand.Op, to operand.Mem)
	// swap exchanges neighbouring groups of 16 or 32 bytes.
	swap func(bytes int, v, dst operand.Op)
	// narrow returns a register that starts with the low bytes of each lane of v,
	// whose other bytes are 0.
	narrow func(m machine, bytes int, v reg.VecVirtual) reg.VecVirtual
	// scale returns x·2ⁿ, rounded once, for x near 1 and n from [machine.reduce].
	scale func(m machine, x, n, nBits vec) vec
}

var avx2 = &instructionSet{
	name: "AVX2", bytes: 32, vector: build.YMM, round: "VROUND",
	mask: func() operand.Op { return build.YMM() },
	blend: func(m machine, mask, ifSet, ifClear, dst operand.Op) {
		emit(m.float("VBLENDV"), mask, ifSet, ifClear, dst)
	},
	signs:        func(_ machine, v operand.Op) operand.Op { return v },
	maskBits:     func(m machine) string { return m.float("VMOVMSK") },
	loadPartial:  func(m machine, from operand.Mem, mask, dst operand.Op) { emit(m.float("VMASKMOV"), from, mask, dst) },
	storePartial: func(m machine, v, mask operand.Op, to operand.Mem) { emit(m.float("VMASKMOV"), v, mask, to) },
	swap:         func(_ int, v, dst operand.Op) { build.VPERM2F128(operand.U8(1), v, v, dst) },
	narrow: func(m machine, bytes int, v reg.VecVirtual) reg.VecVirtual {
		dst := build.YMM()
		build.VEXTRACTI128(operand.U8(1), v, dst.AsX())
		build.VPACKUSDW(dst.AsX(), v.AsX(), dst.AsX())
		if m.width == 8 {
			build.VPACKUSDW(dst.AsX(), dst.AsX(), dst.AsX())
		}
		if bytes == 1 {
			build.VPACKUSWB(dst.AsX(), dst.AsX(), dst.AsX())
		}
		return dst
	},
	scale: func(m machine, x, _, nBits vec) vec {
		first, second := m.splitPower(nBits)
		return m.mul(m.mul(x, first), second)
	},
}

var avx512 = &instructionSet{
	name: "AVX512", bytes: 64, vector: build.ZMM, round: "VRNDSCALE",
	mask: func() operand.Op { return build.K() },
	blend: func(m machine, mask, ifSet, ifClear, dst operand.Op) {
		emit(m.float("VBLENDM"), ifSet, ifClear, mask, dst)
	},
	signs: func(m machine, v operand.Op) operand.Op {
		mask := build.K()
		emit(m.integer("VPMOV")+"2M", v, mask)
		return mask
	},
	maskBits:     func(machine) string { return "KMOVW" },
	loadPartial:  func(m machine, from operand.Mem, mask, dst operand.Op) { emit(m.float("VMOVU")+".Z", from, mask, dst) },
	storePartial: func(m machine, v, mask operand.Op, to operand.Mem) { emit(m.float("VMOVU"), v, mask, to) },
	swap: func(bytes int, v, dst operand.Op) {
		build.VSHUFF32X4(map[int]operand.U8{16: 0b10_11_00_01, 32: 0b01_00_11_10}[bytes], v, v, dst)
	},
	narrow: func(m machine, bytes int, v reg.VecVirtual) reg.VecVirtual {
		dst := build.ZMM()
		emit(m.integer("VPMOV")+sizeLetter[bytes], v, part(dst, m.lanes()*bytes))
		return dst
	},
	scale: func(m machine, x, n, _ vec) vec { return m.apply(m.float("VSCALEF"), n, x) },
}

// part returns the smallest register that holds the first bytes of v.
func part(v reg.VecVirtual, bytes int) reg.Register {
	switch {
	case bytes <= 16:
		return v.AsX()
	case bytes == 32:
		return v.AsY()
	}
	return v
}
