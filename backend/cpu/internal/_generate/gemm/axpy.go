package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// axpy emits out += Σ x[p]·y[p]. Like dot, it reads the four quarters of Y side by side.
func (f float) axpy() {
	begin("axpy"+f.suffix, fmt.Sprintf("func(out, x, y *%s, mask *int32, depth, cols, ldy int)", f.name))
	f.inQuarters("x", "depth", func(name string, n int, x, quarter, y, gap, mask Register) {
		at, factors := clone(x), make([]Register, n)
		for i := range factors {
			factors[i] = f.splat(Mem{Base: at})
			LEAQ(Mem{Base: at, Index: quarter, Scale: uint8(f.size)}, at)
		}
		f.addRows(name, factors, y, gap, mask)
	})
}

// addRows adds rows that lie gap apart, each times its factor, to out.
func (f float) addRows(name string, factors []Register, y, gap, mask Register) {
	out, cols, rows := load("out"), load("cols"), rowsFrom(y, gap, len(factors))
	step := func(vectors int) {
		for v := range vectors {
			sum := YMM()
			VMOVUPS(Mem{Base: out, Disp: v * vectorBytes}, sum)
			for i, row := range rows {
				f.fma(Mem{Base: row, Disp: v * vectorBytes}, factors[i], sum)
			}
			VMOVUPS(sum, Mem{Base: out, Disp: v * vectorBytes})
		}
		for _, r := range append([]Register{out}, rows...) {
			ADDQ(U8(vectors*vectorBytes), r)
		}
	}
	while(name+"_line", cols, 2*f.lanes(), func() { step(2) })
	while(name+"_vector", cols, f.lanes(), func() { step(1) })
	TESTQ(cols, cols)
	unless(name+"_added", JZ, func() {
		sum := YMM()
		f.loadSome(Mem{Base: out}, mask, sum)
		for i, row := range rows {
			ys := YMM()
			f.loadSome(Mem{Base: row}, mask, ys)
			f.fma(ys, factors[i], sum)
		}
		f.storeSome(sum, mask, Mem{Base: out})
	})
}
