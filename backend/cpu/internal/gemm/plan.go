package gemm

import (
	"math"

	"github.com/linalgd/linalgd/backend/cpu/internal/pick"
	"github.com/linalgd/linalgd/internal/op"
)

// Block sizes, for cores with 32 KiB of L1 and at least 512 KiB of L2.
const (
	packedBytes  = 256 << 10 // a block of Y stays in L2
	packedDepth  = 512       // terms enough to make reading and writing the sums cheap
	leastDepth   = 32        // the fewest that do, if the sums stay in L2
	shallowDepth = 128       // with fewer terms, it matters where the sums lie
	blockRows    = 3072      // rows of X enough to make packing Y cheap
	bandBytes    = 16 << 10  // a band of results stays in L1 until it is delivered
	maxStage     = 512 << 10 // bytes of sums that wait for the rest of k

	smallBytes  = 32 << 10 // a Y this small fits L1, so packing gains nothing
	streamRows  = 3 * mr   // so few rows of X that a Y of long rows is not worth packing
	streamBytes = 8 << 10  // a row that long
	streamDepth = 8        // rows of an unpacked Y that the prefetcher follows, and a set of L1 holds
	cachedBytes = 2 << 20  // a larger Y is likely to come from memory
	dotRows     = 2        // so few rows of X that a tile would be mostly empty
	dotBytes    = 2 << 20  // of a Y that is read once, for one slice of work
	thinSide    = 128      // a side so short that reading or rearranging the other operand shows

	maxSelectors = 2048    // of one worker; they are on the heap, and not in the workspace
	maxQueries   = 256     // reduced together; more make a band outgrow L1
	maxEntries   = 1 << 17 // in one worker's selectors, unless one query needs more

	workerNanos = 40_000 // the least work that repays waking a thread
)

// bandUnit is the fewest rows that are whole tiles and whole vectors.
const bandUnit = 24

// method is how Y is read.
type method uint8

const (
	packed  method = iota // each block is copied to panels, for many rows of X
	inPlace               // its rows are read where they lie
	dots                  // its columns are read where they lie, by dot products
)

// plan is how one product is computed. It depends on shapes and layouts alone.
type plan struct {
	swapped           bool // X·Y is Bᵀ·Aᵀ
	rows, depth, cols int  // X is rows×depth and Y is depth×cols
	x, y, c           strides
	hasC              bool
	size              int  // bytes of a sum
	across            int  // columns of a whole tile
	half              bool // elements are narrower than sums
	top               int  // elements chosen for each query, a row of A·B; 0 if none are
	leaders           bool // each query's one best is kept in the lanes of vectors

	method     method
	mc, nc, kc int // a block is mc×nc, and is summed kc terms at a time
	band       int // rows of a block that one kernel call computes
	workers    int
	parts      int  // if above 0, there is one block, and k is cut into this many parts
	fetch      bool // the next block of Y is prefetched during each
	ownQueries bool // a worker takes a block of queries through every candidate
}

func (p *plan) choose(e Engine, args []op.Spec, reduce *op.IndexReduce) {
	a, b := args[0], args[1]
	*p = plan{
		rows: a.Shape[0], depth: a.Shape[1], cols: b.Shape[1],
		x: stridesOf(a, 1), y: stridesOf(b, 1), hasC: len(args) > 2,
		size: max(4, a.DType.Size()), half: a.DType.Size() < 4,
	}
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
	p.leaders = p.top == 1 && p.swapped && (reduce.Kind == op.Max || reduce.Kind == op.Min) && p.rows <= math.MaxInt32
	p.chooseBlocks()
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

func (p *plan) chooseBlocks() {
	width, area := lineBytes/p.size, packedBytes/p.size
	depth := max(1, p.depth)
	p.mc = even(p.rows, max(blockRows, area/(depth+p.cols)), bandUnit)
	yBytes, longRows := depth*p.cols*p.size, p.cols*p.size >= streamBytes
	fetch := p.y.byRows() && !p.half && p.cols > width && yBytes > cachedBytes
	few := p.rows <= mr || p.rows <= streamRows && (longRows || !fetch)
	switch {
	case p.suitsDots(p.rows, p.y):
		p.method = dots
		p.kc = even(depth, bandBytes/p.size, width)
		if p.rows == 1 && !p.half {
			area = dotBytes / p.size
		}
		p.nc = even(p.cols, min(area/p.kc, bandBytes/p.size), 4)
	case p.depth == 0 || p.y.byRows() && (few || yBytes <= smallBytes):
		p.method = inPlace
		p.nc = even(p.cols, max(p.across, maxStage/p.size/min(p.rows, bandUnit)), p.across)
		if p.kc = streamDepth; p.rows > mr && !longRows {
			p.kc *= 2
		}
		p.kc = min(depth, max(p.kc, smallBytes/p.size/p.cols))
	default:
		p.fetch = fetch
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
	case p.fetch && p.rows <= thinSide:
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
	if p.y.byRows() && p.cols <= width {
		p.method = inPlace // it is one panel already
	}
}

func (p *plan) chooseWorkers(e Engine) {
	m, k, n := float64(p.rows), float64(p.depth), float64(p.cols)
	nanosPerTerm := float64(p.size) / 180
	if !e.Set.SIMD() {
		nanosPerTerm = 0.3
	}
	const bytesPerNano = 30
	nanos := m*k*n*nanosPerTerm + (m*k+k*n+m*n)*float64(p.size)/bytesPerNano
	if p.workers = int(max(1, min(nanos/workerNanos, float64(e.Threads)))); p.workers == 1 {
		p.ownQueries = true
		return
	}
	deep := p.depth >= 256*p.workers && (p.rows <= streamRows && p.method == inPlace || p.depth >= 4*max(p.rows, p.cols))
	if deep && p.blocks() == 1 && p.rows*p.cols*p.size <= maxStage {
		// More parts than workers even out their speeds, but each must be added up.
		p.parts = min(max(p.workers, int((m+n)*k/(m*n)/32)), 4*p.workers)
		return
	}
	// Blocks shrink until every worker has several, in the order that costs least.
	want, width := 4*p.workers, lineBytes/p.size
	if p.top == 0 && p.tail() > 0 && p.blocks() >= 2*p.workers {
		want = 0 // cutting the last blocks evens the load with less packing
	} else if p.method == inPlace && p.kc < p.depth {
		want = p.workers // narrow blocks would cut the runs that the prefetcher needs
	}
	shrink := func(block *int, whole, least, unit int) {
		for p.blocks() < want && *block >= 2*least {
			*block = even(whole, (*block+1)/2+unit-1, unit)
		}
	}
	shrink(&p.mc, p.rows, 8*bandUnit, bandUnit)
	shrink(&p.nc, p.cols, 4*width, p.across)
	shrink(&p.mc, p.rows, bandUnit, bandUnit)
	if p.method == dots {
		shrink(&p.nc, p.cols, 4, 4)
	}
	p.workers = min(p.workers, p.blocks())
	if p.top > 0 {
		queries, block, candidates, run := p.axes()
		p.ownQueries = ceilDiv(queries, *block) >= min(8*p.workers, ceilDiv(candidates, run))
	}
}

func (p *plan) chooseBand() {
	p.band = max(bandBytes/p.size/p.stageStride()/bandUnit, 1) * bandUnit
	if !p.x.byRows() {
		p.band = max(p.band, 2*bandUnit)
	}
	// This bounds the copy of X, and the time between pauses.
	p.band = min(p.band, max(packedBytes/2/p.size/p.kc/bandUnit, 1)*bandUnit, p.mc)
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
	return pick.Room(p.top, candidates)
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
