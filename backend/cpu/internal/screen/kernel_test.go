package screen

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/tensor"
)

// wantedBound returns what [portableBounds] documents, from the codes before they are
// packed, and the most that rounding could change it.
func wantedBound(row, query []int8, columns, weights []float32, c float32) (bound, slack float64) {
	sum := 0
	for j, code := range row {
		sum += int(code) * int(query[j])
	}
	bound, size := float64(c), math.Abs(float64(c))
	for j, column := range columns {
		term := float64(column) * float64(weights[j*tileQueries])
		if j == scaleColumn {
			term *= float64(sum)
		}
		bound, size = bound+term, size+math.Abs(term)
	}
	return bound, size * float64(len(columns)+3) * 0x1p-24
}

func TestKernelsComputeTheFormula(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 1))
	for _, k := range kernels(isa.Best()) {
		for i := range 4 * tileQueries {
			// Rows at full scale bring the 16-bit sums closest to overflow.
			kind := []string{"plain", "full scale", "outlying columns", "not finite"}[i/tileQueries]
			width := minWidth + rng.IntN(3*groupSteps*stepCodes)
			rows, queries := draw(rng, kind, tensor.Float32, 2*k.panelRows, width), draw(rng, kind, tensor.Float32, 1+i%tileQueries, width)
			c := build(t, k, rows)
			tile, _ := screenAll(c, queries, 1)
			for row := range c.rows {
				tile.c[row] = rng.Float32()
			}
			for q := range tile.queries {
				tile.thresholds[q] = tile.bounds[q][3+q]
			}
			tile.c[3] = 0 // so that one bound equals its threshold
			k.bounds(tile)

			z, columns, queryCodes := c.newQuantizer(), make([]float32, c.columns), make([][]int8, tile.queries)
			for q := range queryCodes {
				y := c.newQuantizer()
				copy(y.values, rowOf(queries, q))
				c.encodeQuery(&y, 1, tile.codes[q:], tile.weights[q:])
				queryCodes[q] = y.codes
			}
			for row := range c.rows {
				copy(z.values, rowOf(rows, row))
				c.encodeRow(&z, columns)
				for q, codes := range queryCodes {
					got, hit := tile.bounds[q][row], tile.hits[q][row/8]>>(row%8)&1 != 0
					want, slack := wantedBound(z.codes, codes, columns, tile.weights[q:], tile.c[row])
					if math.IsNaN(float64(got)) != math.IsNaN(want) || math.Abs(float64(got)-want) > slack || hit == (got < tile.thresholds[q]) {
						t.Fatalf("%s, %s, width %d, query %d of %d, row %d: the bound is %v, want %v; a hit against %v: %t",
							k.name, kind, width, q, tile.queries, row, got, want, tile.thresholds[q], hit)
					}
				}
			}
		}
	}
}
