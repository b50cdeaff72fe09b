// Command sparse generates the AVX2 kernels of package sparse.
package main

import (
	"fmt"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.ConstraintExpr(lanes.Constraint)
	for size := 1; size <= 16; size *= 2 {
		pair(size)
	}
	emitTerms()
	build.Generate()
}

// cursorType is sparse.cursor.
const cursorType = "struct{ ends, columns []int64; elements []byte; at int }"

// cursor is such a parameter, in registers but for the rows' ends.
type cursor struct {
	ends                  gotypes.Component
	columns, elements, at reg.Register
}

func loadCursor(name string) cursor {
	p := build.Param(name)
	load := func(c gotypes.Component) reg.Register { return build.Load(c, build.GP64()) }
	return cursor{p.Field("ends"), load(p.Field("columns").Base()), load(p.Field("elements").Base()), load(p.Field("at"))}
}

func word(base, i reg.Register) operand.Mem { return operand.Mem{Base: base, Index: i, Scale: 8} }

// element returns the memory of base[i], and may overwrite spare. It leaves the
// flags alone.
func element(base, i, spare reg.Register, size int) operand.Mem {
	if size <= 8 {
		return operand.Mem{Base: base, Index: i, Scale: uint8(size)}
	}
	build.LEAQ(lanes.At(i, i, 0), spare)
	return word(base, spare)
}

// pair emits a merge whose only unpredictable branch is the end of each row: a
// row that has run out shows the greatest column, and an operand that lacks the
// least column is read from a zero instead.
func pair(size int) {
	name := fmt.Sprint("pair", 8*size)
	build.TEXT(name, build.NOSPLIT, "func(dst, a, b "+cursorType+", right []byte) int")
	build.Doc(fmt.Sprintf("%s equals [pair] on %d-bit elements, but reads one column past each operand's last.", name, 8*size))
	build.Pragma("noescape")
	dst, sides, right := loadCursor("dst"), [2]cursor{loadCursor("a"), loadCursor("b")}, lanes.Base("right")
	row, zero, ends := build.AllocLocal(8), build.AllocLocal(8), [2]operand.Mem{build.AllocLocal(8), build.AllocLocal(8)}
	t, columns := build.GP64(), [2]reg.GPVirtual{build.GP64(), build.GP64()}
	nextRow, step, endRow, done := lanes.NewLabel("row"), lanes.NewLabel("step"), lanes.NewLabel("end"), lanes.NewLabel("done")
	build.LEAQ(lanes.Bits(8, 0), t)
	build.MOVQ(t, zero)
	build.MOVQ(operand.U32(0), row)

	lanes.Mark(nextRow)
	build.MOVQ(row, t)
	build.CMPQ(t, build.Load(dst.ends.Len(), columns[0]))
	build.JGE(done)
	for i, side := range sides {
		build.MOVQ(word(build.Load(side.ends.Base(), columns[i]), t), columns[i])
		build.MOVQ(columns[i], ends[i])
	}

	lanes.Mark(step)
	for i, side := range sides {
		build.MOVQ(word(side.columns, side.at), columns[i])
		build.CMPQ(side.at, ends[i])
		build.CMOVQGE(lanes.Bits(8, 1<<64-1), columns[i])
	}
	build.TESTQ(columns[0], columns[1])
	build.JS(endRow)
	for i, side := range sides {
		build.CMPQ(columns[1-i], columns[i]) // the carry is set if this side lacks the column
		build.LEAQ(element(side.elements, side.at, t, size), t)
		build.CMOVQCS(zero, t)
		build.SBBQ(operand.I8(-1), side.at)
		moveElement(t, [2]reg.Register{dst.elements, right}[i], dst.at, size)
	}
	build.CMPQ(columns[1], columns[0])
	build.CMOVQCS(columns[1], columns[0])
	build.MOVQ(columns[0], word(dst.columns, dst.at))
	build.INCQ(dst.at)
	build.JMP(step)

	lanes.Mark(endRow)
	build.MOVQ(row, t)
	build.MOVQ(dst.at, word(build.Load(dst.ends.Base(), columns[0]), t))
	build.INCQ(row)
	build.JMP(nextRow)

	lanes.Mark(done)
	build.Store(dst.at, build.ReturnIndex(0))
	build.RET()
}

// moveElement copies the element that from points at to base[i], and overwrites from.
func moveElement(from reg.GPVirtual, base, i reg.Register, size int) {
	source := operand.Mem{Base: from}
	switch size {
	case 1:
		build.MOVBLZX(source, from.As32())
		build.MOVB(from.As8L(), element(base, i, nil, size))
	case 2:
		build.MOVWLZX(source, from.As32())
		build.MOVW(from.As16(), element(base, i, nil, size))
	case 4:
		build.MOVL(source, from.As32())
		build.MOVL(from.As32(), element(base, i, nil, size))
	case 8:
		build.MOVQ(source, from)
		build.MOVQ(from, element(base, i, nil, size))
	default:
		v := build.XMM()
		build.VMOVUPS(source, v)
		build.VMOVUPS(v, element(base, i, from, size))
	}
}
