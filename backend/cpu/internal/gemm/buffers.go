package gemm

import "github.com/linalgd/linalgd/backend/cpu/internal/topk"

// staged reports whether sums are made in a buffer, and not in the result.
func (p *plan) staged() bool {
	return p.top > 0 || p.half || p.parts > 0 || p.swapped && p.rows > 1 || p.shallow()
}

// shallow reports whether KC is so short that long rows of sums are reloaded often.
// They are then staged with a padded stride, which avoids cache conflicts.
func (p *plan) shallow() bool {
	return p.kc < min(p.depth, shallowDepth) && p.rows > 1 && p.cols*p.size >= 2<<10
}

// streams reports whether several strips of X share a Y that is read in place.
func (p *plan) streams() bool {
	return p.kc == streamDepth && p.method == inPlace && p.rows > mr && p.shallow()
}

// rereadsX reports whether the kernel reads all rows of X for each tile of Y.
func (p *plan) rereadsX() bool { return p.streams() || p.method == tilePacked }

// copiesX reports whether X's type or layout keeps a kernel from reading it in place.
func (p *plan) copiesX() bool { return p.half || !p.x.byRows() }

func (p *plan) stageStride() int {
	if p.shallow() && (p.top == 0 || !p.swapped) { // a column of padding would need a threshold
		return p.padded(p.nc)
	}
	return roundUp(p.nc, group)
}

// wholeStage reports whether the stage holds a block, and not one band at a time.
func (p *plan) wholeStage() bool { return p.kc < p.depth || p.parts > 0 }

// padded returns a stride for rows of n elements that spreads them over the cache.
func (p *plan) padded(n int) int {
	width := lineBytes / p.size
	return (ceilDiv(n, width) | 1) * width
}

// panel returns the distance between the panels of a packed block of Y.
func (p *plan) panel() int { return p.padded(p.kc * lineBytes / p.size) }

// buffers is the bytes of each of a worker's buffers, in the order they lie.
type buffers struct{ y, x, c, wide, stage, thresholds, hits, bestRows, entries, list int }

func (p *plan) buffers() (b buffers) {
	lines := func(bytes int) int { return roundUp(bytes, lineBytes) }
	band := lines(p.band * p.stageStride() * p.size)
	switch {
	case p.depth == 0:
	case p.method == packed:
		b.y = ceilDiv(p.nc*p.size, lineBytes) * p.panel() * p.size
	case p.method == tilePacked:
		b.y = p.kc * p.across * p.size
	case p.half || p.gathers() && !p.swapped:
		b.y = lines(p.kc * p.nc * p.size)
	}
	if p.depth > 0 && (p.copiesX() || p.rereadsX() || p.gathers() && p.swapped) {
		b.x = p.band * p.padded(p.kc) * p.size
	}
	if p.hasC && (p.half || !p.c.byRows() || p.complex && p.c.col == 0 || p.gathers()) {
		b.c = band
	}
	if p.half {
		b.wide = max(b.y, b.x, band)
	}
	if p.staged() && p.parts == 0 {
		b.stage = p.stageBytes()
	}
	if p.top > 0 {
		_, block, _, _ := p.axes()
		b.thresholds = lines(*block * p.size)
		b.hits = lines(p.band * p.stageStride() / group)
		b.entries = lines(*block * p.room() * topk.EntryBytes)
	}
	if p.masked {
		_, _, _, run := p.axes()
		b.list = lines(4 * run)
	}
	if p.topOne {
		b.bestRows = b.thresholds
	}
	return b
}

func (p *plan) stageBytes() int {
	rows := p.band
	if p.wholeStage() {
		rows = p.mc
	}
	return roundUp(rows*p.stageStride()*p.size, lineBytes)
}

// workspace returns the bytes of the workers' buffers and, after them, a stage for
// each part of k.
func (p *plan) workspace() int {
	if p.workers == 0 {
		return 0
	}
	b := p.buffers()
	return p.workers*(b.y+b.x+b.c+b.wide+b.stage+b.thresholds+b.hits+b.bestRows+b.entries+b.list) + p.parts*p.stageBytes()
}
