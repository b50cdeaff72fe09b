package main

import "github.com/linalgd/linalgd/backend/cpu/internal/_generate/neon"

func (f float) markHits() {
	const (
		signature = "(hits *byte, values, thresholds *T, rows, groups int, keep, flip uint64, perRow bool)"
		doc       = "is [markHits]. A score is a value with its bits and-ed with keep and xor-ed with flip."

		keep, flip, bitValues neon.V = 8, 9, 10
	)
	scores, limits := neon.Vectors(0, 8/f.Count()), neon.Vectors(4, 8/f.Count())
	f.function("markHits", signature, doc, func(a *neon.Asm) {
		hits, values, thresholds, rows, perRow := a.Arg("hits"), a.Arg("values"), a.Arg("thresholds"), a.Arg("rows"), a.Reg()
		a.Splat(neon.D, keep, a.Arg("keep"))
		a.Splat(neon.D, flip, a.Arg("flip"))
		a.BitValues(bitValues)
		group := func(limit func(i int) neon.V) {
			a.LoadNext(scores, neon.VectorBytes, values)
			for i, score := range scores {
				a.Vec("VAND", neon.B, score, score, keep)
				a.Vec("VEOR", neon.B, score, score, flip)
				a.Float("fcmge", f.Lanes, score, limit(i), score) // false for NaN
			}
			a.StoreMisses(f.Lanes, scores, bitValues, hits)
		}
		a.Op("MOVBU %s, %v", a.Slot("perRow"), perRow)
		a.IfBit(perRow, 0, func() {
			a.Repeat("row", rows, 1, func() {
				a.SplatNext(f.Lanes, limits[:1], thresholds)
				a.Repeat("group", a.Arg("groups"), 1, func() { group(func(int) neon.V { return limits[0] }) })
			})
			a.Return()
		})
		a.Repeat("row", rows, 1, func() {
			at := a.Clone(thresholds)
			a.Repeat("group", a.Arg("groups"), 1, func() {
				a.LoadNext(limits, neon.VectorBytes, at)
				group(func(i int) neon.V { return limits[i] })
			})
		})
		a.Return()
	})
}

func (f float) argmax() {
	const (
		signature = "(scores, bestRows *byte, values *T, rows, runs, stride, first int, flip uint64) (sawNaN bool)"
		doc       = "is [argmax] for rows of so many runs of 32 bytes.\nA score is a value with its bits xor-ed with flip."

		flip, one, row, test, ordered neon.V = 6, 7, 8, 9, 10
	)
	best, bestRow, next := neon.Vectors(0, 2), neon.Vectors(2, 2), neon.Vectors(4, 2)
	f.function("argmax", signature, doc, func(a *neon.Asm) {
		scores, bestRows, values, stride, first := a.Arg("scores"), a.Arg("bestRows"), a.Arg("values"), a.Arg("stride"), a.Arg("first")
		a.Splat(neon.D, flip, a.Arg("flip"))
		a.Splat(neon.S, one, a.Const(1))
		a.Splat(neon.S, ordered, a.Const(-1))
		a.Repeat("run", a.Arg("runs"), 1, func() {
			at := a.Clone(values)
			a.LoadVectors(best, scores, 0)
			a.LoadVectors(bestRow, bestRows, 0)
			a.Splat(neon.S, row, first)
			a.Repeat("row", a.Arg("rows"), 1, func() {
				a.LoadVectors(next, at, 0)
				for i, score := range next {
					a.Vec("VEOR", neon.B, score, score, flip)
					a.Float("fcmgt", f.Lanes, test, score, best[i]) // false for a tie or a NaN
					a.Vec("VBIT", neon.B, best[i], score, test)
					a.Vec("VBIT", neon.B, bestRow[i], row, test)
					a.Float("fcmeq", f.Lanes, test, score, score)
					a.Vec("VAND", neon.B, ordered, ordered, test)
				}
				a.Vec("VADD", neon.S, row, row, one)
				a.Add(at, stride)
			})
			a.StoreNext(best, neon.VectorBytes, scores)
			a.StoreNext(bestRow, neon.VectorBytes, bestRows)
			a.AddConst(values, pairBytes)
		})
		low, high := a.Reg(), a.Reg()
		a.Op("VMOV V%d.D[0], %v", ordered, low)
		a.Op("VMOV V%d.D[1], %v", ordered, high)
		a.Op("AND %v, %v", high, low)
		a.Op("CMN $1, %v", low)
		a.Op("CSET NE, %v", low)
		a.Op("MOVB %v, %s", low, a.Slot("sawNaN"))
		a.Return()
	})
}
