package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// streams is how many rows of Y a dot kernel reads at once.
const streams = 4

// dot emits out[j] += x·y[j]. It reads the four quarters of Y side by side, as
// four long runs are what the processor's prefetcher follows best. Every row is
// summed in the same order, so equal rows give equal bits.
func (f float) dot() {
	begin("dot"+f.suffix, fmt.Sprintf("func(out, x, y *%s, mask *int32, rows, depth, ldy int)", f.name))
	f.inQuarters("out", "rows", func(name string, n int, out, quarter, y, gap, mask Register) {
		at := clone(out)
		for _, sum := range f.dotRows(name, n, y, gap, mask) {
			f.addScalar(Mem{Base: at}, sum, sum)
			f.moveScalar(sum, Mem{Base: at})
			LEAQ(Mem{Base: at, Index: quarter, Scale: uint8(f.size)}, at)
		}
	})
}

// inQuarters emits the rest of a function that pairs each element of a vector with a row of Y.
// The body handles n rows that lie gap apart: one from each quarter, and then those left over singly.
func (f float) inQuarters(vector, count string, body func(name string, n int, element, quarter, y, gap, mask Register)) {
	element, y, mask := load(vector), load("y"), f.loadMask(Mem{Base: load("mask")})
	quarter := load(count)
	SHRQ(U8(2), quarter)
	gap := clone(quarter)
	IMULQ(arg("ldy"), gap)
	rows := func(name string, left Register, n int) {
		TESTQ(left, left)
		unless(name+"_none", JZ, func() {
			repeat(name, left, func() {
				body(name, n, element, quarter, y, gap, mask)
				ADDQ(U8(f.size), element)
				ADDQ(arg("ldy"), y)
			})
		})
	}
	rows("quarters", clone(quarter), streams)
	for range streams - 1 {
		LEAQ(Mem{Base: element, Index: quarter, Scale: uint8(f.size)}, element)
		ADDQ(gap, y)
	}
	rest := load(count)
	ANDQ(U8(streams-1), rest)
	rows("rest", rest, 1)
	end()
}

// rowsFrom returns pointers to n rows that lie gap apart.
func rowsFrom(y, gap Register, n int) []Register {
	rows := []Register{clone(y)}
	for len(rows) < n {
		next := GP64()
		LEAQ(Mem{Base: rows[len(rows)-1], Index: gap, Scale: 1}, next)
		rows = append(rows, next)
	}
	return rows
}

// dotRows returns the products of x with n rows that lie gap apart.
func (f float) dotRows(name string, n int, y, gap, mask Register) []Register {
	sums, x, depth := f.zeros(2*n), load("x"), load("depth")
	rows := rowsFrom(y, gap, n)
	step := func(vectors int) {
		for v := range vectors {
			xs := YMM()
			VMOVUPS(Mem{Base: x, Disp: v * vectorBytes}, xs)
			for i, row := range rows {
				f.fma(Mem{Base: row, Disp: v * vectorBytes}, xs, sums[2*i+v])
			}
		}
		for _, r := range append([]Register{x}, rows...) {
			ADDQ(U8(vectors*vectorBytes), r)
		}
	}
	while(name+"_line", depth, 2*f.lanes(), func() { step(2) })
	while(name+"_vector", depth, f.lanes(), func() { step(1) })
	TESTQ(depth, depth)
	unless(name+"_summed", JZ, func() {
		xs := YMM()
		f.loadSome(Mem{Base: x}, mask, xs)
		for i, row := range rows {
			ys := YMM()
			f.loadSome(Mem{Base: row}, mask, ys)
			f.fma(ys, xs, sums[2*i+1])
		}
	})
	totals := make([]Register, n)
	for i := range totals {
		sum, high := sums[2*i], XMM()
		f.add(sums[2*i+1], sum, sum)
		VEXTRACTF128(U8(1), sum, high)
		f.add(high, sum.AsX(), sum.AsX())
		for lanes := f.lanes() / 2; lanes > 1; lanes /= 2 {
			f.hadd(sum.AsX(), sum.AsX(), sum.AsX())
		}
		totals[i] = sum.AsX()
	}
	return totals
}
