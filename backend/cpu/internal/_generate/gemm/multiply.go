package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// mr is the rows of a tile. With two vectors a row, its sums take 12 of the 16
// registers, and leave two for Y, one for X and one for the edge's mask.
const mr = 6

// The bits of the flags argument, as package gemm numbers them.
const (
	accumulate = 1 << iota
	scale
	addRows
	addScalars
)

// strip is the registers that live while a tile moves along mr rows.
type strip struct {
	float
	x                             Op
	out, c, panel, cols, ldx, ldy Register
}

func (f float) multiply() {
	begin("multiply"+f.suffix, fmt.Sprintf("func(out, x, y, c, next *%[1]s, mask *int32, "+
		"rows, cols, depth, ldo, ldx, ldy, ldc, panel, ahead, aheadStep, aheadTurn, ldn, nextRows, nextEach, flags int, alpha, beta %[1]s)", f.name))
	s := strip{float: f, x: arg("x"), out: GP64(), c: GP64(), panel: GP64(), cols: GP64(), ldx: load("ldx"), ldy: load("ldy")}

	Label("strip")
	MOVQ(arg("out"), s.out)
	MOVQ(arg("c"), s.c)
	MOVQ(arg("y"), s.panel)
	MOVQ(arg("cols"), s.cols)
	each := load("nextEach")
	CMPQ(each, arg("nextRows"))
	CMOVQGT(arg("nextRows"), each)
	MOVQ(each, arg("nextEach"))
	SUBQ(each, arg("nextRows"))
	for rows := mr; rows > 0; rows-- {
		name := fmt.Sprint("rows", rows)
		CMPQ(arg("rows"), U8(rows))
		unless(name+"_not", JL, func() {
			s.sweep(name, rows)
			JMP(LabelRef("next"))
		})
	}

	Label("next")
	advanceStrip(arg("out"), "ldo")
	advanceStrip(arg("x"), "ldx")
	advanceStrip(arg("c"), "ldc")
	step := load("ldn")
	IMULQ(arg("nextEach"), step)
	ADDQ(step, arg("next"))
	SUBQ(U8(mr), arg("rows"))
	JG(LabelRef("strip"))
	end()
}

// advanceStrip moves a pointer down by the rows of a strip.
func advanceStrip(pointer Op, stride string) {
	step := GP64()
	MOVQ(arg(stride), step) // go vet takes IMUL3Q of an argument for a 4-byte read
	IMUL3Q(U8(mr), step, step)
	ADDQ(step, pointer)
}

// sweep emits the whole tiles of a strip, and then its edge.
func (s strip) sweep(name string, rows int) {
	while(name+"_whole", s.cols, 2*s.lanes(), func() {
		s.fetchNext(name)
		tile{strip: s, name: name + "_whole", rows: rows, vectors: 2}.emit()
		ADDQ(U8(2*vectorBytes), s.out)
		ADDQ(arg("panel"), s.panel)
		TESTQ(U32(addScalars), arg("flags"))
		unless(name+"_c_stays", JNZ, func() { ADDQ(U8(2*vectorBytes), s.c) })
	})
	TESTQ(s.cols, s.cols)
	JZ(LabelRef("next"))
	mask := YMM()
	VMOVUPS(Mem{Base: load("mask")}, mask)
	CMPQ(s.cols, U8(s.lanes()))
	unless(name+"_narrow", JLE, func() {
		tile{strip: s, name: name + "_wide", rows: rows, vectors: 2, mask: mask}.emit()
		JMP(LabelRef("next"))
	})
	tile{strip: s, name: name + "_narrow", rows: rows, vectors: 1, mask: mask}.emit()
}

// fetchNext prefetches a tile's columns of the strip's share of the next block of Y.
func (s strip) fetchNext(name string) {
	rows := load("nextEach")
	TESTQ(rows, rows)
	unless(name+"_fetched", JZ, func() {
		at := load("next")
		ADDQ(s.out, at)
		SUBQ(arg("out"), at)
		repeat(name+"_fetch", rows, func() {
			PREFETCHT1(Mem{Base: at})
			ADDQ(arg("ldn"), at)
		})
	})
}
