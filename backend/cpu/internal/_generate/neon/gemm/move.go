package main

import "github.com/linalgd/linalgd/backend/cpu/internal/_generate/neon"

// pairBytes is two vectors, which one instruction loads or stores. Package gemm calls it runBytes.
const pairBytes = 2 * neon.VectorBytes

func pack(file *neon.File) {
	file.Func("packLines", "(dst, src *byte, rows, panels, lds, panel int)", "is [pack].", func(a *neon.Asm) {
		dst, src, lds, panel, line := a.Arg("dst"), a.Arg("src"), a.Arg("lds"), a.Arg("panel"), neon.Vectors(0, lineVectors)
		a.Repeat("row", a.Arg("rows"), 1, func() {
			to, from := a.Clone(dst), a.Clone(src)
			a.Repeat("line", a.Arg("panels"), 1, func() {
				a.LoadNext(line, neon.VectorBytes, from)
				a.StoreVectors(line, to, 0)
				a.Add(to, panel)
			})
			a.AddConst(dst, neon.LineBytes)
			a.Add(src, lds)
		})
		a.Return()
	})
}

func (f float) transpose() {
	const doc = "is [transpose] for down×across squares of 32 bytes to a side.\nIt prefetches what lies ahead bytes past each row that it reads."
	f.function("transpose", "(dst, src *T, down, across, ldd, lds, ahead int)", doc, func(a *neon.Asm) {
		dst, src, ldd, lds, ahead := a.Arg("dst"), a.Arg("src"), a.Arg("ldd"), a.Arg("lds"), a.Arg("ahead")
		n := f.Count()
		left, right, spare := neon.Vectors(0, 2*n), neon.Vectors(8, 2*n), neon.Vectors(16, 2*n)
		a.Repeat("down", a.Arg("down"), 1, func() {
			to, from := a.Clone(dst), a.Clone(src)
			a.Repeat("across", a.Arg("across"), 1, func() {
				row := a.Clone(from)
				for i := range 2 * n {
					a.Scope(func() { a.Prefetch(1, a.Sum(row, ahead)) })
					a.LoadVectors([]neon.V{left[i], right[i]}, row, 0)
					a.Add(row, lds)
				}
				for _, side := range [][]neon.V{left, right} {
					upper, lower := f.transposeSquare(a, side[:n], spare[:n]), f.transposeSquare(a, side[n:], spare[n:])
					for i := range n {
						a.StoreVectors([]neon.V{upper[i], lower[i]}, to, 0)
						a.Add(to, ldd)
					}
				}
				a.AddConst(from, pairBytes)
			})
			a.AddConst(dst, pairBytes)
			a.AddProduct(src, a.Const(2*n), lds)
		})
		a.Return()
	})
}

// transposeSquare returns the registers, rows or spare, that hold the columns of rows.
// Interleaving the first half of n rows with the second, log₂ n times, transposes them.
func (f float) transposeSquare(a *neon.Asm, rows, spare []neon.V) []neon.V {
	half := len(rows) / 2
	for n := len(rows); n > 1; n /= 2 {
		for i := range half {
			a.Vec("VZIP1", f.Lanes, spare[2*i], rows[i], rows[half+i])
			a.Vec("VZIP2", f.Lanes, spare[2*i+1], rows[i], rows[half+i])
		}
		rows, spare = spare, rows
	}
	return rows
}

// halves adds the conversions between float32 and the 16-bit types, for groups of 8 elements.
func halves(file *neon.File) {
	const packed, zero, one, underHalf, quiet, rounded, ordered neon.V = 2, 3, 4, 5, 6, 7, 8
	narrow, wide := []neon.V{packed}, neon.Vectors(0, 2)
	eachGroup := func(a *neon.Asm, from, to []neon.V, convert func()) {
		dst, src := a.Arg("dst"), a.Arg("src")
		a.Repeat("group", a.Arg("groups"), 1, func() {
			a.LoadNext(from, neon.VectorBytes, src)
			convert()
			a.StoreNext(to, neon.VectorBytes, dst)
		})
		a.Return()
	}

	const widening, widens = "(dst *float32, src *uint16, groups int)", "is [widen] for groups of 8 elements."
	file.Func("widenF16", widening, widens, func(a *neon.Asm) {
		eachGroup(a, narrow, wide, func() {
			a.FCVTL(0, wide[0], packed)
			a.FCVTL(1, wide[1], packed)
		})
	})
	file.Func("widenBF16", widening, widens, func(a *neon.Asm) {
		a.Zero(zero)
		eachGroup(a, narrow, wide, func() {
			a.Vec("VZIP1", neon.H, wide[0], zero, packed)
			a.Vec("VZIP2", neon.H, wide[1], zero, packed)
		})
	})

	const narrowing, narrows = "(dst *uint16, src *float32, groups int)", "is [narrow] for groups of 8 elements."
	file.Func("narrowF16", narrowing, narrows, func(a *neon.Asm) {
		eachGroup(a, wide, narrow, func() {
			a.FCVTN(0, packed, wide[0])
			a.FCVTN(1, packed, wide[1])
		})
	})
	file.Func("narrowBF16", narrowing, narrows, func(a *neon.Asm) {
		a.Splat(neon.S, one, a.Const(1))
		a.Splat(neon.S, underHalf, a.Const(0x7fff))
		a.Splat(neon.S, quiet, a.Const(0x40<<16))
		eachGroup(a, wide, narrow, func() {
			for _, v := range wide { // rounds the upper half to nearest even, or makes it a quiet NaN
				a.Op("VUSHR $16, V%d.S4, V%d.S4", v, rounded)
				a.Vec("VAND", neon.B, rounded, rounded, one)
				a.Vec("VADD", neon.S, rounded, rounded, underHalf)
				a.Vec("VADD", neon.S, rounded, rounded, v)
				a.Float("fcmeq", neon.S, ordered, v, v)
				a.Vec("VORR", neon.B, v, v, quiet)
				a.Vec("VBIT", neon.B, v, rounded, ordered)
			}
			a.Vec("VUZP2", neon.H, packed, wide[0], wide[1])
		})
	})
}
