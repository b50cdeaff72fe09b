package main

import "github.com/linalgd/linalgd/backend/cpu/internal/_generate/neon"

const (
	streams     = 4 // rows of Y that dot and axpy read at once
	lineVectors = neon.LineBytes / neon.VectorBytes
)

// inQuarters calls body for every row of y, and for its element of the vector that the
// named parameter points to. It takes the four quarters of y side by side, since a
// prefetcher follows a few long runs best, and then the rows that are left.
func (f float) inQuarters(a *neon.Asm, vector, count string, body func(rows, elements []neon.R)) {
	y, element, ldy, left := a.Arg("y"), a.Arg(vector), a.Arg("ldy"), a.Arg(count)
	quarter, rowGap, elementGap := a.Reg(), a.Reg(), a.Const(f.size())
	a.Op("LSR $2, %v, %v", left, quarter)
	a.Op("AND $%d, %v", streams-1, left)
	a.Op("MUL %v, %v, %v", quarter, ldy, rowGap)
	a.Op("MUL %v, %v", quarter, elementGap)
	loop := func(name string, count neon.R, n int) {
		a.While(name, count, 1, func() {
			body(a.Rows(y, rowGap, n), a.Rows(element, elementGap, n))
			a.Add(y, ldy)
			a.AddConst(element, f.size())
		})
	}
	loop("quarters", quarter, streams)
	done := a.Const(streams - 1)
	a.AddProduct(y, done, rowGap)
	a.AddProduct(element, done, elementGap)
	loop("rest", left, 1)
	a.Return()
}

// along writes the loops that cover a row of so many elements: by lines, by vectors and
// then by elements. A step takes n registers of so many bytes.
func (f float) along(a *neon.Asm, length neon.R, step func(n, bytes int)) {
	a.While("line", length, lineVectors*f.Count(), func() { step(lineVectors, neon.VectorBytes) })
	a.While("vector", length, f.Count(), func() { step(1, neon.VectorBytes) })
	a.While("element", length, 1, func() { step(1, f.size()) })
}

// dot sums every row in the same order, so equal rows give equal bits.
func (f float) dot() {
	const firstX, firstY, firstSum neon.V = 0, lineVectors, 2 * lineVectors
	f.function("dot", "(out, x, y *T, rows, depth, ldy int)", "is [dot].", func(a *neon.Asm) {
		f.inQuarters(a, "out", "rows", func(rows, outs []neon.R) {
			sums, x := neon.Vectors(firstSum, len(rows)*lineVectors), a.Arg("x")
			a.Zero(sums...)
			f.along(a, a.Arg("depth"), func(n, bytes int) {
				xs, ys := neon.Vectors(firstX, n), neon.Vectors(firstY, n)
				a.LoadNext(xs, bytes, x)
				for i, row := range rows {
					a.LoadNext(ys, bytes, row)
					for v := range n {
						a.Vec("VFMLA", f.Lanes, sums[i*lineVectors+v], ys[v], xs[v])
					}
				}
			})
			for i, out := range outs {
				s := sums[i*lineVectors:]
				a.Float("fadd", f.Lanes, s[0], s[0], s[1])
				a.Float("fadd", f.Lanes, s[2], s[2], s[3])
				a.Float("fadd", f.Lanes, s[0], s[0], s[2])
				for lanes := f.Count(); lanes > 1; lanes /= 2 {
					a.Float("faddp", f.Lanes, s[0], s[0], s[0])
				}
				a.Load(s[1], f.size(), neon.At(out, 0))
				a.Float("fadd", f.Lanes, s[0], s[0], s[1])
				a.Store(s[0], f.size(), neon.At(out, 0))
			}
		})
	})
}

func (f float) axpy() {
	const firstX, firstY, firstSum neon.V = 0, streams, streams + lineVectors
	f.function("axpy", "(out, x, y *T, depth, cols, ldy int)", "is [axpy].", func(a *neon.Asm) {
		f.inQuarters(a, "x", "depth", func(rows, factors []neon.R) {
			xs, from, to := neon.Vectors(firstX, len(rows)), a.Arg("out"), a.Arg("out")
			for i, at := range factors {
				a.LoadSplat(f.Lanes, xs[i], at)
			}
			f.along(a, a.Arg("cols"), func(n, bytes int) {
				sums, ys := neon.Vectors(firstSum, n), neon.Vectors(firstY, n)
				a.LoadNext(sums, bytes, from)
				for i, row := range rows {
					a.LoadNext(ys, bytes, row)
					for v := range n {
						a.Vec("VFMLA", f.Lanes, sums[v], ys[v], xs[i])
					}
				}
				a.StoreNext(sums, bytes, to)
			})
		})
	})
}
