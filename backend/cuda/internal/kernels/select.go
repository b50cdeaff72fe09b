//go:build cuda

package kernels

import (
	"math/bits"
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

type rule struct {
	extreme                   int
	absolute, negate, skipNaN int
	last, outside, nan        int
	low, high                 float64
}

// list has a row of chosen elements for each slice.
type list struct {
	indices, values driver.Ptr
	stride          int
	narrow          int
}

// source is the elements to choose from.
type source struct {
	x, origins         driver.Ptr
	firstSlice, slices int
	begin, length      int
	base               int
}

type selectArgs struct {
	source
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
	}
	if !o.Kind.Extreme() {
		m := o.Where.FloatMatch(dtype)
		r = rule{last: flag(o.Kind == op.Last), outside: flag(m.Outside), nan: flag(m.NaN), low: m.Low, high: m.High}
	}
	return selector{e, dtype, r, max(o.Top, 1)}
}

func walkOf(dims ...op.Dim) walk {
	w := walk{rank: max(len(dims), 1)}
	for i, dim := range slices.Backward(dims) {
		w.loops[len(dims)-1-i] = op.Loop{Size: dim.Size, Strides: [2]int{dim.Stride}}
	}
	return w
}

// packedRows describes a row-major matrix whose rows are the slices.
func packedRows(x driver.Ptr, rows, columns int) selectArgs {
	return selectArgs{
		source:  source{x: x, slices: rows, length: columns},
		kept:    walkOf(op.Dim{Size: rows, Stride: columns}),
		reduced: walkOf(op.Dim{Size: columns, Stride: 1}),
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
// from, it reads the source and the walks.
func (s selector) choose(from selectArgs, out list) {
	from.rule, from.top = s.rule, max(min(s.top, from.length), 1)
	if from.top > scanTop {
		s.sort(from, out)
		return
	}
	// A part is long enough that writing what it chose costs little.
	name, shortest, groups := "top", max(1024, 16*from.top), from.slices
	from.groupBits = bits.Len(warpThreads - 1)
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
	launch(s.Encoder, name, s.dtype, groups*from.parts<<from.groupBits, from)
	if from.out != out {
		chosen := packedRows(from.out.values, from.slices, from.out.stride)
		chosen.origins = from.out.indices
		s.choose(chosen, out)
	}
}

// picker names the kernel that chooses one element from each part. Its groups of
// 2^groupBits threads share a part of a slice, or of a packet of slices, so that
// neighbouring threads read neighbouring memory.
func (s selector) picker(from selectArgs) (name string, groups, groupBits int) {
	within := func(threads, most int) int { return bits.Len(uint(min(max(threads, 1), most) - 1)) }
	columns, packet := from.kept.loops[0], packetBytes/s.dtype.Size()
	switch {
	case columns.Strides[0] != 1 || columns.Size < warpThreads/2:
		return "pick", from.slices, within(from.length/(loadsInFlight*packet), warpThreads)
	case (columns.Size|from.firstSlice|from.slices)%packet != 0 || from.reduced.rank > 1:
		return "pick", from.slices, 0
	}
	return "columns", from.slices / packet, within(from.length/(8*loadsInFlight), columnGroup)
}

// sort is a merge sort that keeps only the top of each run.
func (s selector) sort(from selectArgs, out list) {
	top := from.top
	runs, spare := s.newList(from.slices, from.length), s.newList(from.slices, from.length)
	from.parts, from.span, from.top, from.out = ceilDiv(from.length, warpThreads), warpThreads, warpThreads, runs
	launch(s.Encoder, "top", s.dtype, from.slices*from.parts*warpThreads, from)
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
	launch(s.Encoder, "merge", s.dtype, rows*length, mergeArgs{in, out, rows, length, width, merged, s.rule})
}
