package main

import "github.com/linalgd/linalgd/backend/cpu/internal/_generate/neon"

// A whole tile is mr rows of 4 vectors. Its sums take 24 registers, which leaves one for
// each row of X and two for Y.
const (
	mr     = 6
	unroll = 4 // terms of each sum in one pass of the inner loop

	firstX, firstY, firstSum neon.V = 0, mr, mr + 2
)

// The bits of package gemm's flags.
const (
	accumulate = iota
	scale
	addRows
	addScalars
)

// shape is how a row of a tile is held: as so many pieces of so many bytes, each in a
// register. NEON has no masks, so the last piece ends where the row does and may overlap
// the one before it. Both compute the same bits for the columns that they share.
type shape struct {
	pieces, bytes int
	widest        int // bytes of the longest row that has the shape
}

var shapes = []shape{{1, 4, 4}, {1, 8, 8}, {2, 8, 12}, {1, 16, 16}, {2, 16, 32}, {3, 16, 48}, {4, 16, 64}}

// tile is the code for one height and one shape.
type tile struct {
	*neon.Asm
	float
	shape
	height int

	out, x, c, next, strips, ldo, ldx, ldy, ldc, flags neon.R
	last                                               neon.R // the offset of a row's last piece
}

func (f float) multiply() {
	const signature = "(out, x, y, c, next *T, strips, tiles, height, rowBytes, depth, ldo, ldx, ldy, ldc, panel, ldn, nextEach, flags int, alpha, beta T)"
	const doc = "is [multiply] for strips×tiles tiles, each of height rows of rowBytes bytes.\nEach tile prefetches nextEach lines of next."
	f.function("multiply", signature, doc, func(a *neon.Asm) {
		t := tile{
			Asm: a, float: f, out: a.Arg("out"), x: a.Arg("x"), c: a.Arg("c"), next: a.Arg("next"), strips: a.Arg("strips"),
			ldo: a.Arg("ldo"), ldx: a.Arg("ldx"), ldy: a.Arg("ldy"), ldc: a.Arg("ldc"), flags: a.Arg("flags"), last: a.Arg("rowBytes"),
		}
		height := a.Arg("height")
		for _, t.shape = range shapes {
			if t.widest%f.size() != 0 {
				continue // no row of this type needs it
			}
			a.IfAtMost(t.last, t.widest, func() {
				a.Op("SUB $%d, %v", t.bytes, t.last)
				for t.height = 1; t.height <= mr; t.height++ {
					a.IfAtMost(height, t.height, func() { t.emit(height) })
				}
			})
		}
		a.Return()
	})
}

func (t tile) sum(row, piece int) neon.V { return firstSum + neon.V(row*t.pieces+piece) }

func (t tile) emit(height neon.R) {
	t.Repeat("strip", t.strips, 1, func() {
		y, column := t.Arg("y"), t.Const(0)
		t.Repeat("tile", t.Arg("tiles"), 1, func() {
			t.Scope(func() { t.prefetchNext(column) })
			t.Scope(func() { t.sumTerms(y) })
			t.finish(column)
			t.Add(y, t.Arg("panel"))
			t.AddConst(column, neon.LineBytes)
		})
		t.AddProduct(t.out, height, t.ldo)
		t.AddProduct(t.x, height, t.ldx)
		t.AddProduct(t.c, height, t.ldc)
		t.AddProduct(t.next, t.Arg("nextEach"), t.Arg("ldn"))
	})
	t.Return()
}

func (t tile) prefetchNext(column neon.R) {
	at, ldn := t.Sum(t.next, column), t.Arg("ldn")
	t.While("prefetch", t.Arg("nextEach"), 1, func() {
		t.Prefetch(2, at)
		t.Add(at, ldn)
	})
}

// loadRow reads the pieces of a row into Y's two registers in turn, and calls use for each.
func (t tile) loadRow(from neon.R, use func(piece int, v neon.V)) {
	for first := 0; first < t.pieces; first += 2 {
		vs := neon.Vectors(firstY, min(2, t.pieces-first))
		if first+2 < t.pieces {
			t.LoadVectors(vs, from, first*t.bytes)
		} else {
			if len(vs) == 2 {
				t.Load(vs[0], t.bytes, neon.At(from, first*t.bytes))
			}
			t.LoadIndexed(vs[len(vs)-1], t.bytes, from, t.last)
		}
		for i, v := range vs {
			use(first+i, v)
		}
	}
}

// sumTerms sets the sums to x·y. Each load of a row of X serves several terms, since
// FMLA can multiply by any one lane.
func (t tile) sumTerms(panel neon.R) {
	t.Zero(neon.Vectors(firstSum, t.height*t.pieces)...)
	xs, y, depth := t.Rows(t.x, t.ldx, t.height), t.Clone(panel), t.Arg("depth")
	terms := func(n int) {
		for row, x := range xs {
			t.LoadNext([]neon.V{firstX + neon.V(row)}, n*t.size(), x)
		}
		for lane := range n {
			t.loadRow(y, func(piece int, v neon.V) {
				for row := range xs {
					t.FMLA(t.Lanes, t.sum(row, piece), v, neon.Element{V: firstX + neon.V(row), Lane: lane})
				}
			})
			t.Add(y, t.ldy)
		}
	}
	t.While("terms", depth, unroll, func() {
		for range unroll / t.Count() {
			terms(t.Count())
		}
	})
	t.While("term", depth, 1, func() { terms(1) })
}

// eachRow calls body with the address of each row of a matrix.
func (t tile) eachRow(at, stride neon.R, body func(row int, at neon.R)) {
	for row := range t.height {
		if row > 0 {
			t.Add(at, stride)
		}
		body(row, at)
	}
}

// finish applies the flags and stores the sums. It reads all of out before it writes
// any, since pieces may overlap.
func (t tile) finish(column neon.R) {
	factor := neon.Element{V: firstX}
	t.IfBit(t.flags, accumulate, func() {
		t.eachRow(t.Sum(t.out, column), t.ldo, func(row int, at neon.R) {
			t.loadRow(at, func(piece int, v neon.V) { t.Float("fadd", t.Lanes, t.sum(row, piece), t.sum(row, piece), v) })
		})
	})
	t.IfBit(t.flags, scale, func() {
		t.Load(factor.V, t.size(), t.Slot("alpha"))
		for _, sum := range neon.Vectors(firstSum, t.height*t.pieces) {
			t.FMUL(t.Lanes, sum, sum, factor)
		}
	})
	t.Load(factor.V, t.size(), t.Slot("beta"))
	t.IfBit(t.flags, addRows, func() {
		t.eachRow(t.Sum(t.c, column), t.ldc, func(row int, at neon.R) {
			t.loadRow(at, func(piece int, v neon.V) { t.FMLA(t.Lanes, t.sum(row, piece), v, factor) })
		})
	})
	t.IfBit(t.flags, addScalars, func() {
		t.eachRow(t.Clone(t.c), t.ldc, func(row int, at neon.R) {
			t.LoadSplat(t.Lanes, firstY, at)
			for piece := range t.pieces {
				t.FMLA(t.Lanes, t.sum(row, piece), firstY, factor)
			}
		})
	})
	t.eachRow(t.Sum(t.out, column), t.ldo, func(row int, at neon.R) {
		for piece := range t.pieces - 1 {
			t.Store(t.sum(row, piece), t.bytes, neon.At(at, piece*t.bytes))
		}
		t.StoreIndexed(t.sum(row, t.pieces-1), t.bytes, at, t.last)
	})
}
