//go:build cuda

package kernels

import (
	"math"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

type rule struct {
	extreme                   int
	absolute, negate, skipNaN int
	last, outside, nan        int
	low, high                 uint64
	size, signed              int
}

// list has a row of chosen elements for each slice.
type list struct {
	indices, values driver.Ptr
	stride          int
	narrow          int
}

// candidates is the elements to choose from.
type candidates struct {
	x, origins, mask   driver.Ptr
	hidden             int
	firstSlice, slices int
	begin, length      int
	base               int
}

type selectArgs struct {
	candidates
	parts, span, top, groupBits int
	out                         list
	rule                        rule
	kept, reduced               walk
}

type mergeArgs struct {
	in, out                       list
	slices, length, width, merged int
	rule                          rule
}

// selector chooses elements as one IndexReduce asks.
type selector struct {
	*Encoder
	dtype tensor.DType
	rule  rule
	top   int // at least 1
}

func (e *Encoder) selector(o op.IndexReduce, dtype tensor.DType) selector {
	r := rule{
		extreme:  flag(o.Kind.Extreme()),
		absolute: flag(o.Kind == op.AbsMax || o.Kind == op.AbsMin),
		negate:   flag(o.Kind == op.Min || o.Kind == op.AbsMin),
		skipNaN:  flag(o.SkipNaN),
		last:     flag(o.Kind == op.Last),
		size:     dtype.Size(),
		signed:   flag(dtype.IsInteger() && !dtype.IsUnsigned()),
	}
	switch {
	case o.Kind.Extreme():
	case dtype.IsFloat():
		m := o.Where.FloatMatch(dtype)
		r.outside, r.nan, r.low, r.high = flag(m.Outside), flag(m.NaN), math.Float64bits(m.Low), math.Float64bits(m.High)
	default:
		m := o.Where.IntegerMatch(dtype)
		r.outside, r.low, r.high = flag(m.Outside), m.Low, m.High
	}
	return selector{e, dtype, r, max(o.Top, 1)}
}

// packedRows describes a row-major matrix whose rows are the slices. Its
// second strides are the bytes between int64 indices in the same order.
func packedRows(x driver.Ptr, rows, columns int) selectArgs {
	return selectArgs{
		candidates: candidates{x: x, slices: rows, length: columns},
		kept:       nest{{Size: rows, Strides: []int{columns, 8 * columns}}}.walk(),
		reduced:    nest{{Size: columns, Strides: []int{1, 8}}}.walk(),
	}
}

// entryBytes is the size of a list's index and value.
func (s selector) entryBytes() int { return 8 + s.dtype.Size() }

func (s selector) newList(rows, stride int) list {
	return list{indices: s.take(rows * stride * 8), values: s.take(rows * stride * s.dtype.Size()), stride: stride}
}

// skip returns the list that starts so many entries later.
func (s selector) skip(l list, entries int) list {
	l.indices += driver.Ptr(entries * (8 >> l.narrow))
	if l.values != 0 {
		l.values += driver.Ptr(entries * s.dtype.Size())
	}
	return l
}

const (
	// scanTop is the largest K found by scanning, at a pass for each 32 places.
	// A sort is quicker beyond it.
	scanTop = 256
	// longestPart keeps positions inside a part within 31 bits.
	longestPart = 1 << 29
	// spanUnit keeps parts aligned for packets, and whole for a warp's loads.
	spanUnit = 128
	// loadsInFlight is the packets that a thread of pick or columns reads at once.
	loadsInFlight = 4
	// columnGroup leaves a block 256 bytes of each row.
	columnGroup = 16
)

// choose writes the best min(top, length) elements of each slice to out. Of
// from, it reads the candidates and the walks.
func (s selector) choose(from selectArgs, out list) {
	from.rule, from.top = s.rule, max(min(s.top, from.length), 1)
	if from.top > scanTop {
		s.sort(from, out)
		return
	}
	// A part is long enough that writing what it chose costs little.
	name, shortest, groups := "top", max(1024, 16*from.top), from.slices
	from.groupBits = log2(warpThreads)
	if from.top == 1 {
		name, groups, from.groupBits = s.picker(from)
		shortest = max(spanUnit, 32<<from.groupBits)
	}
	filling := s.Processors * fullThreads >> from.groupBits / groups
	from.parts = max(min(filling, from.length/shortest), ceilDiv(from.length, longestPart), 1)
	if from.out = out; from.parts > 1 {
		from.span = ceilDiv(ceilDiv(from.length, from.parts), spanUnit) * spanUnit
		from.parts = (from.length-from.top)/from.span + 1 // the last has at least top elements
		from.out = s.newList(from.slices, from.parts*from.top)
	}
	// This comes last, because the size of scratch memory may not depend on addresses.
	if name == "columns" && (from.x%packetBytes != 0 || from.mask != 0) {
		name, groups, from.groupBits = "pick", from.slices, 0
	}
	launch(s.Encoder, typed(name, s.dtype), groups*from.parts<<from.groupBits, from)
	if from.out != out {
		chosen := packedRows(from.out.values, from.slices, from.out.stride)
		// The last byte of an index tells -1, an empty place, from any other.
		chosen.origins, chosen.mask, chosen.hidden = from.out.indices, from.out.indices+7, 0xff
		s.choose(chosen, out)
	}
}

// picker names the kernel that chooses one element from each part. Its groups of
// 2^groupBits threads share a part of a slice, or of a packet of slices, so that
// neighbouring threads read neighbouring memory.
func (s selector) picker(from selectArgs) (name string, groups, groupBits int) {
	within := func(threads, most int) int { return log2(min(threads, most)) }
	columns, packet := from.kept.loops[0], packetBytes/s.dtype.Size()
	switch {
	case columns.strides[0] != 1 || columns.size < warpThreads/2:
		return "pick", from.slices, within(from.length/(loadsInFlight*packet), warpThreads)
	case (columns.size|from.firstSlice|from.slices)%packet != 0 || from.reduced.rank > 1 || !s.dtype.IsFloat():
		return "pick", from.slices, 0
	}
	return "columns", from.slices / packet, within(from.length/(8*loadsInFlight), columnGroup)
}

// sort is a merge sort that keeps only the top of each run.
func (s selector) sort(from selectArgs, out list) {
	top := from.top
	runs, spare := s.newList(from.slices, from.length), s.newList(from.slices, from.length)
	from.parts, from.span, from.top, from.out = ceilDiv(from.length, warpThreads), warpThreads, warpThreads, runs
	launch(s.Encoder, typed("top", s.dtype), from.slices*from.parts*warpThreads, from)
	for length, width := from.length, warpThreads; length > width; runs, spare = spare, runs {
		if length <= 2*width {
			spare = out
		}
		merged := min(2*width, top)
		s.merge(runs, spare, from.slices, length, width, merged)
		length, width = length/(2*width)*merged+min(length%(2*width), merged), merged
	}
}

func (s selector) merge(in, out list, rows, length, width, merged int) {
	launch(s.Encoder, typed("merge", s.dtype), rows*length, mergeArgs{in, out, rows, length, width, merged, s.rule})
}
