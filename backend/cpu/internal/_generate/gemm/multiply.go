package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// mr is the rows of a tile.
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
	gap, thirdGap                 Register // from a panel of Y to the next and to the third after it; nil if they touch
}

func (f float) multiply() {
	begin("multiply"+f.suffix+f.set, fmt.Sprintf("func(out, x, y, c, next *%[1]s, mask *int32, "+
		"rows, cols, depth, ldo, ldx, ldy, ldc, panel, ahead, aheadStep, aheadTurn, ldn, nextRows, nextEach, flags int, alpha, beta %[1]s)", f.name))
	s := strip{float: f, x: arg("x"), out: GP64(), c: GP64(), panel: GP64(), cols: GP64(), ldx: load("ldx"), ldy: load("ldy")}
	if f.tileLines() > 1 {
		s.gap, s.thirdGap = load("panel"), GP64()
		LEAQ(Mem{Base: s.gap, Index: s.gap, Scale: 2}, s.thirdGap)
	}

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
		})
	}

	Label("next")
	advanceRows(arg("out"), "ldo", mr)
	advanceRows(arg("x"), "ldx", mr)
	advanceRows(arg("c"), "ldc", mr)
	step := load("ldn")
	IMULQ(arg("nextEach"), step)
	ADDQ(step, arg("next"))
	SUBQ(U8(mr), arg("rows"))
	JG(LabelRef("strip"))
	end()
}

// advanceRows moves a pointer down by so many rows.
func advanceRows(pointer Op, stride string, rows int) {
	step := GP64()
	MOVQ(arg(stride), step) // go vet takes IMUL3Q of an argument for a 4-byte read
	IMUL3Q(U8(rows), step, step)
	ADDQ(step, pointer)
}

// sweep emits the whole tiles of a strip, its edge, and a jump to the next strip.
func (s strip) sweep(name string, rows int) {
	while(name+"_whole", s.cols, s.perTile*s.lanes(), func() {
		s.fetchNext(name)
		tile{strip: s, name: name + "_whole", rows: rows, across: s.perTile}.emit()
		ADDQ(U32(s.tileBytes()), s.out)
		for range s.tileLines() {
			ADDQ(arg("panel"), s.panel)
		}
		TESTQ(U32(addScalars), arg("flags"))
		unless(name+"_c_stays", JNZ, func() { ADDQ(U32(s.tileBytes()), s.c) })
	})
	TESTQ(s.cols, s.cols)
	JZ(LabelRef("next"))
	mask := s.loadMask(Mem{Base: load("mask")})
	for across := s.perTile; across > 0; across-- {
		edge := tile{strip: s, name: fmt.Sprint(name, "_edge", across), rows: rows, across: across, mask: mask}
		CMPQ(s.cols, U8((across-1)*s.lanes()))
		unless(edge.name+"_not", JLE, func() {
			edge.emit()
			JMP(LabelRef("next"))
		})
	}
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
			for line := range s.tileLines() {
				PREFETCHT1(Mem{Base: at, Disp: line * lineBytes})
			}
			ADDQ(arg("ldn"), at)
		})
	})
}
