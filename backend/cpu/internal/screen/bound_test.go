package screen

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// greatestScore returns the most that float32 arithmetic, in any order, could give for
// alpha·q·x: the exact value plus the classical bound on its error. It is NaN if that
// arithmetic could overflow.
func greatestScore(q, x []float64, alpha float64) float64 {
	const bits = 4500 // any sum of products of float64s is exact
	sum, term, magnitude := new(big.Float).SetPrec(bits), new(big.Float).SetPrec(bits), 0.0
	for j := range q {
		if magnitude += math.Abs(q[j] * x[j]); !(magnitude*max(1, math.Abs(alpha)) < math.MaxFloat32) {
			return math.NaN()
		}
		sum.Add(sum, term.Mul(big.NewFloat(q[j]), big.NewFloat(x[j])))
	}
	exact, _ := sum.Mul(sum, big.NewFloat(alpha)).Float64()
	n := float64(len(q) + 1)
	return exact + (n*0x1p-24/(1-n*0x1p-24)*magnitude+n*0x1p-150)*math.Abs(alpha)
}

// screenAll returns the kernel's results for up to maxRows rows and tileQueries queries,
// and each query's offset.
func screenAll(c *Copy, queries op.Operand, alpha float64) (*tile, []float64) {
	t := &tile{
		panelRows: c.kernel.panelRows, steps: c.steps, columns: c.columns, panels: c.panels, ahead: c.panels,
		count: ceilDiv(c.rows, c.kernel.panelRows), c: make([]float32, maxRows), queries: queries.Shape[0],
		codes: make([]int32, tileQueries*c.kernel.queryWords(c.steps)), weights: make([]float32, tileQueries*c.columns),
	}
	z, offsets := c.newQuantizer(), make([]float64, t.queries)
	for q := range offsets {
		copy(z.values, rowOf(queries, q))
		offsets[q] = c.encodeQuery(&z, alpha, t.codes[q:], t.weights[q:])
	}
	c.kernel.bounds(t)
	return t, offsets
}

// checkBound returns an error if a row would be ruled out by a score that it could reach.
func checkBound(c *Copy, rows, queries op.Operand, alpha float64) error {
	t, offsets := screenAll(c, queries, alpha)
	for q, offset := range offsets {
		for row := range c.rows {
			bound, score := t.bounds[q][row], greatestScore(rowOf(queries, q), rowOf(rows, row), alpha)
			if hit := t.hits[q][row/8]>>(row%8)&1 != 0; hit == (bound < 0) {
				return fmt.Errorf("query %d, row %d: a bound of %g against a threshold of 0 is a hit: %t", q, row, bound, hit)
			}
			if math.IsNaN(score) && !math.IsNaN(float64(bound)) || float64(bound)+offset < score {
				return fmt.Errorf("query %d, row %d: the bound is %g, but the score could be %g", q, row, float64(bound)+offset, score)
			}
		}
	}
	return nil
}

// worstQueries returns queries that point along the rounding errors of the first rows,
// which makes Cauchy–Schwarz an equality.
func worstQueries(c *Copy, rows op.Operand) op.Operand {
	z, columns := c.newQuantizer(), make([]float32, c.columns)
	return vectors(tensor.Float32, tileQueries, c.width, func(i, j int) float64 {
		if j == 0 {
			copy(z.values, rowOf(rows, i))
			c.encodeRow(&z, columns)
		}
		return z.values[j] - float64(columns[scaleColumn])*float64(z.codes[j])
	})
}

func TestTheBoundHoldsAgainstExactArithmetic(t *testing.T) {
	t.Parallel()
	rng, kinds := rand.New(rand.NewPCG(1, 1)), slices.Sorted(maps.Keys(hostile))
	for _, k := range kernels(isa.Best()) {
		for i := range 2 * len(kinds) {
			kind, dtype, width := kinds[i/2], dtypes[i%2*rng.IntN(len(dtypes))], minWidth+rng.IntN(120)
			rows := draw(rng, kind, dtype, 33+rng.IntN(20), width)
			c := build(t, k, rows)
			for _, queries := range []op.Operand{
				draw(rng, kind, dtype, tileQueries, width), worstQueries(c, rows),
				draw(rng, kinds[rng.IntN(len(kinds))], dtype, 1+rng.IntN(tileQueries), width),
			} {
				alpha := []float64{1, 1, -2, 0x1.8p-30, -0x1.8p30}[rng.IntN(5)]
				if err := checkBound(c, rows, queries, alpha); err != nil {
					t.Errorf("%s, %s, %v of width %d, alpha %v: %v", k.name, kind, dtype, width, alpha, err)
				}
			}
		}
	}
}

func TestABoundThatIsTooTightIsCaught(t *testing.T) {
	for _, k := range kernels(isa.Best()) {
		rows := draw(rand.New(rand.NewPCG(2, 1)), "plain", tensor.Float32, k.panelRows, 100)
		c := build(t, k, rows)
		if err := checkBound(c, rows, worstQueries(c, rows), 1); err != nil {
			t.Fatalf("%s: %v", k.name, err)
		}
		// Leave out the query's own rounding, and 5% of the rows'.
		columns := raw.As[float32](c.panels)[c.steps*k.panelRows:]
		lost, kept := columns[lostColumn*k.panelRows:][:k.panelRows], columns[keptColumn*k.panelRows:][:k.panelRows]
		for i := range lost {
			lost[i], kept[i] = 0.95*lost[i], 0
		}
		if checkBound(c, rows, worstQueries(c, rows), 1) == nil {
			t.Errorf("%s: the planted fault passed", k.name)
		}
	}
}

func TestOutlyingColumnsAndAnOffsetLeaveTheBoundTight(t *testing.T) {
	const width = 100
	rng := rand.New(rand.NewPCG(3, 1))
	for _, k := range kernels(isa.Best()) {
		// Scores vary by about √width, by 4·300², and by 41·√width.
		for kind, limit := range map[string]float64{"plain": 5, "outlying columns": 100, "a large offset": 10} {
			rows, queries := draw(rng, kind, tensor.Float32, maxRows, width), draw(rng, kind, tensor.Float32, 1, width)
			tile, offsets := screenAll(build(t, k, rows), queries, 1)
			for row := range maxRows {
				if gap := float64(tile.bounds[0][row]) + offsets[0] - dot(rowOf(queries, 0), rowOf(rows, row)); gap > limit {
					t.Fatalf("%s, %s: the bound of row %d is %g above its score", k.name, kind, row, gap)
				}
			}
		}
	}
}

func TestTheThresholdKeepsWhatMightRoundToATie(t *testing.T) {
	for _, c := range []struct {
		dtype        tensor.DType
		score, least float64 // least is a value that rounds to score
	}{
		{tensor.Float16, 1025, 1024.51}, {tensor.Float16, -1024, -1024.5}, {tensor.Float16, 0, -0x1p-25}, {tensor.Float16, math.Inf(1), 65520},
		{tensor.BFloat16, 129, 128.51}, {tensor.Float32, 1<<23 + 1, 1<<23 + 0.51}, {tensor.Float32, math.Inf(-1), -math.MaxFloat64},
		{tensor.Float32, math.NaN(), -math.MaxFloat64},
	} {
		if got := threshold(c.score, 0, c.dtype); float64(got) > c.least {
			t.Errorf("%v %v: the threshold %v rules out %v", c.dtype, c.score, got, c.least)
		}
	}
}
