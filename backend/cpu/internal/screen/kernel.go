package screen

import (
	"math"

	"github.com/linalgd/linalgd/internal/raw"
)

//go:generate go run -C ../_generate ./screen -out ../screen/kernels_amd64.s -stubs ../screen/stubs_amd64.go -pkg screen
//go:generate go run -C ../_generate ./neon/screen

const (
	tileQueries = 6   // queries that one kernel call takes
	maxRows     = 256 // rows that one kernel call takes
	stepCodes   = 4   // a step multiplies this many codes of a row and of a query
	groupSteps  = 16  // steps that a 16-bit sum holds
	unroll      = 4   // the number of steps is a multiple of this
	codeBias    = 128 // added to a row's codes, for instructions that take one unsigned operand
)

// kernel is the code for one instruction set, and the format of the copy that it reads.
type kernel struct {
	name      string
	panelRows int
	bias      int32 // codeBias, or 0 if the rows' codes are signed
	// short says that the kernel sums each group of steps in two 16-bit halves, which
	// is faster with AVX2 and plain NEON. See [quantizer] for what keeps those from overflowing.
	short  bool
	bounds func(t *tile)
}

var portable = &kernel{name: "portable", panelRows: 16, bias: codeBias, bounds: portableBounds}

// tile is the arguments and results of a kernel call.
//
// A panel holds panelRows rows. For each step it has four biased codes of each row,
// and then, for each column, a float32 of each row. Column 0 is the rows' scales.
//
// codes and weights interleave the queries, tileQueries elements at a time. Before
// each group of steps (or once, unless the kernel is short) codes has a correction,
// which cancels the bias. Weight 0 is the query's scale.
type tile struct {
	panelRows, steps, columns int

	panels  []byte
	count   int       // of panels
	c       []float32 // added to each row's bound
	queries int
	codes   []int32
	weights []float32

	// The kernel prefetches ahead, and moves on by aheadStep bytes for each step or
	// column that it reads.
	ahead     []byte
	aheadStep int

	thresholds [tileQueries]float32
	bounds     [tileQueries][maxRows]float32
	hits       [tileQueries][maxRows / 8]byte // a bit for each bound that is not below its threshold
}

// portableBounds computes, for each query and row,
//
//	scale·weight₀·(codes·codes) + Σ columnⱼ·weightⱼ + c.
func portableBounds(t *tile) {
	stepBytes := stepCodes * t.panelRows
	for row := range t.count * t.panelRows {
		panel, lane := t.panels[row/t.panelRows*(t.steps+t.columns)*stepBytes:], row%t.panelRows
		columns := raw.As[float32](panel[t.steps*stepBytes:])[lane:]
		for q := range t.queries {
			sum := t.codes[q]
			for step := range t.steps {
				query := t.codes[(step+1)*tileQueries+q]
				for i, code := range panel[step*stepBytes+stepCodes*lane:][:stepCodes] {
					sum += int32(code) * int32(int8(query>>(8*i)))
				}
			}
			bound := float32(float32(sum)*columns[0]) * t.weights[q]
			for j := 1; j < t.columns; j++ {
				bound += columns[j*t.panelRows] * t.weights[j*tileQueries+q]
			}
			bound += t.c[row]
			t.bounds[q][row] = bound
			if t.hits[q][row/8] |= 1 << (row % 8); bound < t.thresholds[q] {
				t.hits[q][row/8] &^= 1 << (row % 8)
			}
		}
	}
}

// roundUp returns the least float32 that is not below x.
func roundUp(x float64) float32 {
	f := float32(x)
	if float64(f) < x {
		return math.Nextafter32(f, float32(math.Inf(1)))
	}
	return f
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
