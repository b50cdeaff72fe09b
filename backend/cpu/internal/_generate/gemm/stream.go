package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// streamDepth is the depth of a stream kernel.
const streamDepth = 8

// stream emits out += x·y, for a Y in place of whole tiles. It takes each
// tile's columns through every strip of X before the next, so that Y is drawn from
// memory at an even rate, behind the arithmetic.
func (f float) stream() {
	begin("stream"+f.suffix+f.set, fmt.Sprintf("func(out, x, y *%s, rows, tiles, ldo, ldx, ldy int)", f.name))
	out, x := load("out"), GP64()
	s := strip{float: f, out: GP64(), x: x, panel: load("y"), ldx: load("ldx"), ldy: load("ldy")}
	repeat("tile", arg("tiles"), func() {
		MOVQ(out, s.out)
		MOVQ(arg("x"), x)
		left := load("rows")
		while("strip", left, mr, func() {
			tile{strip: s, name: "strip", rows: mr, across: f.perTile}.update()
			advanceRows(s.out, "ldo", mr)
			advanceRows(x, "ldx", mr)
		})
		for rows := mr - 1; rows > 0; rows-- {
			name := fmt.Sprint("rows", rows)
			CMPQ(left, U8(rows))
			unless(name+"_not", JNE, tile{strip: s, name: name, rows: rows, across: f.perTile}.update)
		}
		ADDQ(U32(f.tileBytes()), out)
		ADDQ(U32(f.tileBytes()), s.panel)
	})
	end()
}

// update adds a tile's terms to what out holds, in the order that emit does.
func (t tile) update() {
	t.start()
	for p := range streamDepth {
		if t.rows == mr {
			t.fetchY(p, max(4, 3*t.lines()))
		}
		t.step(p)
	}
	t.accumulate()
	t.store()
}
