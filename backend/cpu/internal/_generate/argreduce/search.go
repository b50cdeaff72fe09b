package main

import (
	"fmt"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// find may return a place past the end in place of the length.
func (k key) find() {
	k.begin(fmt.Sprint("find", 8*k.width), "portableFind", "func(keys []K, floor K) int")
	keys, n, floor := lanes.Base("keys"), lanes.Len("keys"), k.fill("floor")
	mask, found := build.GP64(), lanes.NewLabel("found")
	var place reg.Register
	var bitsPerKey int
	lanes.For(n, k.findBytes(k)/k.width, func(i reg.Register) {
		below := make([]reg.Register, k.findBytes(k)/k.bytes)
		for v := range below {
			below[v] = k.greater(floor, k.at(keys, i, v*k.lanes()))
		}
		bitsPerKey = k.joinMasks(k, below, mask.As32())
		build.INCL(mask.As32()) // the first clear bit becomes the first set one
		build.JNZ(found)
		place = i
	})
	build.Store(n, build.ReturnIndex(0))
	lanes.Return()
	lanes.Mark(found)
	build.TZCNTL(mask.As32(), mask.As32())
	if bitsPerKey == 2 {
		build.SHRL(operand.U8(1), mask.As32())
	}
	build.ADDQ(place, mask)
	build.Store(mask, build.ReturnIndex(0))
	lanes.Return()
}

// rows finds each row's greatest key, and then looks for it from the row's end
// to its start, so that no branch depends on the keys.
func (k key) rows() {
	k.begin(fmt.Sprint("rows", 8*k.width), "portableRows", "func(best, places, keys []K, length int)")
	best, places, keys, length := lanes.Base("best"), lanes.Base("places"), lanes.Base("keys"), lanes.Int("length")
	last, used := build.GP64(), build.GP64() // where a row's last vector starts, and its lanes in the row
	build.LEAQ(operand.Mem{Base: length, Disp: -1}, last)
	build.ANDQ(operand.I8(-k.lanes()), last)
	build.MOVQ(length, used)
	build.SUBQ(last, used)
	inRow, least := k.firstLanes(used), k.least()
	lanes.For(lanes.Len("best"), 1, func(row reg.Register) {
		top := k.vector()
		k.blend(k, inRow, k.at(keys, last, 0), least, top)
		lanes.For(last, k.lanes(), func(i reg.Register) { k.max(k.load(k.at(keys, i, 0)), top) })
		k.move(k.spreadMax(top), k.at(best, row, 0))

		i, place, mask, here, loop := build.GP64(), build.GP64(), build.GP64(), build.GP64(), lanes.NewLabel("back")
		build.MOVQ(last, i)
		build.XORL(place.As32(), place.As32())
		lanes.Mark(loop)
		k.maskBits(k, k.equal(top, k.at(keys, i, 0)), mask.As32())
		build.TZCNTL(mask.As32(), here.As32())
		build.ADDQ(i, here)
		build.TESTL(mask.As32(), mask.As32())
		build.CMOVQNE(here, place)
		build.SUBQ(operand.U8(k.lanes()), i)
		build.JGE(loop)
		k.move(k.sized(place), k.at(places, row, 0))
		build.LEAQ(k.at(keys, length, 0), keys)
	})
	lanes.Return()
}

// firstLanes returns the mask of the first n lanes.
func (k key) firstLanes(n reg.Register) reg.Register {
	numbers := k.vector()
	byWidth(k, build.VPMOVZXBD, build.VPMOVZXBQ)(counting, numbers)
	return k.greater(k.spread(n), numbers)
}

// counting is the bytes from 0 to 15.
var counting = func() operand.Mem {
	at := build.GLOBL("counting", build.RODATA|build.NOPTR)
	build.DATA(0, operand.U64(0x0706050403020100))
	build.DATA(8, operand.U64(0x0f0e0d0c0b0a0908))
	return at
}()
