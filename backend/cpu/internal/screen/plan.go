package screen

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/gemm"
	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
)

const (
	minWidth    = 32      // narrower rows are little larger than their float32 columns
	maxWidth    = 1 << 15 // keeps a sum of products of codes within an int32
	minElements = 1 << 20 // a smaller matrix is searched in about the time of a call
	maxTotal    = 1 << 31 // rows, which a hit holds as an int32

	chunkBytes   = 32 << 10  // of the copy, which every query of a round meets while it is in cache
	maxRunChunks = 16        // that a worker takes at once
	roundCodes   = 128 << 10 // of the queries, which stay in L2 beside two chunks
	roundHits    = 1 << 17   // in one worker's buffers, unless minRound queries need more
	minRound     = 8 * tileQueries
	maxRound     = 43 * tileQueries // holds a full stack of callers

	workerNanos = 40_000 // the least work that repays waking a thread
	lineBytes   = 64
)

// Suits reports whether a search can use a copy of B and is likely to gain by it. B's
// columns must be contiguous, and C, if any, the same for every query.
func Suits(set isa.Set, o op.Search, args []op.View) bool {
	width, rows := args[1].Shape[0], args[1].Shape[1]
	switch {
	case set == isa.Portable: // plain Go multiplies bytes no faster than floats
		return false
	case width < minWidth || width > maxWidth || rows >= maxTotal || rows*width < minElements:
		return false
	case o.Reduce.Kind != op.Max && o.Reduce.Kind != op.Min || o.Product.Beta != 0 && args[2].Shape[0] != 1:
		return false
	}
	// Each of the K results costs some rescoring, and many more hits on the way to it.
	queries := args[0].Shape[0]
	c := newCosts(set, args[1], queries)
	overhead := float64(queries) * float64(max(1, o.Reduce.Top)) * (float64(10+width/100)*c.rescore + 150*c.hit)
	return queries > 0 && overhead < float64(rows)*(c.plain-c.screen) && args[1].Strides()[0] == 1
}

// costs are rough times on one thread, in nanoseconds. Only their ratios matter.
type costs struct {
	plain, screen float64 // of one row, for all the queries of a round
	rescore, hit  float64 // of one row for one query
}

func newCosts(set isa.Set, b op.View, queries int) costs {
	const bytesPerNano = 14
	width, size := float64(b.Shape[0]), float64(b.DType.Size())
	termsPerNano := 180 / max(4, size)
	if set >= isa.AVX512 {
		termsPerNano *= 1.5
	}
	codesPerNano := 140.0
	if set == isa.NEON {
		codesPerNano = 2 * 180 / 4 // SMLAL multiplies twice as many numbers as FMLA
	}
	terms := width * float64(queries)
	return costs{
		plain:   max(terms/termsPerNano, width*max(4, size)/bytesPerNano),
		screen:  max(terms/codesPerNano, width/bytesPerNano),
		rescore: 60 + width*max(4, size)/6,
		hit:     8,
	}
}

// plan divides a search. Queries go in rounds, and within a round the workers take
// runs of rows, each a whole number of chunks.
type plan struct {
	top, round, chunk, run, workers int
	capacity                        int // of the hits that one worker keeps for one query
}

func newPlan(e gemm.Engine, o op.Search, args []op.View) plan {
	queries, width, rows := args[0].Shape[0], args[1].Shape[0], args[1].Shape[1]
	bytes := chunkBytes
	if queries > 3*tileQueries {
		bytes *= 2 // memory keeps up with so many, and longer kernel calls cost less
	}
	p := plan{top: max(1, o.Reduce.Top), chunk: min(max(bytes/width&^31, 32), maxRows)}
	nanos := newCosts(e.Set, args[1], queries).screen * float64(rows)
	p.workers = max(1, min(int(nanos/workerNanos), e.Threads, rows/(8*p.chunk)))
	// One query waits for memory, which delivers long runs best. But a worker finishes its
	// run even if every row must be rescored, so the runs under way stay a small share.
	const runShare = 48
	p.run = p.chunk * max(1, min(rows/p.chunk/p.workers/runShare, maxRunChunks)/queries)
	// Bounds are looser in more dimensions, so more rows survive for each result.
	p.capacity = 64 + p.top*max(4, (8+width/12)/p.workers)
	limit := max(minRound, min(maxRound, roundCodes/width, roundHits/p.capacity)/tileQueries*tileQueries)
	p.round = min(queries, ceilDiv(ceilDiv(queries, ceilDiv(queries, limit)), tileQueries)*tileQueries)
	return p
}

// buffers is the bytes of each part of the workspace, in the order they lie. The
// plain search reuses the hits' memory, and what follows it.
type buffers struct{ codes, weights, entries, indices, values, hits int }

func (p plan) buffers(width int) buffers {
	lines := func(bytes int) int { return ceilDiv(bytes, lineBytes) * lineBytes }
	slots, steps := ceilDiv(p.round, tileQueries)*tileQueries, stepsFor(width)
	return buffers{
		codes:   lines(4 * slots * (steps + ceilDiv(steps, groupSteps))),
		weights: lines(4 * slots * maxColumns),
		entries: lines(p.round * p.room() * topk.EntryBytes),
		indices: lines(8 * p.round * p.top),
		values:  lines(8 * p.round * p.top),
		hits:    p.workers * p.round * p.capacity * hitBytes,
	}
}

// room is the entries of one selector.
func (p plan) room() int { return topk.Room(p.top, maxTotal-1) }

// Workspace returns the bytes that [Copy.Search] needs.
func Workspace(e gemm.Engine, o op.Search, args []op.View) int {
	p := newPlan(e, o, args)
	b, queries := p.buffers(args[1].Shape[0]), args[0].Shape[0]
	shared := b.hits
	for _, first := range []int{0, (queries - 1) / p.round * p.round} { // the last round may be shorter
		round := make([]op.View, len(args))
		for i, v := range args {
			round[i] = queriesOf(v, i, first, min(p.round, queries-first))
		}
		shared = max(shared, e.Workspace(round, &o.Reduce))
	}
	return max(b.codes+b.weights+b.entries+b.indices+b.values+shared, e.Workspace(args, &o.Reduce))
}

// queriesOf returns the part of argument i that belongs to some of the queries.
func queriesOf(v op.View, i, first, count int) op.View {
	if i == 1 || v.Shape[0] == 1 {
		return v
	}
	strides := v.Strides()
	return op.NewView(v.DType, []int{count, v.Shape[1]}, strides, v.Offset+first*strides[0])
}
