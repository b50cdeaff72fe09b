package main

import "github.com/linalgd/linalgd/backend/cpu/internal/_generate/neon"

// The rows' codes are signed, so the queries' corrections are 0 and both kernels skip them.

// sumWithSDOT multiplies four rows by one query's step in each instruction. Three vectors
// hold two steps of every query.
func (t tile) sumWithSDOT() {
	codes, queries := t.Arg("codes"), neon.Vectors(firstQuery, 3)
	t.AddConst(codes, stepBytes)
	t.Zero(neon.Vectors(firstSum, t.queries*t.vectors)...)
	t.Repeat("steps", t.Arg("steps"), unroll, func() {
		for step := range unroll {
			if step%2 == 0 {
				t.LoadNext(queries, neon.VectorBytes, codes)
			}
			t.nextRows()
			t.eachSum(func(sum, row neon.V, query int) {
				t.SDOT(sum, row, neon.S.ElementOf(queries, step%2*tileQueries+query))
			})
		}
	})
}

// sumInGroups keeps a 16-bit sum for each of the four codes of a row's step, which takes
// twice the registers of 32-bit sums. So the totals wait where the bounds will go, and
// each group of steps is added to them.
func (t tile) sumInGroups() {
	codes, left, totals := t.Arg("codes"), t.Arg("steps"), t.Rows(t.bounds, t.Const(4*maxRows), t.queries)
	short := func(query, v, half int) neon.V { return firstSum + neon.V(2*(query*t.vectors+v)+half) }
	t.Zero(t.rows()...)
	for _, at := range totals {
		t.StoreVectors(t.rows(), at, 0)
	}
	t.Repeat("group", left, groupSteps, func() {
		steps := t.Const(groupSteps)
		t.Op("CMP %v, %v", steps, left)
		t.Op("CSEL LT, %v, %v, %[2]v", left, steps)
		t.AddConst(codes, stepBytes)
		t.Zero(neon.Vectors(firstSum, 2*t.queries*t.vectors)...)
		t.Repeat("steps", steps, unroll, func() {
			for range unroll {
				t.nextRows()
				t.eachSplat(codes, func(query int, splat neon.V) {
					for v, row := range t.rows() {
						t.SMLAL(0, short(query, v, 0), row, splat)
						t.SMLAL(1, short(query, v, 1), row, splat)
					}
				})
			}
		})
		for query, at := range totals {
			t.LoadVectors(t.rows(), at, 0)
			for v, total := range t.rows() {
				t.Vec("VADDP", neon.H, spare, short(query, v, 0), short(query, v, 1))
				t.SADALP(total, spare)
			}
			t.StoreVectors(t.rows(), at, 0)
		}
	})
	for query, at := range totals {
		t.LoadVectors(t.sums(query), at, 0)
	}
}

// eachSplat moves codes past one step, and calls body with a vector full of each query's codes.
func (t tile) eachSplat(codes neon.R, body func(query int, splat neon.V)) {
	const together = tileQueries / 2
	for first := 0; first < t.queries; first += together {
		splats := neon.Vectors(firstQuery, min(together, t.queries-first))
		t.SplatNext(neon.S, splats, codes)
		for i, splat := range splats {
			body(first+i, splat)
		}
	}
	if t.queries < tileQueries {
		t.AddConst(codes, 4*(tileQueries-t.queries))
	}
}
