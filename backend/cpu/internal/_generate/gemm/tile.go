package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// tile is the micro-kernel for one shape.
type tile struct {
	strip
	name         string
	rows, across int      // across is the vectors in a row
	mask         Register // of the last vector; nil if it is whole

	sums         []VecVirtual
	upper, lower Register // rows 0 and 3 of X
	y            Register
}

// start clears the sums, and points at the first terms.
func (t *tile) start() {
	t.sums = t.zeros(t.rows * t.across)
	t.upper, t.y = clone(t.x), clone(t.panel)
	if t.rows > 3 {
		t.lower = GP64()
		LEAQ(Mem{Base: t.upper, Index: t.ldx, Scale: 2}, t.lower)
		ADDQ(t.ldx, t.lower)
	}
}

func (t tile) emit() {
	t.start()
	depth := load("depth")
	if t.rows == mr || t.mask == nil && t.rows > 2 {
		t.unrolled(depth)
	}
	TESTQ(depth, depth)
	unless(t.name+"_summed", JZ, func() {
		repeat(t.name+"_step", depth, func() {
			t.fetchY(0, 8)
			t.step(0)
			t.advance(1)
		})
	})
	t.finish()
}

// unrolled emits the steps that use a whole cache line of each row of X.
func (t tile) unrolled(depth Register) {
	CMPQ(depth, U8(64))
	unless(t.name+"_shallow", JL, func() {
		lineEnds := func(_ int, at Mem) {
			for line := range t.lines() {
				PREFETCHT0(at.Offset((line+1)*lineBytes - 1))
			}
		}
		t.eachRow(t.out, "ldo", func(row int, at Mem) {
			PREFETCHT0(at)
			lineEnds(row, at)
		})
		t.eachRow(t.c, "ldc", lineEnds)
	})
	// For each line of X that it uses, a tile prefetches one just ahead, as rows a
	// power of two apart do not stay in L1. The last tile looks as far as it is told.
	near := GP64()
	MOVQ(U32(2*lineBytes), near)
	CMPQ(t.cols, U8(t.perTile*t.lanes()))
	unless(t.name+"_early", JG, func() { MOVQ(arg("ahead"), near) })
	ADDQ(t.upper, near)
	// The tiles before the last bring the next strip to L2, a few rows each.
	steps, farRows, far := lineBytes/t.size, t.perTile/2, clone(t.cols)
	SHRQ(U8(bits.TrailingZeros(uint(t.perTile*t.lanes()))), far)
	SUBQ(U8(2), far)
	IMUL3Q(U8(farRows), far, far)
	CMPQ(far, U8(mr))
	unless(t.name+"_fetches", JCS, func() { MOVQ(I32(-mr), far) })
	ADDQ(U8(mr), far)
	IMULQ(t.ldx, far)
	ADDQ(t.upper, far)
	while(t.name+"_line", depth, steps, func() {
		for p := range steps {
			if t.lines() > 1 {
				t.fetchY(p, 4) // several panels at once outrun the processor's own prefetching
			}
			t.step(p)
			if (p+1)*mr/steps > p*mr/steps {
				PREFETCHT0(Mem{Base: near})
				ADDQ(arg("aheadStep"), near)
			}
		}
		PREFETCHT1(Mem{Base: far})
		if farRows > 1 {
			PREFETCHT1(Mem{Base: far, Index: t.ldx, Scale: 1})
		}
		ADDQ(U8(lineBytes), far)
		ADDQ(arg("aheadTurn"), near)
		t.advance(steps)
	})
}

// step adds the outer product of a column of X and a row of Y. It is number p since
// the last advance.
func (t tile) step(p int) {
	y := make([]Register, t.across)
	for v := range y {
		y[v] = t.load(t.inY(p, v*t.bytes), v)
	}
	t.addProducts(p, y)
	if t.gap != nil {
		ADDQ(t.ldy, t.y)
	} else if p%2 == 1 {
		LEAQ(Mem{Base: t.y, Index: t.ldy, Scale: 2}, t.y)
	}
}

// addProducts is the arithmetic of step p, for a row of Y that is loaded.
func (t tile) addProducts(p int, y []Register) {
	for row := range t.rows {
		at := Mem{Base: t.upper, Disp: p * t.size}
		if row >= 3 {
			at.Base = t.lower
		}
		if row%3 > 0 {
			at.Index, at.Scale = t.ldx, uint8(row%3)
		}
		x := t.vector()
		t.broadcast(at, x)
		for v := range y {
			t.fma(x, y[v], t.sums[row*t.across+v])
		}
	}
}

// inY returns a byte of the row that step p reads. An address has one index: where
// no gap needs it, it lets the pointer move only at every other step.
func (t tile) inY(p, offset int) Mem {
	switch {
	case t.gap != nil:
		return []Mem{
			{Base: t.y}, {Base: t.y, Index: t.gap, Scale: 1},
			{Base: t.y, Index: t.gap, Scale: 2}, {Base: t.y, Index: t.thirdGap, Scale: 1},
		}[offset/lineBytes]
	case p%2 == 1:
		return Mem{Base: t.y, Index: t.ldy, Scale: 1, Disp: offset}
	}
	return Mem{Base: t.y, Disp: offset}
}

// fetchY prefetches what lies some lines after each that step p reads.
func (t tile) fetchY(p, ahead int) {
	for line := range t.lines() {
		PREFETCHT0(t.inY(p, line*lineBytes).Offset(ahead * lineBytes))
	}
}

// lines is how many panels of Y the tile reads.
func (t tile) lines() int { return (t.across*t.bytes + lineBytes - 1) / lineBytes }

func (t tile) advance(steps int) {
	if t.gap == nil && steps%2 == 1 {
		ADDQ(t.ldy, t.y)
	}
	ADDQ(U8(steps*t.size), t.upper)
	if t.lower != nil {
		ADDQ(U8(steps*t.size), t.lower)
	}
}

func (t tile) finish() {
	t.when(accumulate, t.accumulate)
	t.when(scale, func() {
		alpha := t.splat(arg("alpha"))
		for _, sum := range t.sums {
			t.mul(alpha, sum, sum)
		}
	})
	t.when(addRows, func() {
		beta := t.splat(arg("beta"))
		t.eachSum(t.c, "ldc", func(sum Register, row Mem, v int) { t.fma(t.read(row, v), beta, sum) })
	})
	t.when(addScalars, func() {
		beta := t.splat(arg("beta"))
		t.eachRow(t.c, "ldc", func(row int, at Mem) {
			c := t.splat(at)
			for _, sum := range t.sums[row*t.across:][:t.across] {
				t.fma(c, beta, sum)
			}
		})
	})
	t.store()
}

func (t tile) accumulate() {
	t.eachSum(t.out, "ldo", func(sum Register, row Mem, v int) { t.add(t.read(row, v), sum, sum) })
}

func (t tile) store() {
	t.eachSum(t.out, "ldo", func(sum Register, row Mem, v int) {
		if t.masked(v) {
			t.storeSome(sum, t.mask, row.Offset(v*t.bytes))
		} else {
			VMOVUPS(sum, row.Offset(v*t.bytes))
		}
	})
}

func (t tile) when(flag uint32, body func()) {
	TESTQ(U32(flag), arg("flags"))
	unless(fmt.Sprint(t.name, "_flag", flag), JZ, body)
}

func (t tile) eachRow(start Register, stride string, body func(row int, at Mem)) {
	at, step := clone(start), load(stride)
	for row := range t.rows {
		if row > 0 {
			ADDQ(step, at)
		}
		body(row, Mem{Base: at})
	}
}

func (t tile) eachSum(start Register, stride string, body func(sum Register, row Mem, v int)) {
	t.eachRow(start, stride, func(row int, at Mem) {
		for v := range t.across {
			body(t.sums[row*t.across+v], at, v)
		}
	})
}

func (t tile) masked(v int) bool { return t.mask != nil && v == t.across-1 }

// read loads vector v of a row.
func (t tile) read(row Mem, v int) Register { return t.load(row.Offset(v*t.bytes), v) }

// load is read for a vector whose address is known.
func (t tile) load(at Mem, v int) Register {
	r := t.vector()
	if t.masked(v) {
		t.loadSome(at, t.mask, r)
	} else {
		VMOVUPS(at, r)
	}
	return r
}

func (f float) splat(at Mem) Register {
	r := f.vector()
	f.broadcast(at, r)
	return r
}
