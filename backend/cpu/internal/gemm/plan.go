package gemm

import (
	"math"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
)

// Block sizes, for cores with 32 KiB of L1 and at least 512 KiB of L2.
const (
	packedBytes  = 256 << 10 // a block of Y stays in L2
	packedDepth  = 512       // KC: long enough that loading and storing the sums costs little
	leastDepth   = 32        // the least such KC when the sums stay in L2
	shallowDepth = 128       // below this KC, cache conflicts among the rows of sums matter
	blockRows    = 3072      // MC: tall enough that packing Y costs little
	bandBytes    = 16 << 10  // a band of results stays in L1 until it is delivered
	maxStage     = 512 << 10 // bytes of sums that wait for the rest of k

	smallBytes  = 32 << 10 // a Y this small fits L1, so packing gains nothing
	streamRows  = 3 * mr   // with no more rows of X than this, a Y of long rows is not packed
	streamBytes = 8 << 10  // the length from which a row of Y counts as long
	streamDepth = 8        // rows of an unpacked Y that the prefetcher follows, and a set of L1 holds
	cachedBytes = 2 << 20  // a larger Y is likely to come from memory
	dotRows     = 2        // with no more rows of X than this, dot products beat a mostly empty tile
	dotBytes    = 2 << 20  // the bytes of Y in one task of a matrix-vector product
	thinSide    = 128      // with a side this short, moving the other operand costs as much as multiplying

	tilePackedBytes = 4 << 10 // of each row of a block of Y that is packed by tiles: a run that memory delivers well

	maxSelectors = 2048    // for each worker; they are on the heap, and not in the workspace
	maxQueries   = 256     // in one block; more would make a band outgrow L1
	maxEntries   = 1 << 17 // in one worker's selectors, unless one query needs more

	workerNanos = 40_000 // the least work that repays waking a thread
)

// tilePackedRows is the most rows of X for which a set packs Y by tiles. With more, a deeper
// KC gains more than packing costs.
var tilePackedRows = [...]int{isa.AVX2: 8 * mr, isa.AVX512: 16 * mr}

// bandUnit is the fewest rows that are whole tiles and whole vectors.
const bandUnit = 24

// method is how Y is read.
type method uint8

const (
	packed     method = iota // each block is copied to panels, for many rows of X
	inPlace                  // its rows are read where they lie
	dots                     // its columns are read where they lie, by dot products
	axpys                    // its rows are read where they lie, and each is added to a row of sums
	tilePacked               // the kernel packs each tile as it first reads it, for a few strips of X
)

// plan is how one product is computed. It depends on shapes and layouts alone.
type plan struct {
	swapped           bool // X·Y is Bᵀ·Aᵀ
	rows, depth, cols int  // X is rows×depth and Y is depth×cols
	x, y, c           strides
	count             int  // of products in the batch
	complex           bool // see complex.go
	masked            bool
	hasC              bool
	size              int  // bytes of a sum
	across            int  // columns of a whole tile
	half              bool // elements are narrower than sums
	top               int  // elements chosen for each query, a row of A·B; 0 if none are
	topOne            bool // only the best is wanted, so a vector argmax replaces the selectors

	method       method
	mc, nc, kc   int // a block is mc×nc, and is summed kc terms at a time
	band         int // rows of a block that one kernel call computes
	perTask      int // if above 1, a task is so many whole products
	workers      int
	parts        int  // if above 0, there is one block, and k is cut into this many parts
	prefetch     bool // the next block of Y is prefetched while this one is multiplied
	splitQueries bool // workers divide the queries among them, and not the candidates
}

func (p *plan) choose(e Engine, args []op.View, count int, reduce *op.IndexReduce) {
	a, b := args[0], args[1]
	*p = plan{
		rows: a.Shape[0], depth: a.Shape[1], cols: b.Shape[1],
		x: stridesOf(a, 1), y: stridesOf(b, 1), count: count, perTask: 1,
		size: max(4, a.DType.Size()), half: a.DType.Size() < 4, complex: a.DType.IsComplex(), masked: reduce != nil && reduce.Among,
	}
	if p.complex {
		p.size /= 2
	}
	p.hasC = len(args) > 3 || len(args) == 3 && !p.masked
	p.across = tiles[e.Set].bytes() / p.size
	if p.hasC {
		p.c = stridesOf(args[2], 0)
	}
	if reduce != nil {
		p.top = max(1, reduce.Top)
	}
	if p.swapped = p.shouldSwap(); p.swapped {
		p.rows, p.cols = p.cols, p.rows
		p.x, p.y, p.c = p.y.transposed(), p.x.transposed(), p.c.transposed()
	}
	if p.complex {
		p.depth, p.cols = 2*p.depth, 2*p.cols
	}
	if p.count*p.rows*p.cols == 0 && p.top == 0 {
		*p = plan{size: p.size} // there is nothing to compute
		return
	}
	p.topOne = p.top == 1 && !p.masked && p.swapped && (reduce.Kind == op.Max || reduce.Kind == op.Min) && p.rows <= math.MaxInt32
	p.chooseBlocks(e.Set)
	p.chooseWorkers(e)
	p.chooseBand()
}

// shouldSwap reports whether Bᵀ·Aᵀ is the faster form, while p describes A·B.
func (p *plan) shouldSwap() bool {
	m, k, n := p.rows, p.depth, p.cols
	a, b := p.x, p.y
	switch {
	case k == 0:
		return false
	case p.complex:
		return m < n && m <= streamRows && k*n*p.size > smallBytes // packing doubles Y, so it should be the small one
	case m <= n && p.suitsDots(m, b):
		return false
	case m > n && p.suitsDots(n, a.transposed()):
		return true
	case p.top > 0:
		// Queries belong in the lanes of vectors, unless that means transposing a large B.
		return m >= n || !b.byRows()
	case m <= n && m <= thinSide:
		return !b.byRows() && m < k && k*n*p.size > smallBytes
	case n <= thinSide:
		return !a.byRows() && n < k
	}
	return !a.byRows() && !b.byRows() && k > thinSide
}

// suitsDots reports whether a few rows of X are best taken through Y one by one.
func (p *plan) suitsDots(rows int, y strides) bool {
	return rows <= dotRows && y.byCols() && p.depth > 1
}

func (p *plan) chooseBlocks(set isa.Set) {
	width, area := lineBytes/p.size, packedBytes/p.size
	depth := max(1, p.depth)
	p.mc = even(p.rows, max(blockRows, area/(depth+p.cols)), bandUnit)
	yBytes, longRows := depth*p.cols*p.size, p.cols*p.size >= streamBytes
	fetch := p.y.byRows() && !p.half && p.cols > width && yBytes > cachedBytes
	few := p.rows <= mr || p.rows <= streamRows && (longRows || !fetch)
	switch {
	case p.complex && p.depth > 0:
		p.choosePanels()
	case p.suitsDots(p.rows, p.y):
		p.method = dots
		p.kc = even(depth, bandBytes/p.size, width)
		if p.rows == 1 && !p.half && !p.masked {
			area = dotBytes / p.size
		}
		p.nc = even(p.cols, min(area/p.kc, bandBytes/p.size), 4)
	case p.rows <= dotRows && p.y.byRows() && yBytes > packedBytes && p.cols >= width:
		p.method = axpys
		p.nc = even(p.cols, bandBytes/p.size, width)
		if p.rows == 1 && !p.half {
			area = dotBytes / p.size
		}
		p.kc = even(depth, area/p.nc, width)
	case p.depth == 0 || p.y.byRows() && (few || yBytes <= smallBytes):
		p.method = inPlace
		p.nc = even(p.cols, max(p.across, maxStage/p.size/min(p.rows, bandUnit)), p.across)
		if p.kc = streamDepth; p.rows > mr && !longRows {
			p.kc *= 2
		}
		p.kc = min(depth, max(p.kc, smallBytes/p.size/p.cols))
	case fetch && p.rows <= tilePackedRows[set] && p.depth >= shallowDepth && p.cols >= 2*p.across:
		// The sums, this block of Y and the next share L2.
		p.method, p.prefetch = tilePacked, true
		p.nc = even(p.cols, min(tilePackedBytes, packedBytes/p.rows)/p.size, p.across)
		p.kc = min(2*leastDepth, area/2/p.nc/width*width)
	default:
		p.prefetch = fetch
		p.choosePanels()
	}
	if p.top > 0 {
		queries, block, _, _ := p.axes()
		limit := max(1, min(maxEntries/p.room(), maxSelectors))
		if p.swapped && p.method == packed {
			limit = min(limit, maxQueries)
		}
		if *block > limit {
			*block = even(queries, limit, p.across)
		}
	}
	if p.staged() && p.kc < p.depth {
		p.mc = min(p.mc, even(p.rows, maxStage/p.size/p.nc, bandUnit))
	}
}

// choosePanels sizes the blocks of a Y that many rows of X share.
func (p *plan) choosePanels() {
	width, area, terms := lineBytes/p.size, packedBytes/p.size, packedDepth
	switch {
	case p.prefetch && p.rows <= thinSide:
		// Memory delivers long runs best, and the next block must fit L2 too.
		terms, area = max(leastDepth, roundUp(p.rows, width)), area/2
	case p.copiesX():
		terms /= 2 // X is copied once for each block of Y, so those are made wide
	}
	p.kc = even(p.depth, terms, width)
	p.nc = even(p.cols, min(area/p.kc, 1024), p.across)
	if p.nc == p.cols && p.x.byRows() {
		p.kc = even(p.depth, area/max(p.nc, 2*width), width)
	}
	if p.y.byRows() && p.cols <= width && !p.complex {
		p.method = inPlace // it is one panel already
	}
}

func (p *plan) chooseBand() {
	if p.method == tilePacked {
		p.band = p.mc
		return
	}
	p.band = max(bandBytes/p.size/p.stageStride()/bandUnit, 1) * bandUnit
	if !p.x.byRows() {
		p.band = max(p.band, 2*bandUnit)
	}
	// This bounds the copy of X, and the time between pauses.
	p.band = min(p.band, max(packedBytes/2/p.size/p.kc/bandUnit, 1)*bandUnit, p.mc)
}

func (p *plan) readsRowsInPlace() bool {
	return p.method == inPlace || p.method == axpys || p.method == tilePacked
}

func (p *plan) blocks() int { return ceilDiv(p.rows, p.mc) * ceilDiv(p.cols, p.nc) }

// axes returns how many queries and candidates there are, and how many of each a
// block holds.
func (p *plan) axes() (queries int, block *int, candidates, run int) {
	if p.swapped {
		return p.cols, &p.nc, p.rows, p.mc
	}
	return p.rows, &p.mc, p.cols, p.nc
}

// room returns the entries that one query's selector needs.
func (p *plan) room() int {
	_, _, candidates, _ := p.axes()
	return topk.Room(p.top, candidates)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }

// even returns a size, at most limit, that cuts n into nearly equal pieces. It is
// n itself or, where the limit allows, a multiple of unit.
func even(n, limit, unit int) int {
	switch {
	case n <= limit:
		return n
	case limit < unit:
		return max(1, limit)
	}
	return roundUp(ceilDiv(n, ceilDiv(n, limit/unit*unit)), unit)
}
