// Package compile turns a chain into the [Program] that back ends run. [Check]
// makes a program with a step for each of the chain's, and a list of passes, each
// in a file of its own, rewrites it. A program prints as text between any two.
package compile

import "github.com/linalgd/linalgd/internal/op"

// passes run in this order.
var passes = []struct {
	name string
	run  func(*Program)
}{
	{"fold_views", foldViews},
	{"lower", lower},
	{"pack", pack},
	{"prune", prune},
	{"hoist", hoist},
	{"fuse_maps", fuseMaps},
	{"fuse_search", fuseSearch},
	{"segment_search", segmentSearches},
	{"fuse_epilogue", fuseEpilogues},
	{"form_blocks", formBlocks},
	{"carry", addCarries},
	{"layout", layOut},
}

// Compile checks a chain and runs every pass.
func Compile(c op.Chain) (*Program, error) { return WithBlocksFrom(blockedBytes, c) }

// WithBlocksFrom is Compile with another size from which intermediates run in
// [Blocks], so that tests can have those on small tensors.
func WithBlocksFrom(bytes int, c op.Chain) (*Program, error) {
	p, err := Check(c)
	if err != nil {
		return nil, err
	}
	p.blocksFrom = bytes
	for _, pass := range passes {
		pass.run(p)
	}
	return p, nil
}
