// Command screen generates the kernels of package screen. Each equals the portable
// function there, which documents the arguments.
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// These are as in package screen.
const (
	tileQueries = 6
	maxRows     = 256
	groupSteps  = 16
	unroll      = 4
)

// kernel is an instruction set. Vector registers are assigned by hand, because the
// assembler does not know AVX-VNNI, which is therefore written as bytes.
type kernel struct {
	name      string
	registers []VecPhysical
	// dot adds the products of unsigned bytes in rows and signed bytes in a scalar to sums.
	dot update
	// short says that dot's sums have 16 bits, and must be widened after each group.
	short bool
}

var (
	ymm = []VecPhysical{Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11, Y12, Y13, Y14, Y15}
	zmm = []VecPhysical{Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9, Z10, Z11, Z12, Z13, Z14, Z15}
)

func main() {
	ConstraintExpr("amd64,!noasm")
	kernel{"AVX2", ymm, dotShort, true}.emit()
	kernel{"AVXVNNI", ymm, inTurn(dotVEX), false}.emit()
	kernel{"AVX512VNNI", zmm, inTurn(func(sum, x, q VecPhysical) { VPDPBUSD(q, x, sum) }), false}.emit()
	Generate()
}

// update changes a query's two vectors of sums. It may overwrite the scalar.
type update func(sums, rows []VecPhysical, scalar VecPhysical)

// inTurn returns the update that does the same for each vector.
func inTurn(body func(sum, row, scalar VecPhysical)) update {
	return func(sums, rows []VecPhysical, scalar VecPhysical) {
		body(sums[0], rows[0], scalar)
		body(sums[1], rows[1], scalar)
	}
}

func dotShort(sums, rows []VecPhysical, q VecPhysical) {
	VPMADDUBSW(q, rows[0], Y15)
	VPMADDUBSW(q, rows[1], q)
	VPADDW(Y15, sums[0], sums[0])
	VPADDW(q, sums[1], sums[1])
}

// dotVEX encodes VPDPBUSD as VEX.256.66.0F38.W0 50 /r. The prefix holds the register
// numbers' high bits, and all of x's number, inverted.
func dotVEX(sum, x, q VecPhysical) {
	s, u, v := uint32(sum.PhysicalIndex()), uint32(x.PhysicalIndex()), uint32(q.PhysicalIndex())
	prefix := 0xc4 | (0xe2^s>>3<<7^v>>3<<5)<<8 | (0x7d^u<<3)<<16
	Commentf("{vex} VPDPBUSD %s, %s, %s", q.Asm(), x.Asm(), sum.Asm())
	Instruction(&ir.Instruction{Opcode: "LONG", Operands: []Op{U32(prefix | 0x50<<24)}})
	Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []Op{U8(0xc0 | s&7<<3 | v&7)}})
}

func (k kernel) emit() {
	TEXT("bounds"+k.name, NOSPLIT, "func(bounds *float32, hits, panels, ahead *byte, codes *int32, weights, thresholds, c *float32, "+
		"queries, count, steps, columns, aheadStep int)")
	Pragma("noescape")
	for queries := tileQueries; queries > 0; queries-- {
		t := tile{kernel: k, queries: queries, label: fmt.Sprint("queries", queries, "_"), bytes: int(k.registers[0].Size())}
		if queries > 1 {
			CMPQ(load("queries"), U8(queries))
			JNE(LabelRef(t.label + "not"))
		}
		t.emit()
		VZEROUPPER()
		RET()
		if queries > 1 {
			Label(t.label + "not")
		}
	}
}

func load(name string) Register { return Load(Param(name), GP64()) }
