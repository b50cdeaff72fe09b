package main

import (
	"fmt"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type instruction = func(...operand.Op)

// movers emits the routines that only move data. AVX-512 uses them too.
func movers() {
	build.TEXT("fence", build.NOSPLIT, "func()")
	declare("fence", "func()", "orders streamed stores before later ones.")
	build.SFENCE()
	build.RET()
	spread(1, build.VPBROADCASTB)
	spread(2, build.VPBROADCASTW)
	spread(4, build.VPBROADCASTD)
	spread(8, build.VPBROADCASTQ)
	spread(16, func(ops ...operand.Op) { build.VBROADCASTI128(ops[0], ops[1]) })
	transpose(2, build.VPUNPCKLWD, build.VPUNPCKHWD)
	transpose(4, build.VPUNPCKLDQ, build.VPUNPCKHDQ)
	transpose(8, build.VPUNPCKLQDQ, build.VPUNPCKHQDQ)
	transpose(16, nil, nil)
}

func beginMover(name string, size int, signature, doc string) {
	name = fmt.Sprint(name, 8*size)
	build.TEXT(name, build.NOSPLIT, signature)
	declare(name, signature, "is: "+doc)
}

func spread(size int, broadcast instruction) {
	beginMover("spread", size, "func(dst, src []byte, rows, pitch, stride int)",
		"dst[r][c] = src[r][0] for every r and c. It overwrites up to 31 bytes more.")
	dst, src, pitch, stride := lanes.Base("dst"), lanes.Base("src"), lanes.Int("pitch"), lanes.Int("stride")
	lanes.For(lanes.Int("rows"), 1, func(reg.Register) {
		v := build.YMM()
		broadcast(operand.Mem{Base: src}, v)
		lanes.For(pitch, lanes.Bytes, func(i reg.Register) { build.VMOVDQU(v, lanes.At(dst, i, 0)) })
		build.ADDQ(pitch, dst)
		build.ADDQ(stride, src)
	})
	lanes.Return()
}

// transpose moves blocks of n columns and 2n rows, where n elements fill half a
// vector. Interleaving log₂n times leaves row r and row r+n in vector r.
func transpose(size int, interleaveLow, interleaveHigh instruction) {
	beginMover("transpose", size, "func(dst, src []byte, columns []int, rows, pitch, ahead int)",
		"dst[r][c] = src[columns[c]+r], for columns that fill 16 bytes and rows that fill 32.")
	n := 16 / size
	dst, src, columns, pitch := lanes.Base("dst"), lanes.Base("src"), lanes.Base("columns"), lanes.Int("pitch")
	ahead := lanes.Int("ahead")
	rows, _ := build.Param("rows").Resolve()
	lanes.For(lanes.Len("columns"), n, func(c reg.Register) {
		to := build.GP64()
		build.MOVQ(dst, to)
		build.ADDQ(operand.U8(16), dst)
		from := build.GP64()
		build.MOVQ(src, from)
		lanes.For(rows.Addr, 2*n, func(reg.Register) {
			v := make([]reg.VecVirtual, n)
			for i := range v {
				at := build.GP64()
				build.IMUL3Q(operand.U8(size), operand.Mem{Base: columns, Index: c, Scale: 8, Disp: 8 * i}, at)
				build.ADDQ(from, at)
				v[i] = lanes.Load(operand.Mem{Base: at})
				build.PREFETCHT0(lanes.At(at, ahead, 0))
			}
			for width := 1; width < n; width *= 2 {
				next := make([]reg.VecVirtual, n)
				for i := range n / 2 {
					next[2*i], next[2*i+1] = build.YMM(), build.YMM()
					interleaveLow(v[i+n/2], v[i], next[2*i])
					interleaveHigh(v[i+n/2], v[i], next[2*i+1])
				}
				v = next
			}
			for r := range 2 * n {
				if r < n {
					build.VMOVDQU(v[r].AsX(), operand.Mem{Base: to})
				} else {
					build.VEXTRACTI128(operand.U8(1), v[r-n], operand.Mem{Base: to})
				}
				build.ADDQ(pitch, to)
			}
			build.ADDQ(operand.U8(lanes.Bytes), from)
		})
	})
	lanes.Return()
}
