package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// pack emits the copy of each cache line of each row to its own panel.
func pack() {
	begin("packLines", "func(dst, src *byte, rows, panels, lds, panel int)")
	dst, src, lds, panel := load("dst"), load("src"), load("lds"), load("panel")
	repeat("row", load("rows"), func() {
		to, from := clone(dst), clone(src)
		repeat("line", load("panels"), func() {
			PREFETCHT0(Mem{Base: from, Index: lds, Scale: 4})
			for v := range 2 {
				r := YMM()
				VMOVUPS(Mem{Base: from, Disp: v * vectorBytes}, r)
				VMOVUPS(r, Mem{Base: to, Disp: v * vectorBytes})
			}
			ADDQ(U8(lineBytes), from)
			ADDQ(panel, to)
		})
		ADDQ(U8(lineBytes), dst)
		ADDQ(lds, src)
	})
	end()
}

// transpose emits the transposition of down×across squares, a vector to a side.
func (f float) transpose() {
	begin("transpose"+f.suffix, fmt.Sprintf("func(dst, src *%s, down, across, ldd, lds, ahead int)", f.name))
	dst, src, ldd, lds, ahead := load("dst"), load("src"), load("ldd"), load("lds"), load("ahead")
	half := f.lanes() / 2
	repeat("down", load("down"), func() {
		to, from := clone(dst), clone(src)
		repeat("across", load("across"), func() {
			// Loads put row i beside row i+half, so no shuffle crosses a vector's middle.
			var sides [2][]VecVirtual
			row := clone(from)
			for i := range f.lanes() {
				PREFETCHT0(Mem{Base: row, Index: ahead, Scale: 1})
				for side := range sides {
					at := Mem{Base: row, Disp: side * vectorBytes / 2}
					if i < half {
						sides[side] = append(sides[side], YMM())
						VMOVUPS(at, sides[side][i].AsX())
					} else {
						VINSERTF128(U8(1), at, sides[side][i-half], sides[side][i-half])
					}
				}
				ADDQ(lds, row)
			}
			for _, side := range sides {
				for _, column := range transposeHalves(side) {
					VMOVUPS(column, Mem{Base: to})
					ADDQ(ldd, to)
				}
			}
			ADDQ(U8(vectorBytes), from)
		})
		ADDQ(U8(vectorBytes), dst)
		LEAQ(Mem{Base: src, Index: lds, Scale: uint8(f.lanes())}, src)
	})
	end()
}

// transposeHalves transposes the square in each half of two or four vectors.
func transposeHalves(r []VecVirtual) []VecVirtual {
	interleave := func(low, high func(...Op), a, b VecVirtual) []VecVirtual {
		l, h := YMM(), YMM()
		low(b, a, l)
		high(b, a, h)
		return []VecVirtual{l, h}
	}
	if len(r) == 2 {
		return interleave(VUNPCKLPD, VUNPCKHPD, r[0], r[1])
	}
	a, b := interleave(VUNPCKLPS, VUNPCKHPS, r[0], r[1]), interleave(VUNPCKLPS, VUNPCKHPS, r[2], r[3])
	return append(transposeHalves([]VecVirtual{a[0], b[0]}), transposeHalves([]VecVirtual{a[1], b[1]})...)
}

// halves emits the conversions between float32 and the 16-bit types, for groups
// of 8 elements.
func halves() {
	widen := func(name string, convert func(from Mem, to Register)) {
		begin("widen"+name, "func(dst *float32, src *uint16, groups int)")
		dst, src := load("dst"), load("src")
		repeat("group", load("groups"), func() {
			r := YMM()
			convert(Mem{Base: src}, r)
			VMOVUPS(r, Mem{Base: dst})
			ADDQ(U8(vectorBytes/2), src)
			ADDQ(U8(vectorBytes), dst)
		})
		end()
	}
	widen("F16", func(from Mem, to Register) { VCVTPH2PS(from, to) })
	widen("BF16", func(from Mem, to Register) {
		VPMOVZXWD(from, to)
		VPSLLD(U8(16), to, to)
	})

	const narrowing = "func(dst *uint16, src *float32, groups int)"
	narrow := func(convert func(from VecVirtual, to Mem)) {
		dst, src := load("dst"), load("src")
		repeat("group", load("groups"), func() {
			r := YMM()
			VMOVUPS(Mem{Base: src}, r)
			convert(r, Mem{Base: dst})
			ADDQ(U8(vectorBytes), src)
			ADDQ(U8(vectorBytes/2), dst)
		})
		end()
	}
	const nearestEven = 0
	begin("narrowF16", narrowing)
	narrow(func(from VecVirtual, to Mem) { VCVTPS2PH(U8(nearestEven), from, to) })

	begin("narrowBF16", narrowing)
	one, underHalf, quiet := avx2.constant(1), avx2.constant(0x7fff), avx2.constant(0x40<<16)
	narrow(func(from VecVirtual, to Mem) {
		rounded, isNaN, high := YMM(), YMM(), XMM()
		VPSRLD(U8(16), from, rounded)
		VPAND(one, rounded, rounded)
		VPADDD(underHalf, rounded, rounded)
		VPADDD(from, rounded, rounded)
		VCMPPS(U8(unordered), from, from, isNaN)
		VPOR(quiet, from, from)
		VBLENDVPS(isNaN, from, rounded, rounded)
		VPSRLD(U8(16), rounded, rounded)
		VEXTRACTI128(U8(1), rounded, high)
		VPACKUSDW(high, rounded.AsX(), high)
		VMOVDQU(high, to)
	})
}

func (v vectors) constant(bits uint32) VecVirtual {
	scalar, r := GP32(), v.vector()
	MOVL(U32(bits), scalar)
	VMOVD(scalar, r.AsX())
	VPBROADCASTD(r.AsX(), r)
	return r
}
