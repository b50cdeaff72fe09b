package nest

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/gather"
	"github.com/linalgd/linalgd/internal/op"
)

const (
	// tileBytes lets two gathered tiles share a 32 KiB L1 cache.
	tileBytes = 16 << 10
	// directBytes is a tile when no operand is gathered.
	directBytes = 128 << 10
	// A transposed tile lives in L2, so that both its rows and its columns are
	// long enough for memory to deliver them at speed. Its rows are a cache line
	// apart, or those of a power of two would evict each other.
	transposedRows, transposedRowBytes = 128, 2048
	// minRunBytes is the length from which a run is copied whole.
	minRunBytes = 32
	// longRowBytes is the length from which a row repays a kernel call of its own.
	longRowBytes = 256
	// fusedBytes is the most that short loops are joined into, as one row.
	fusedBytes = 1024
)

// axis is a loop, cut into tiles.
type axis struct {
	size, tile int
	strides    [3]int // in elements: of each operand, and ofResult
}

const (
	columnAxis, rowAxis = 0, 1 // in plan.axes
	ofResult            = 2    // in axis.strides
)

// source is an operand, and how a tile is gathered from it.
type source struct {
	data   []byte
	direct bool // it is read in place
	// A row is made of runs of contiguous elements, one at each of these offsets
	// or, if there are none, of one element repeated.
	columns []int
	run     int
}

// plan cuts a result into tiles of rows and columns. The columns are the
// innermost loop or, if that is short, as many inner loops as fit.
type plan struct {
	gatherer gather.Gatherer
	kernel   Kernel
	dst      []byte
	sources  []source
	size     int    // of an element
	axes     []axis // columns, rows, then the other loops, fastest first
	tiles    int
	pitch    int  // elements from row to row of a gathered tile
	stream   bool // long runs are written past the cache
	byRow    bool // a tile is not contiguous in the result
}

func newPlan(k Kernel, simd bool, result op.Value, operands []op.Value) *plan {
	p := &plan{kernel: k, dst: result.Data, sources: make([]source, len(operands)), size: result.DType.Size(), tiles: 1}
	p.gatherer = gather.New(p.size, simd)
	specs := make([]op.Spec, 0, 2)
	for n, x := range operands {
		p.sources[n].data, specs = x.Data, append(specs, x.Spec)
		p.stream = p.stream || len(x.Data) >= streamBytes
	}
	loops, count := op.Loops(result.Shape, specs...), 1
	p.axes = make([]axis, 0, len(loops)+1)
	for _, loop := range slices.Backward(loops) {
		p.axes = append(p.axes, axis{loop.Size, 1, [3]int{loop.Strides[0], loop.Strides[1], count}})
		count *= loop.Size
	}
	p.axes = append(p.axes, axis{size: 1, tile: 1}) // the rows, if no loop is left for them

	inner := p.axes[columnAxis]
	if p.byRow = inner.size*p.size >= longRowBytes && max(inner.strides[0], inner.strides[1]) > 1; p.byRow {
		p.planTransposed()
	} else {
		p.planContiguous()
	}
	for _, a := range p.axes {
		p.tiles *= (a.size + a.tile - 1) / a.tile
	}
	return p
}

// planTransposed plans for long rows, of which a column-major operand has each
// element in a different cache line.
func (p *plan) planTransposed() {
	cols := &p.axes[columnAxis]
	cols.tile = min(cols.size, transposedRowBytes/p.size)
	p.pitch = cols.tile + lineBytes/p.size
	for n := range p.sources {
		p.sources[n].direct = cols.strides[n] == 1
		if cols.strides[n] > 1 {
			p.sources[n].columns = offsets([]axis{{size: cols.tile, strides: cols.strides}}, n)
			promoteContiguous(p.axes[rowAxis:], n)
		}
	}
	p.axes[rowAxis].tile = min(p.axes[rowAxis].size, transposedRows)
}

// planContiguous plans tiles that are whole rows, or a part of one.
func (p *plan) planContiguous() {
	axes := p.axes
	inner, width := 1, axes[0].size
	for ; inner < len(axes)-1 && width*axes[inner].size*p.size <= fusedBytes; inner++ {
		width *= axes[inner].size
	}
	rows := &axes[inner]
	rows.tile = max(1, min(rows.size, tileBytes/(width*p.size)))
	tiled, limit := axes[:inner+min(rows.tile-1, 1)], directBytes
	for n := range p.sources {
		s := &p.sources[n]
		s.direct = !slices.ContainsFunc(tiled, func(a axis) bool { return a.strides[n] != a.strides[ofResult] })
		if s.direct {
			continue
		}
		limit = tileBytes
		switch {
		case !slices.ContainsFunc(axes[:inner], func(a axis) bool { return a.strides[n] != 0 }):
		case axes[0].strides[n] == 1 && axes[0].size*p.size >= minRunBytes:
			s.columns, s.run = offsets(axes[1:inner], n), axes[0].size
		default:
			s.columns = offsets(axes[:inner], n)
		}
		promoteContiguous(axes[inner+1:], n)
	}
	p.pitch = min(width, limit/p.size)
	p.axes = axes[inner-1:]
	p.axes[columnAxis].size, p.axes[columnAxis].tile = width, p.pitch
}

// promoteContiguous makes the axis along which operand n is contiguous the
// fastest, so that each of its cache lines is used up before it is evicted.
func promoteContiguous(axes []axis, n int) {
	if i := slices.IndexFunc(axes, func(a axis) bool { return a.strides[n] == 1 }); i > 0 {
		axes[0], axes[i] = axes[i], axes[0]
	}
}

// offsets lists what the axes, fastest first, visit in operand n.
func offsets(axes []axis, n int) []int {
	count := 1
	for _, a := range axes {
		count *= a.size
	}
	list := make([]int, 1, count)
	for _, a := range axes {
		for i := range len(list) * (a.size - 1) {
			list = append(list, list[i]+a.strides[n])
		}
	}
	return list
}

// locate returns the element at which a tile starts in each operand and in the
// result, and its size.
func (p *plan) locate(tile int) (at [3]int, rows, cols int) {
	var extent [2]int
	for i, a := range p.axes {
		count := (a.size + a.tile - 1) / a.tile
		start := tile % count * a.tile
		tile /= count
		for n, stride := range a.strides {
			at[n] += start * stride
		}
		if i <= rowAxis {
			extent[i] = min(a.tile, a.size-start)
		}
	}
	return at, extent[rowAxis], extent[columnAxis]
}
