package main

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// ruleFields names the places in an argreduce.rule, in order.
var ruleFields = []string{"keep", "flip", "inf", "nan", "low", "high", "inside"}

// ruleParameters follow a kernel's source.
const ruleParameters = "r *[7]int64, matches bool, ahead int"

// element is what keys are made of.
type element struct {
	key
	class string // "integer" or "float"
	size  int
}

// loader returns the keys of the elements in memory.
type loader func(from operand.Mem) reg.VecVirtual

// field returns a vector filled with a field of the parameter r.
func (k key) field(name string) reg.VecVirtual {
	v := k.vector()
	k.broadcast(operand.Mem{Base: lanes.Int("r"), Disp: 8 * slices.Index(ruleFields, name)}, v)
	return v
}

// withLoader emits body with a loader that applies the rule's range, and again
// with one that does not.
func (e element) withLoader(body func(load loader)) {
	convert := e.integerKey
	if e.class == "float" {
		convert = e.floatKey
	}
	toKey := convert()
	lanes.Either("matches", func(matches bool) {
		match := func(reg.VecVirtual) {}
		if matches {
			match = e.match()
		}
		body(func(from operand.Mem) reg.VecVirtual {
			x := e.loadAtTop(from)
			toKey(x)
			match(x)
			return x
		})
	})
}

// loadAtTop puts an element in the top of each lane.
func (e element) loadAtTop(from operand.Mem) reg.VecVirtual {
	if e.size == e.width {
		return e.load(from)
	}
	x := e.vector()
	if e.size == 1 {
		build.VPMOVZXBD(from, x)
	} else {
		build.VPMOVZXWD(from, x)
	}
	build.VPSLLD(operand.U8(32-8*e.size), x, x)
	return x
}

// The next three load the fields that they need, and return a step that converts
// a vector in place.

func (k key) integerKey() func(x reg.VecVirtual) {
	keep, flip, zero := k.field("keep"), k.field("flip"), k.constant(0)
	return func(x reg.VecVirtual) {
		sign := k.vector()
		k.and(keep, x, sign)
		k.negateBy(k, sign, zero, x)
		k.xor(flip, x, x)
	}
}

func (k key) floatKey() func(x reg.VecVirtual) {
	keep, flip, inf, nan, magnitude := k.field("keep"), k.field("flip"), k.field("inf"), k.field("nan"), k.greatest()
	negate := func(sign, x reg.VecVirtual) { build.VPSIGND(sign, x, x) } // sign is 0 only where x is
	if k != (key{avx2, 4}) {
		zero := k.constant(0)
		negate = func(sign, x reg.VecVirtual) { k.negateBy(k, sign, zero, x) }
	}
	return func(x reg.VecVirtual) {
		sign := k.vector()
		k.and(keep, x, sign)
		k.xor(flip, sign, sign)
		k.and(magnitude, x, x)
		isNaN := k.greater(x, inf)
		negate(sign, x)
		k.blend(k, isNaN, nan, x, x)
	}
}

func (k key) match() func(x reg.VecVirtual) {
	// AVX2 has no registers left for these.
	spare := func(name string) operand.Op {
		if k.instructionSet == avx512 {
			return k.field(name)
		}
		local := build.AllocLocal(k.bytes)
		build.VMOVUPS(k.field(name), local)
		return local
	}
	low, high, inside := k.field("low"), spare("high"), spare("inside")
	return func(x reg.VecVirtual) {
		k.either(k, k.greater(low, x), k.greater(x, high), x)
		k.xor(inside, x, x)
	}
}

// pair is the vectors that one turn of a loop takes.
const pair = 2

// overlapping emits a loop over n keys, a pair of vectors at a time. The last
// turn overlaps the one before, so that it ends with the keys.
func (k key) overlapping(n reg.Register, turn func(i reg.Register)) {
	build.SUBQ(operand.U8(pair*k.lanes()), n)
	lanes.For(n, pair*k.lanes(), turn)
	turn(n)
}

func (e element) begin(twin, signature string) {
	e.key.begin(fmt.Sprint(e.class, twin, 8*e.size), "portable"+twin, signature)
}

func (e element) keys() {
	e.begin("Keys", "func(dst []K, src []byte, "+ruleParameters+") K")
	dst, src, ahead := lanes.Base("dst"), lanes.Base("src"), lanes.Int("ahead")
	build.ADDQ(src, ahead)
	tops := [pair]reg.VecVirtual{e.least(), e.least()}
	e.withLoader(func(load loader) {
		e.overlapping(lanes.Len("dst"), func(i reg.Register) {
			e.prefetch(operand.Mem{Base: ahead, Index: i, Scale: uint8(e.size)})
			for v, top := range tops {
				x := load(operand.Mem{Base: src, Index: i, Scale: uint8(e.size), Disp: v * e.lanes() * e.size})
				build.VMOVUPS(x, e.at(dst, i, v*e.lanes()))
				e.max(x, top)
			}
		})
	})
	e.max(tops[1], tops[0])
	build.Store(e.spreadMax(tops[0]), build.ReturnIndex(0))
	lanes.Return()
}

// columns takes a pair of vectors of columns at a time down all the rows.
func (e element) columns() {
	e.begin("Columns", "func(best, places []K, firstRow K, rows, start, pitch int, src []byte, "+ruleParameters+")")
	best, places, src := lanes.Base("best"), lanes.Base("places"), lanes.Base("src")
	pitch, ahead := lanes.Int("pitch"), lanes.Int("ahead")
	build.ADDQ(lanes.Int("start"), src)
	e.withLoader(func(load loader) {
		e.overlapping(lanes.Len("best"), func(column reg.Register) {
			var top, place [pair]reg.VecVirtual
			for v := range top {
				top[v], place[v] = e.load(e.at(best, column, v*e.lanes())), e.load(e.at(places, column, v*e.lanes()))
			}
			from, left, row, down := build.GP64(), lanes.Int("rows"), e.fill("firstRow"), lanes.NewLabel("down")
			build.LEAQ(operand.Mem{Base: src, Index: column, Scale: uint8(e.size)}, from)
			lanes.Mark(down)
			e.prefetch(lanes.At(from, ahead, 0))
			for v := range top {
				e.keepBest(load(operand.Mem{Base: from, Disp: v * e.lanes() * e.size}), row, top[v], place[v])
			}
			e.add(e.constant(1), row, row)
			build.ADDQ(pitch, from)
			build.DECQ(left)
			build.JNZ(down)
			for v := range top {
				build.VMOVUPS(top[v], e.at(best, column, v*e.lanes()))
				build.VMOVUPS(place[v], e.at(places, column, v*e.lanes()))
			}
		})
	})
	lanes.Return()
}

// keepBest replaces top and place with x and row, in the lanes where x is greater.
func (k key) keepBest(x, row, top, place reg.VecVirtual) {
	above := k.greater(x, top)
	k.blend(k, above, row, place, place)
	if k.hasMax() {
		k.max(x, top) // it need not wait for the comparison
	} else {
		k.blend(k, above, x, top, top)
	}
}

// prefetch fetches as many cache lines as the elements of a turn take.
func (e element) prefetch(from operand.Mem) {
	for at := 0; at < pair*e.lanes()*e.size; at += 64 {
		build.PREFETCHT0(from.Offset(at))
	}
}
