package argreduce

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
)

// grid maps a linear index to an offset. Its first axis varies fastest.
type grid []op.Dim

// at returns the offset of point i.
func (w grid) at(i int) int {
	offset := 0
	for ; len(w) > 1; w = w[1:] {
		offset += i % w[0].Size * w[0].Stride
		i /= w[0].Size
	}
	return offset + i*w[0].Stride
}

// merged returns the shortest grid with the same offsets, in w's memory.
func (w grid) merged() grid {
	m := w[:1]
	for _, d := range w[1:] {
		if last := &m[len(m)-1]; last.Size*last.Stride == d.Stride {
			last.Size *= d.Size
		} else {
			m = append(m, d)
		}
	}
	return m
}

// grids returns three mappings for axes given in row-major order. The first two take
// an element's position in memory order to its offset and to its row-major index.
// The third takes the row-major index to the offset.
func grids(dims []op.Dim) (offsets, numbers, byNumber grid) {
	if len(dims) == 0 {
		dims = []op.Dim{{Size: 1, Stride: 1}}
	}
	n, count := len(dims), 1
	all := make(grid, 3*n)
	offsets, numbers, byNumber = all[:n], all[n:2*n], all[2*n:]
	for i := range n {
		d := dims[n-1-i]
		offsets[i], numbers[i], byNumber[i] = d, op.Dim{Size: d.Size, Stride: count}, d
		count *= d.Size
	}
	if dims[0].Stride < dims[n-1].Stride {
		slices.Reverse(offsets)
		slices.Reverse(numbers)
	}
	return offsets.merged(), numbers.merged(), byNumber
}

// method is how a group of slices is searched.
type method uint8

const (
	byRows     method = iota // the best of short slices
	byLongRows               // the best of long contiguous slices
	byColumns                // the best of slices that lie side by side
	byRuns                   // the best K of one slice, read in place
	byGather                 // the best K of a few slices, copied out first
)

const (
	// blockKeys keeps a block of keys and its source in a 32 KiB L1 cache.
	blockKeys = 2048
	// Up to so many narrow or wide keys, a second pass over a row costs less than a call
	// for each row.
	maxShortRow, maxShortWideRow = 256, 96
	// maxGatheredRow is the same for a row that must be gathered first, in bytes of keys.
	maxGatheredRow = 384
	// maxColumns make rows long enough for memory to stream them, and keep their
	// best keys in L2.
	maxColumns = 4096
	// minColumns fill the vectors of a kernel.
	minColumns = 16
	// minPart elements of each slice repay the merging of its parts.
	minPart = 64
	// minRun is the length from which a run is worth reading in place.
	minRun = 64
	// maxGathered slices that lie side by side make runs that memory delivers well.
	maxGathered = 128
	// gatheredBytes stay in L2.
	gatheredBytes = 136 << 10
	// taskElements are worth waking a thread for.
	taskElements = 1 << 17
	// maxPart keeps a row's number in its part within an int32 key.
	maxPart = 1 << 30
	// maxLocalEntries is the selection memory that a worker has without a workspace.
	maxLocalEntries = 1024
)

// plan is a reduction's geometry and its division into tasks. Slices, and the
// elements of each, are counted in the order of memory. Slices are searched in
// groups, and where those are too few for the threads, in parts of their length.
type plan struct {
	slices, length, k int
	starts, places    grid // of a slice: its first element, and its place in the result
	offsets, indices  grid // of an element: where it is in its slice's memory, and its index
	byIndex           grid // the offset of the element with a given index

	method         method
	lane           int // no group crosses a multiple of this many slices
	group, groups  int // the most slices in one, and how many there are
	batch, batches int // the most groups in a task, and the tasks for each part
	part, parts    int
	room           int // the entries that one part of one slice needs
	workers        int
}

func newPlan(o op.IndexReduce, x op.Spec, threads int) plan {
	r := o.Reduction(x)
	p := plan{slices: r.Slices, length: r.Length, k: max(o.Top, 1), lane: r.Slices, parts: 1, workers: 1}
	if p.slices*p.length == 0 {
		return p
	}
	p.starts, p.places, _ = grids(r.Kept)
	p.offsets, p.indices, p.byIndex = grids(r.Reduced)
	p.chooseMethod(max(x.DType.Size(), 4), o.Among)
	p.groups = p.slices / p.lane * ceilDiv(p.lane, p.group)

	// Spare tasks even out the threads, but each part of a top K starts from no threshold.
	tasks := threads
	if p.k == 1 && threads > 1 {
		tasks *= 2
	}
	parts := min(ceilDiv(tasks, p.groups), p.group*p.length/taskElements, p.length/minPart)
	p.part = min(ceilDiv(p.length, max(parts, 1)), maxPart)
	p.parts = ceilDiv(p.length, p.part)
	p.room = topk.Room(p.k, p.part)
	p.batch = ceilDiv(taskElements, p.group*p.part)
	p.batches = ceilDiv(p.groups, p.batch)
	p.workers = max(1, min(threads, p.batches*p.parts, p.slices*p.length/taskElements*min(p.k, 8)))
	return p
}

func (p *plan) chooseMethod(keyBytes int, masked bool) {
	run := p.offsets[0]
	best := p.k == 1 && p.ordered() && !masked // only the selectors know of masks
	short := best && p.length*keyBytes <= maxGatheredRow
	switch {
	case best && p.contiguous() && (p.length <= maxShortWideRow || keyBytes == 4 && p.length <= maxShortRow):
		p.method, p.group = byRows, min(p.slices, blockKeys/p.length)
	case best && p.contiguous():
		p.method, p.group = byLongRows, min(p.slices, ceilDiv(taskElements, p.length))
	case best && len(p.offsets) == 1 && (!short || run.Stride >= minColumns):
		p.method, p.lane = byColumns, run.Stride
		p.group = ceilDiv(p.lane, ceilDiv(p.lane, maxColumns))
	case short:
		p.method, p.group = byRows, min(p.slices, blockKeys/p.length, maxGathered)
	case run.Stride == 1 && (run.Size >= minRun || p.contiguous()):
		p.method, p.group = byRuns, 1
	default:
		p.method, p.group = byGather, min(p.slices, maxGathered)
	}
}

// contiguous reports whether each slice is one run of memory.
func (p *plan) contiguous() bool { return len(p.offsets) == 1 && p.offsets[0].Stride == 1 }

// ordered reports whether indices rise in the order of memory.
func (p *plan) ordered() bool { return len(p.indices) == 1 }

// slicesOf returns a group's first slice, and how many it has.
func (p *plan) slicesOf(group int) (first, count int) {
	each := ceilDiv(p.lane, p.group)
	within := group % each * p.group
	return group/each*p.lane + within, min(p.group, p.lane-within)
}

// entries returns the size of the workspace. It holds a selection for each part
// of each slice or, if slices are not split, for each slice being searched.
func (p *plan) entries() int {
	switch {
	case p.parts > 1:
		return p.slices * p.parts * p.room
	case p.method >= byRuns && p.group*p.room > maxLocalEntries:
		return p.workers * p.group * p.room
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
