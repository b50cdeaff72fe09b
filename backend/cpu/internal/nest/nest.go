// Package nest runs an elementwise kernel over operands of any order and
// broadcast. The kernel sees only contiguous runs of equal length: an operand
// that is not contiguous in the result's order is first gathered, a tile at a
// time, into a buffer that stays in cache.
package nest

import (
	"context"

	"github.com/linalgd/linalgd/backend/cpu/internal/team"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// Kernel computes each element of a result from those of one or two operands.
type Kernel interface {
	// Apply fills dst from runs of the same length; b means nothing if there is
	// one operand. If stream is set, dst is aligned to 64 bytes and will not be read
	// soon, so it is best written past the cache.
	Apply(dst, a, b []byte, stream bool)
	// Grain returns the bytes of result that are worth waking a thread for.
	Grain() int
}

const (
	// streamBytes is the size from which an operand and the result no longer stay
	// in a last-level cache that other cores use too.
	streamBytes = 8 << 20
	// minStreamRun repays the fence that ends streamed stores.
	minStreamRun = 1 << 10
	// maxTaskBytes takes the slowest kernel about 10 ms.
	maxTaskBytes = 1 << 20
	lineBytes    = 64
)

// Run fills a row-major result from dense operands that broadcast to it.
func Run[K Kernel](ctx context.Context, threads int, simd bool, k K, result op.Value, operands ...op.Value) error {
	var data [2][]byte
	flat := true
	for i, x := range operands {
		data[i] = x.Data
		flat = flat && len(x.Data) == len(result.Data) && (x.Layout == op.RowMajor || len(x.Shape) < 2)
	}
	if flat && len(result.Data) < 2*k.Grain() {
		k.Apply(result.Data, data[0], data[1], false)
		return nil
	}
	return newPlan(k, simd, result, operands).run(ctx, threads)
}

func (p *plan) run(ctx context.Context, threads int) error {
	total := len(p.dst)
	taskBytes := max(p.kernel.Grain(), min(total/(4*threads), maxTaskBytes))
	tasks := min(p.tiles, max(1, total/taskBytes))
	each := (p.tiles + tasks - 1) / tasks
	return team.For(ctx, threads, (p.tiles+each-1)/each, func(_, task int) {
		p.runTiles(task*each, min((task+1)*each, p.tiles))
	})
}

func (p *plan) runTiles(from, to int) {
	w := workers.Get().(*worker)
	defer workers.Put(w)
	w.holds = [2]tile{}
	for i := from; i < to; i++ {
		at, rows, cols := p.locate(i)
		var src [2][]byte
		var pitch [2]int // bytes from row to row
		for n := range p.sources {
			if s := &p.sources[n]; s.direct {
				src[n], pitch[n] = s.data[at[n]*p.size:], p.axes[rowAxis].strides[n]*p.size
			} else {
				src[n], pitch[n] = w.gather(p, n, tile{at[n], rows, cols}), p.pitch*p.size
			}
		}
		if len(p.sources) == 1 {
			src[1], pitch[1] = src[0], pitch[0]
		}
		if !p.byRow {
			rows, cols = 1, rows*cols
		}
		for r := range rows {
			dst := p.dst[(at[ofResult]+r*p.axes[rowAxis].strides[ofResult])*p.size:][:cols*p.size]
			p.apply(dst, src[0][r*pitch[0]:][:len(dst)], src[1][r*pitch[1]:][:len(dst)])
		}
	}
}

// apply runs the kernel, past the cache from the first whole line of a long run
// of a large result.
func (p *plan) apply(dst, a, b []byte) {
	head := len(dst)
	if p.stream && len(dst) >= minStreamRun {
		for head = 0; head < lineBytes && !raw.Aligned(dst[head:], lineBytes); {
			head += p.size
		}
		if head >= lineBytes { // no element starts a line
			head = len(dst)
		}
	}
	if head > 0 {
		p.kernel.Apply(dst[:head], a[:head], b[:head], false)
	}
	if head < len(dst) {
		p.kernel.Apply(dst[head:], a[head:], b[head:], true)
	}
}
