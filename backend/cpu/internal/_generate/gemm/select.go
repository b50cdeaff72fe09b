package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// Predicates of the comparison instructions.
const (
	unordered      = 0x03
	notLessOrEqual = 0x16 // true for NaN
	greater        = 0x1e // false for NaN
)

// sift emits the comparison of each group of 8 scores with its bars, for a byte
// of hits. A score is a value with its bits and-ed with keep and xor-ed with flip.
func (f float) sift() {
	begin("sift"+f.suffix, fmt.Sprintf("func(hits *byte, values, bars *%s, rows, groups int, keep, flip uint64, barPerRow bool)", f.name))
	hits, values, bars, rows := load("hits"), load("values"), load("bars"), load("rows")
	keep, flip := YMM(), YMM()
	VBROADCASTSD(arg("keep"), keep)
	VBROADCASTSD(arg("flip"), flip)
	group := func(bar func(v int) Op) {
		var all GPVirtual
		for v := range 8 / f.lanes() {
			score, bits := YMM(), GP32()
			VANDPS(Mem{Base: values, Disp: v * vectorBytes}, keep, score)
			VXORPS(flip, score, score)
			f.cmp(U8(notLessOrEqual), bar(v), score, score)
			f.signs(score, bits)
			if v > 0 {
				SHLL(U8(f.lanes()), bits)
				ORL(all, bits)
			}
			all = bits
		}
		MOVB(all.As8(), Mem{Base: hits})
		INCQ(hits)
		ADDQ(U8(8*f.size), values)
	}
	CMPB(arg("barPerRow"), U8(0))
	unless("by_column", JE, func() {
		repeat("row", rows, func() {
			bar := f.splat(Mem{Base: bars})
			repeat("row_group", load("groups"), func() { group(func(int) Op { return bar }) })
			ADDQ(U8(f.size), bars)
		})
		end()
	})
	repeat("column", rows, func() {
		bar := clone(bars)
		repeat("column_group", load("groups"), func() {
			group(func(v int) Op { return Mem{Base: bar, Disp: v * vectorBytes} })
			ADDQ(U8(8*f.size), bar)
		})
	})
	end()
}

// lead emits the running maximum of each column's scores, and the row it came
// from. A score is a value with its bits xor-ed with flip.
func (f float) lead() {
	begin("lead"+f.suffix, fmt.Sprintf(
		"func(scores, leaders *byte, values *%s, rows, vectors, stride, first int, flip uint64) (sawNaN bool)", f.name))
	scores, leaders, values, stride := load("scores"), load("leaders"), load("values"), load("stride")
	flip, first, one, nans := YMM(), YMM(), constant(1), f.zeros(1)[0]
	VBROADCASTSD(arg("flip"), flip)
	VMOVQ(arg("first"), first.AsX())
	VPBROADCASTD(first.AsX(), first)
	repeat("vector", load("vectors"), func() {
		best, leader, row, at := YMM(), YMM(), YMM(), clone(values)
		VMOVUPS(Mem{Base: scores}, best)
		VMOVUPS(Mem{Base: leaders}, leader)
		VMOVUPS(first, row)
		repeat("row", load("rows"), func() {
			score, wins, isNaN := YMM(), YMM(), YMM()
			VXORPS(Mem{Base: at}, flip, score)
			f.cmp(U8(greater), best, score, wins)
			f.max(best, score, best) // keeps best on a tie or a NaN
			VPAND(row, wins, wins)
			VPMAXSD(wins, leader, leader) // rows only rise
			f.cmp(U8(unordered), score, score, isNaN)
			VORPS(isNaN, nans, nans)
			VPADDD(one, row, row)
			ADDQ(stride, at)
		})
		VMOVUPS(best, Mem{Base: scores})
		VMOVUPS(leader, Mem{Base: leaders})
		for _, r := range []Register{scores, leaders, values} {
			ADDQ(U8(vectorBytes), r)
		}
	})
	saw := GP8()
	VPTEST(nans, nans)
	SETNE(saw)
	Store(saw, Return("sawNaN"))
	end()
}
