package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// turnSteps is the terms that one turn of a packing kernel's loop adds.
const turnSteps = 4

// packer is the registers that live through a packing kernel.
type packer struct {
	strip
	// The kernel prefetches a tile's width of the next block of Y at a time, in the order
	// of memory, and does so `due` more times before the next tile.
	next, due Register
}

// packing emits out += x·y, for a Y in place of whole tiles. It takes each tile's columns
// through every strip of X before the next. The first strip, which has `first` rows, packs
// them as it goes, so that the others find them in L1. Each turn prefetches at most `burst`
// times, so that the next block is drawn from memory evenly, behind the arithmetic.
func (f float) packing() {
	begin("packing"+f.suffix+f.set, fmt.Sprintf("func(out, x, y, packed, next *%s, "+
		"first, strips, tiles, turns, ldo, ldx, ldy, nextRows, burst, rowBytes int)", f.name))
	s := packer{strip{float: f, out: GP64(), x: GP64(), ldx: load("ldx"), ldy: load("ldy")}, load("next"), GP64()}
	s.endRow()
	repeat("tile", arg("tiles"), func() {
		MOVQ(arg("out"), s.out)
		MOVQ(arg("x"), s.x)
		MOVQ(arg("nextRows"), s.due)
		for rows := mr; rows > 0; rows-- {
			name := fmt.Sprint("rows", rows)
			CMPQ(load("first"), U8(rows))
			unless(name+"_not", JNE, func() { s.update(name, rows, true) })
		}
		while("strip", load("strips"), 1, func() { s.update("strip", mr, false) })
		ADDQ(U32(f.tileBytes()), arg("out"))
		ADDQ(U32(f.tileBytes()), arg("y"))
	})
	end()
}

// update adds a tile's terms to what out holds, in the order that [tile.emit] does, and
// moves to the next strip.
func (s packer) update(name string, rows int, packs bool) {
	t := tile{strip: s.strip, name: name, rows: rows, across: s.perTile}
	t.panel = load("y")
	t.start()
	t.eachRow(t.out, "ldo", func(_ int, at Mem) { s.eachLine(at, PREFETCHT0) })
	packed := load("packed")
	repeat(name+"_turn", load("turns"), func() {
		s.fetch(name)
		for p := range turnSteps {
			y, at := make([]Register, t.across), Mem{Base: packed, Disp: p * s.tileBytes()}
			for v := range y {
				if !packs {
					y[v] = t.read(at, v)
					continue
				}
				y[v] = t.read(Mem{Base: t.y}, v)
				VMOVUPS(y[v], at.Offset(v*t.bytes))
			}
			if packs {
				ADDQ(t.ldy, t.y)
			}
			t.addProducts(p, y)
		}
		ADDQ(U32(turnSteps*s.tileBytes()), packed)
		t.advance(turnSteps)
	})
	t.accumulate()
	t.store()
	advanceRows(s.out, "ldo", rows)
	advanceRows(s.x, "ldx", rows)
}

func (s packer) fetch(name string) {
	done := LabelRef(name + "_fetched")
	repeat(name+"_fetch", load("burst"), func() {
		DECQ(s.due)
		JL(done)
		s.eachLine(Mem{Base: s.next}, PREFETCHT1)
		ADDQ(U32(s.tileBytes()), s.next)
		CMPQ(s.next, arg("next"))
		unless(name+"_in_row", JCS, func() {
			SUBQ(arg("rowBytes"), s.next)
			ADDQ(s.ldy, s.next)
			s.endRow()
		})
	})
	Label(string(done))
}

// endRow keeps, in the argument next, the end of the row that is being prefetched.
func (s packer) endRow() {
	end := load("rowBytes")
	ADDQ(s.next, end)
	MOVQ(end, arg("next"))
}

func (v vectors) eachLine(row Mem, prefetch func(Op)) {
	for line := range v.tileLines() {
		prefetch(row.Offset(line * lineBytes))
	}
}
