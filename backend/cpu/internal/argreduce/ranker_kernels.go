package argreduce

import (
	"cmp"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
)

// Slack is the capacity that a slice of keys needs beyond its length: kernels
// work on several vectors at once, and may read that many keys more.
const Slack = 32

// kernels is those of one instruction set for one type of key. The portable ones say
// what each computes.
type kernels[K Key] struct {
	integers, floats readers[K]
	find             func(keys []K, floor K) int
	rows             func(best, places, keys []K, length int)

	// The readers take at least minKeys, which are two vectors. Shorter runs go to fewer.
	minKeys int
	fewer   *kernels[K]
}

// readers is indexed by the size of an element.
type readers[K Key] [9]reader[K]

// reader is the kernels that read one kind of element.
type reader[K Key] struct {
	keys    func(dst []K, src []byte, r *rule, matches bool, ahead int) K
	columns func(best, places []K, firstRow K, rows, start, pitch int, src []byte, r *rule, matches bool, ahead int)
}

type kernelSet struct {
	narrow *kernels[int32]
	wide   *kernels[int64]
}

var portable = kernelSet{portableKernels[int32](), portableKernels[int64]()}

func kernelsFor[K Key](set isa.Set) *kernels[K] {
	s := cmp.Or(vectorSets[set], portable)
	return [2]any{s.narrow, s.wide}[bitsOf[K]()/64].(*kernels[K])
}

// readerFor returns the reader for runs of n elements.
func (r *Ranker[K]) readerFor(n int) *reader[K] {
	set := r.kernels
	for n < set.minKeys {
		set = set.fewer
	}
	if r.float {
		return &set.floats[r.elementBytes]
	}
	return &set.integers[r.elementBytes]
}

// Keys fills dst with the keys of src's first elements, and returns the greatest.
// It prefetches the memory that is so many bytes ahead of each element.
func (r *Ranker[K]) Keys(dst []K, src []byte, ahead int) K {
	return r.readerFor(len(dst)).keys(dst, src[:len(dst)*r.elementBytes], &r.rule, r.matches, ahead)
}

// Find returns the place of the first key that is at least floor, or len(keys).
func (r *Ranker[K]) Find(keys []K, floor K) int {
	return min(r.find(slack(keys), floor), len(keys))
}

// Rows sets best and places to the greatest key of each row, and its first place
// in the row. The rows have the given length, which is above 0.
func (r *Ranker[K]) Rows(best, places, keys []K, length int) {
	r.rows(best, places[:len(best)], slack(keys[:len(best)*length]), length)
}

// Columns reads rows of len(best) elements, numbered from firstRow. The first is
// at element start of src, and each other is pitch elements on, which may be
// backwards. Wherever a key is above its column's best it replaces that, and its
// row's number replaces the place. It prefetches as [Ranker.Keys] does.
func (r *Ranker[K]) Columns(best, places []K, firstRow K, rows int, src []byte, start, pitch, ahead int) {
	last := start + (rows-1)*pitch
	from, to := min(start, last), max(start, last)+len(best)
	r.readerFor(len(best)).columns(best, places[:len(best)], firstRow, rows, (start-from)*r.elementBytes, pitch*r.elementBytes,
		src[from*r.elementBytes:to*r.elementBytes], &r.rule, r.matches, ahead)
}

// slack returns keys, and panics unless they have room for [Slack] more.
func slack[K Key](keys []K) []K { return keys[: len(keys) : len(keys)+Slack] }
