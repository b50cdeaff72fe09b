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

// markHits emits the comparison of each group of 8 scores with its thresholds, for a byte
// of hits. A score is a value with its bits and-ed with keep and xor-ed with flip.
func (f float) markHits() {
	begin("markHits"+f.suffix, fmt.Sprintf("func(hits *byte, values, thresholds *%s, rows, groups int, keep, flip uint64, perRow bool)", f.name))
	hits, values, thresholds, rows := load("hits"), load("values"), load("thresholds"), load("rows")
	keep, flip := YMM(), YMM()
	VBROADCASTSD(arg("keep"), keep)
	VBROADCASTSD(arg("flip"), flip)
	group := func(threshold func(v int) Op) {
		var all GPVirtual
		for v := range 8 / f.lanes() {
			score, bits := YMM(), GP32()
			VANDPS(Mem{Base: values, Disp: v * vectorBytes}, keep, score)
			VXORPS(flip, score, score)
			f.cmp(U8(notLessOrEqual), threshold(v), score, score)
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
	CMPB(arg("perRow"), U8(0))
	unless("by_column", JE, func() {
		repeat("row", rows, func() {
			threshold := f.splat(Mem{Base: thresholds})
			repeat("row_group", load("groups"), func() { group(func(int) Op { return threshold }) })
			ADDQ(U8(f.size), thresholds)
		})
		end()
	})
	repeat("column", rows, func() {
		threshold := clone(thresholds)
		repeat("column_group", load("groups"), func() {
			group(func(v int) Op { return Mem{Base: threshold, Disp: v * vectorBytes} })
			ADDQ(U8(8*f.size), threshold)
		})
	})
	end()
}

// argmax emits the running maximum of each column's scores, and the row it came from, for
// rows of so many runs of 32 bytes. A score is a value with its bits xor-ed with flip.
func (f float) argmax() {
	begin("argmax"+f.suffix+f.set, fmt.Sprintf(
		"func(scores, bestRows *byte, values *%s, rows, runs, stride, first int, flip uint64) (sawNaN bool)", f.name))
	scores, bestRows, values, stride, runs := load("scores"), load("bestRows"), load("values"), load("stride"), load("runs")
	flip, first, one, nans := f.vector(), f.vector(), f.constant(1), GP32()
	VBROADCASTSD(arg("flip"), flip)
	VMOVQ(arg("first"), first.AsX())
	VPBROADCASTD(first.AsX(), first)
	XORL(nans, nans)
	// An odd run that is left after the whole vectors takes the low half of each register.
	for bytes := f.bytes; bytes >= vectorBytes; bytes /= 2 {
		name := fmt.Sprint("bytes", bytes)
		part := func(v VecVirtual) Register {
			if bytes < f.bytes {
				return v.AsY()
			}
			return v
		}
		while(name, runs, bytes/vectorBytes, func() {
			best, bestRow, row, someNaN, at := part(f.vector()), part(f.vector()), part(f.vector()), part(f.zeros(1)[0]), clone(values)
			VMOVUPS(Mem{Base: scores}, best)
			VMOVUPS(Mem{Base: bestRows}, bestRow)
			VMOVUPS(part(first), row)
			repeat(name+"_row", load("rows"), func() {
				score := part(f.vector())
				VXORPS(Mem{Base: at}, part(flip), score)
				f.keepRow(score, best, row, bestRow, someNaN)
				f.max(best, score, best) // keeps best on a tie or a NaN
				VPADDD(part(one), row, row)
				ADDQ(stride, at)
			})
			VMOVUPS(best, Mem{Base: scores})
			VMOVUPS(bestRow, Mem{Base: bestRows})
			ORL(f.nanBits(someNaN), nans)
			for _, r := range []Register{scores, bestRows, values} {
				ADDQ(U8(bytes), r)
			}
		})
	}
	saw := GP8()
	TESTL(nans, nans)
	SETNE(saw)
	Store(saw, Return("sawNaN"))
	end()
}

// keepRow puts row in bestRow where score is above best, and a NaN in someNaN where it is one.
func (f float) keepRow(score, best, row, bestRow, someNaN Register) {
	if f.bytes == lineBytes {
		wins, isNaN := K(), K()
		f.cmp(U8(greater), best, score, wins)
		f.move(row, wins, bestRow)
		f.cmp(U8(unordered), score, score, isNaN)
		f.move(score, isNaN, someNaN)
		return
	}
	wins, isNaN := YMM(), YMM()
	f.cmp(U8(greater), best, score, wins)
	VPAND(row, wins, wins)
	VPMAXSD(wins, bestRow, bestRow) // rows only rise
	f.cmp(U8(unordered), score, score, isNaN)
	VORPS(isNaN, someNaN, someNaN) // all ones is a NaN
}

// nanBits returns a bit for each lane of v that is NaN.
func (f float) nanBits(v Register) Register {
	bits := GP32()
	if f.bytes == lineBytes {
		isNaN := K()
		f.cmp(U8(unordered), v, v, isNaN)
		KMOVW(isNaN, bits)
	} else {
		f.signs(v, bits)
	}
	return bits
}
