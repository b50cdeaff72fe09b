package main

import (
	"fmt"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// terms emits the gather and scatter kernels of one type and width.
type terms struct {
	suffix    string
	size      int
	broadcast func(from, to Op)
	fma       func(...Op)
	moveOne   func(...Op)
	fmaOne    func(...Op)

	vectors int // in a row of the panel; 0 for a single element
	mask    VecVirtual
}

// entriesAhead is how far the kernels prefetch the rows that the columns name, which
// the processor cannot guess.
const entriesAhead = 24

func emitTerms() {
	for _, t := range []terms{
		{suffix: "F32", size: 4, broadcast: func(a, b Op) { VBROADCASTSS(a, b) }, fma: VFMADD231PS, moveOne: VMOVSS, fmaOne: VFMADD231SS},
		{suffix: "F64", size: 8, broadcast: func(a, b Op) { VBROADCASTSD(a, b) }, fma: VFMADD231PD, moveOne: VMOVSD, fmaOne: VFMADD231SD},
	} {
		for _, t.vectors = range []int{0, 1, 2, 4, 8} {
			t.emit("gather")
			t.emit("scatter")
		}
	}
}

func (t terms) emit(name string) {
	width := fmt.Sprint(t.vectors)
	if t.vectors == 0 {
		width = "Scalar"
	}
	TEXT(name+width+t.suffix, NOSPLIT, "func(out, dense, values []byte, ends, columns []int64, first, stride int, mask *int32)")
	Pragma("noescape")
	if t.vectors == 1 {
		t.mask = lanes.Load(Mem{Base: lanes.Int("mask")})
	}
	// One panel is walked a row at a time, and the columns index the other.
	walked, indexed := lanes.Base("out"), lanes.Base("dense")
	if name == "scatter" {
		walked, indexed = indexed, walked
	}
	ends, columns, values, entry, stride := lanes.Base("ends"), lanes.Base("columns"), lanes.Base("values"), lanes.Int("first"), lanes.Int("stride")
	last := lanes.Len("columns")
	DECQ(last)
	rowAt := func(entry Register) Mem {
		offset := GP64()
		MOVQ(word(columns, entry), offset)
		if t.vectors == 0 {
			return Mem{Base: indexed, Index: offset, Scale: uint8(t.size)}
		}
		IMULQ(stride, offset)
		ADDQ(indexed, offset)
		return Mem{Base: offset}
	}
	lanes.For(lanes.Len("ends"), 1, func(row Register) {
		held := make([]VecVirtual, max(1, t.vectors))
		for v := range held {
			if name == "scatter" {
				held[v] = t.load(Mem{Base: walked}, v)
				continue
			}
			held[v] = t.register()
			VXORPS(held[v], held[v], held[v])
		}
		end, loop, done := GP64(), lanes.NewLabel("entry"), lanes.NewLabel("done")
		MOVQ(word(ends, row), end)
		CMPQ(entry, end)
		JGE(done)
		lanes.Mark(loop)
		t.prefetch(rowAt, entry, last)
		t.term(name, held, Mem{Base: values, Index: entry, Scale: uint8(t.size)}, rowAt(entry))
		INCQ(entry)
		CMPQ(entry, end)
		JL(loop)
		lanes.Mark(done)
		for v := 0; v < len(held) && name == "gather"; v++ {
			t.store(held[v], Mem{Base: walked}, v)
		}
		ADDQ(stride, walked)
	})
	lanes.Return()
}

func (t terms) prefetch(rowAt func(entry Register) Mem, entry, last Register) {
	ahead := GP64()
	LEAQ(Mem{Base: entry, Disp: entriesAhead / max(1, t.vectors/2)}, ahead)
	CMPQ(ahead, last)
	CMOVQGT(last, ahead)
	row := rowAt(ahead)
	for line := range max(1, t.vectors/2) {
		PREFETCHT0(row.Offset(64 * line))
	}
}

// term emits one entry's work: held += value·row, or for a scatter row += value·held.
func (t terms) term(name string, held []VecVirtual, value, row Mem) {
	factor, fma := t.register(), t.fma
	if t.vectors == 0 {
		t.moveOne(value, factor)
		fma = t.fmaOne
	} else {
		t.broadcast(value, factor)
	}
	for v := range held {
		x := t.load(row, v)
		if name == "gather" {
			fma(x, factor, held[v])
			continue
		}
		fma(held[v], factor, x)
		t.store(x, row, v)
	}
}

func (t terms) register() VecVirtual {
	if t.vectors == 0 {
		return XMM()
	}
	return YMM()
}

func (t terms) load(row Mem, v int) VecVirtual {
	x := t.register()
	switch t.vectors {
	case 0:
		t.moveOne(row, x)
	case 1:
		VMASKMOVPS(row, t.mask, x)
	default:
		VMOVUPS(row.Offset(v*lanes.Bytes), x)
	}
	return x
}

func (t terms) store(x VecVirtual, row Mem, v int) {
	switch t.vectors {
	case 0:
		t.moveOne(x, row)
	case 1:
		VMASKMOVPS(x, t.mask, row)
	default:
		VMOVUPS(x, row.Offset(v*lanes.Bytes))
	}
}
