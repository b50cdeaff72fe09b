//go:build cuda

package kernels

import (
	"fmt"
	"math/bits"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
)

// These repeat group.cuh, which describes them.
type (
	groupArgs struct {
		indices      indices
		from         csr
		fromRows     int
		to           csr
		element      piece
		items        driver.Ptr
		positionBits int
		walk         walk
	}

	digitArgs struct {
		in, out                   driver.Ptr
		count, shift, warps, span int
		tallies, totals           driver.Ptr
	}
)

const (
	digitBits = 8
	// A warp sorts at least leastSpan items, so that its tallies cost less than they do.
	leastSpan = 512
	mostWarps = 4096
)

// groupByIndex returns a CSR matrix with a row for each index. Of args, it reads
// the indices, and either from and its element or the walk.
func (e *Encoder) groupByIndex(args groupArgs) (csr, error) {
	count, length := args.indices.count, args.indices.length
	args.positionBits = log2(count)
	itemBits := args.positionBits + bits.Len(uint(length))
	if itemBits > 64 {
		return csr{}, fmt.Errorf("%d indices into an axis of length %d are too many to sort on CUDA", count, length)
	}
	args.to = csr{offsets: e.take(8 * (length + 1)), columns: e.take(8 * count)}
	if args.element.size > 0 {
		args.to.elements = e.take(args.element.size * count)
	}
	used := e.used
	args.items = e.take(8 * count)
	launch(e, "make_items", count, args)

	pass := digitArgs{in: args.items, count: count, span: ceilDiv(max(ceilDiv(count, mostWarps), leastSpan), warpThreads) * warpThreads}
	pass.warps = ceilDiv(count, pass.span)
	pass.tallies = e.take(8 * pass.warps << digitBits)
	if pass.totals = pass.tallies; pass.warps > 1 {
		pass.totals = e.take(8 << digitBits)
	}
	spare := e.take(8 * count)
	for pass.shift = args.positionBits; pass.shift < itemBits && count > 0; pass.shift += digitBits {
		launchAll(e, "place_digits", pass.warps*warpThreads, pass)
		if pass.warps > 1 {
			launchAll(e, "add_tallies", warpThreads<<digitBits, pass)
		}
		pass.out = spare
		launchAll(e, "place_digits", pass.warps*warpThreads, pass)
		pass.in, pass.out, spare = spare, 0, pass.in
	}
	args.items = pass.in
	launch(e, "make_groups", max(count, length+1), args)
	e.used = used
	return args.to, nil
}
