package main

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// instructionSet is all that differs between AVX2 and AVX-512. A mask selects lanes:
// with AVX2 it is a vector of which only the sign bits count, and with AVX-512 a mask
// register.
type instructionSet struct {
	name   string
	bytes  int // of a vector
	vector func() reg.VecVirtual
	mask   func() reg.Register

	and, xor func(a, b, dst operand.Op)
	blend    func(k key, mask, ifSet, ifClear, dst operand.Op)
	// negateBy negates the lanes of x in which sign is negative.
	negateBy func(k key, sign, zero, x reg.VecVirtual)
	// either sets x to all ones in the lanes of either mask, and to 0 in the others.
	either func(k key, a, b, x reg.Register)
	// maskBits moves a mask to a general register, a bit for each lane.
	maskBits func(k key, mask, bits operand.Op)
	// joinMasks is maskBits for the masks of findBytes of keys. It returns how many of
	// the 32 bits each key has.
	joinMasks func(k key, masks []reg.Register, bits reg.Register) int
	findBytes func(k key) int
	// swap exchanges neighbouring groups of 16 or 32 bytes.
	swap func(bytes int, v, dst operand.Op)
}

var avx2 = &instructionSet{
	name: "AVX2", bytes: 32, vector: build.YMM, mask: func() reg.Register { return build.YMM() },
	and: build.VPAND, xor: build.VPXOR,
	blend: func(k key, mask, ifSet, ifClear, dst operand.Op) {
		byWidth(k, build.VBLENDVPS, build.VBLENDVPD)(mask, ifSet, ifClear, dst)
	},
	negateBy: func(k key, sign, zero, x reg.VecVirtual) {
		negated := build.YMM()
		k.sub(x, zero, negated)
		k.blend(k, sign, negated, x, x)
	},
	either:    func(_ key, a, b, x reg.Register) { build.VPOR(a, b, x) },
	maskBits:  func(k key, mask, bits operand.Op) { byWidth(k, build.VMOVMSKPS, build.VMOVMSKPD)(mask, bits) },
	findBytes: func(key) int { return 128 },
	joinMasks: func(k key, masks []reg.Register, bits reg.Register) int {
		order := build.YMM() // undoes the packing, which works on half a vector at a time
		build.VPMOVZXBD(lanes.Bits(8, 0x0703060205010400), order)
		build.VPACKSSDW(masks[1], masks[0], masks[0])
		build.VPACKSSDW(masks[3], masks[2], masks[2])
		build.VPACKSSWB(masks[2], masks[0], masks[0])
		build.VPERMD(masks[0], order, masks[0])
		build.VPMOVMSKB(masks[0], bits)
		return k.width / 4
	},
	swap: func(_ int, v, dst operand.Op) { build.VPERM2I128(operand.U8(1), v, v, dst) },
}

var avx512 = &instructionSet{
	name: "AVX512", bytes: 64, vector: build.ZMM, mask: func() reg.Register { return build.K() },
	and: func(a, b, dst operand.Op) { build.VPANDD(a, b, dst) },
	xor: func(a, b, dst operand.Op) { build.VPXORD(a, b, dst) },
	blend: func(k key, mask, ifSet, ifClear, dst operand.Op) {
		byWidth(k, build.VPBLENDMD, build.VPBLENDMQ)(ifSet, ifClear, mask, dst)
	},
	negateBy: func(k key, sign, zero, x reg.VecVirtual) { k.sub(x, zero, k.greater(zero, sign), x) },
	either: func(k key, a, b, x reg.Register) {
		build.KORW(a, b, b)
		byWidth(k, build.VPMOVM2D, build.VPMOVM2Q)(b, x)
	},
	maskBits:  func(_ key, mask, bits operand.Op) { build.KMOVW(mask, bits) },
	findBytes: func(k key) int { return 32 * k.width },
	joinMasks: func(k key, masks []reg.Register, bits reg.Register) int {
		if k.width == 8 {
			build.KUNPCKBW(masks[0], masks[1], masks[0])
			build.KUNPCKBW(masks[2], masks[3], masks[1])
		}
		build.KUNPCKWD(masks[0], masks[1], masks[0])
		build.KMOVD(masks[0], bits)
		return 1
	},
	swap: func(bytes int, v, dst operand.Op) {
		build.VSHUFI32X4(map[int]operand.U8{16: 0b10_11_00_01, 32: 0b01_00_11_10}[bytes], v, v, dst)
	},
}
