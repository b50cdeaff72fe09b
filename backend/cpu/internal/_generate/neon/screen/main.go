// Screen generates the NEON kernels of package screen, which documents their arguments.
package main

import "github.com/linalgd/linalgd/backend/cpu/internal/_generate/neon"

// These are as in package screen.
const (
	tileQueries = 6
	maxRows     = 256
	groupSteps  = 16
	unroll      = 4
)

const (
	stepBytes = 4 * tileQueries // of the queries' codes for one step, or of their weights for one column

	// The registers: a step or a column of the panel, the queries' side of it, and up to 24 sums.
	firstRow, firstQuery, spare, firstSum neon.V = 0, 4, 7, 8
)

// tile is the code for one number of queries.
type tile struct {
	*neon.Asm
	vectors int // across a panel
	queries int

	bounds, hits, panel, ahead, aheadStep, c neon.R
}

func main() {
	var file neon.File
	kernel(&file, "boundsNEON", "panels of 8 rows, and 16-bit sums", 2, tile.sumInGroups)
	kernel(&file, "boundsSDOT", "panels of 16 rows", 4, tile.sumWithSDOT)
	file.Write("screen")
}

// kernel adds a function whose integer sums are made by sumCodes.
func kernel(file *neon.File, name, format string, vectors int, sumCodes func(tile)) {
	const signature = "(bounds *float32, hits, panels, ahead *byte, codes *int32, weights, thresholds, c *float32, queries, count, steps, columns, aheadStep int)"
	file.Func(name, signature, "is [portableBounds] for signed codes, with "+format+".", func(a *neon.Asm) {
		t := tile{
			Asm: a, vectors: vectors, bounds: a.Arg("bounds"), hits: a.Arg("hits"), panel: a.Arg("panels"),
			ahead: a.Arg("ahead"), aheadStep: a.Arg("aheadStep"), c: a.Arg("c"),
		}
		queries, count := a.Arg("queries"), a.Arg("count")
		for t.queries = 1; t.queries <= tileQueries; t.queries++ {
			a.IfAtMost(queries, t.queries, func() {
				a.Repeat("panel", count, 1, func() {
					sumCodes(t)
					t.addColumns()
					t.compare()
					a.AddConst(t.bounds, vectors*neon.VectorBytes)
					a.AddConst(t.hits, vectors/2)
				})
				a.Return()
			})
		}
		a.Return()
	})
}

// sums returns one query's.
func (t tile) sums(query int) []neon.V {
	return neon.Vectors(firstSum+neon.V(query*t.vectors), t.vectors)
}

func (t tile) rows() []neon.V { return neon.Vectors(firstRow, t.vectors) }

// eachSum calls body for each vector of sums, with the vector of the panel that belongs to it.
func (t tile) eachSum(body func(sum, row neon.V, query int)) {
	for query := range t.queries {
		for v, sum := range t.sums(query) {
			body(sum, t.rows()[v], query)
		}
	}
}

// nextRows loads a step or a column of the panel, and prefetches its share of what lies ahead.
func (t tile) nextRows() {
	t.Prefetch(2, t.ahead)
	t.Add(t.ahead, t.aheadStep)
	t.LoadNext(t.rows(), neon.VectorBytes, t.panel)
}

// loadFloats reads a float32 for each query, and returns the element that holds each.
func (t tile) loadFloats(from neon.R) func(query int) neon.Element {
	vs := neon.Vectors(firstQuery, 2)
	t.Load(vs[0], neon.VectorBytes, neon.At(from, 0))
	t.Load(vs[1], stepBytes-neon.VectorBytes, neon.At(from, neon.VectorBytes))
	return func(query int) neon.Element { return neon.S.ElementOf(vs, query) }
}

// addColumns scales the integer sums, and adds the panel's weighted columns.
func (t tile) addColumns() {
	weights, columns := t.Arg("weights"), t.Arg("columns")
	column := func(body func(sum, row neon.V, weight neon.Element)) {
		t.nextRows()
		weight := t.loadFloats(weights)
		t.AddConst(weights, stepBytes)
		t.eachSum(func(sum, row neon.V, query int) { body(sum, row, weight(query)) })
	}
	column(func(sum, row neon.V, weight neon.Element) {
		t.SCVTF(sum)
		t.Float("fmul", neon.S, sum, sum, row)
		t.FMUL(neon.S, sum, sum, weight)
	})
	t.Op("SUB $1, %v", columns)
	t.Repeat("column", columns, 1, func() {
		column(func(sum, row neon.V, weight neon.Element) { t.FMLA(neon.S, sum, row, weight) })
	})
}

// compare adds c, stores the bounds, and marks those not below their threshold.
func (t tile) compare() {
	const limit, bitValues = spare - 1, spare
	t.LoadNext(t.rows(), neon.VectorBytes, t.c)
	t.eachSum(func(sum, c neon.V, _ int) { t.Float("fadd", neon.S, sum, sum, c) })
	t.BitValues(bitValues)
	thresholds, bounds, hits := t.Arg("thresholds"), t.Clone(t.bounds), t.Clone(t.hits)
	for query := range t.queries {
		sums := t.sums(query)
		t.StoreVectors(sums, bounds, 0)
		t.SplatNext(neon.S, []neon.V{limit}, thresholds)
		for _, sum := range sums {
			t.Float("fcmgt", neon.S, sum, limit, sum) // false for NaN
		}
		for v := 0; v < len(sums); v += 2 {
			t.StoreMisses(neon.S, sums[v:v+2], bitValues, hits)
		}
		t.AddConst(bounds, 4*maxRows)
		t.AddConst(hits, maxRows/8-t.vectors/2)
	}
}
