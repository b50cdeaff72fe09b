package wire

import (
	"slices"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
)

// firstRelease is what every replica can do.
var firstRelease = []string{"addmm", "add", "subtract", "exp", "index_reduce"}

// FirstRelease lists the capabilities of a replica whose Info lists none.
func FirstRelease() []string { return slices.Clone(firstRelease) }

// Capabilities lists what this version can do, as Info reports it.
func Capabilities() []string {
	names := append(slices.Clone(firstRelease), "explain", "loop", "addmm_batched", "addmm_complex", "addmm_sparse", "index_reduce_among")
	for _, o := range []op.Op{op.Softmax{}, op.Reshape{}, op.Permute{}, op.Slice{}, op.Concat{}, op.Take{}, op.IndexAdd{}} {
		names = append(names, o.Name())
	}
	for _, row := range op.Functions[op.Exp+1:] {
		names = append(names, row.Name)
	}
	for _, row := range op.Reducers[1:] {
		names = append(names, "reduce_"+row.Name)
	}
	return names
}

// Needs lists the capabilities that a chain uses, less those of the first release.
func Needs(c op.Chain) (names []string) {
	need := func(name string, used bool) {
		if used && !slices.Contains(firstRelease, name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	p, err := compile.Check(c)
	if err != nil {
		return nil
	}
	for _, step := range p.Steps {
		switch o := step.Op.(type) {
		case op.AddMM:
			a, b := step.Args[0], step.Args[1]
			need("addmm_batched", max(len(a.Shape), len(b.Shape)) > 2)
			need("addmm_complex", a.DType.IsComplex())
			need("addmm_sparse", a.IsSparse() || b.IsSparse())
		case op.IndexReduce:
			need("index_reduce_among", o.Among)
		case op.Reduce:
			need("reduce_"+o.Func.String(), true)
		default:
			need(o.Name(), true)
		}
	}
	need("loop", c.Loop != nil)
	return names
}
