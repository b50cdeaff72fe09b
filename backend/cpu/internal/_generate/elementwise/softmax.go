package main

import (
	"math"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// quickExp returns exp(x) for x ≤ 0. It is within 4 eps down to −20, and
// gives 0 for most results that would be subnormal.
func (m machine) quickExp(x vec) vec {
	r := m.max(m.constant(-math.Ln2*float64(m.bias())), x)
	_, nBits := m.reduce(r, m.parts(ln2, 1), m.bias())
	p := m.polynomial(r, append([]float64{1}, fit(expTail(1), -maxReduced, maxReduced, choose(m, 4, 10))...))
	return m.mul(p, m.shiftLeft(nBits, m.mantissa()))
}

// softmax emits three passes over each row: for its greatest element, for the
// exponentials and their sum, and to scale them. A NaN that the first pass misses
// reaches the sum.
func (k kernel) softmax() string {
	name := "softmax" + k.dtype.name + k.set.name
	m, o := k.begin(name, "sets each row of dst to the softmax of that of src[0].")
	dst, end := o.destination()
	src, r := o.source(0), newRows(m, k.dtype, o)
	clone := func(pointer reg.Register) reg.Register {
		c := build.GP64()
		build.MOVQ(pointer, c)
		return c
	}
	// These do not fit AVX2's registers beside four exponentials.
	greatest, last := vec{build.AllocLocal(m.bytes)}, vec{build.AllocLocal(m.bytes)}
	while(dst, end, func() {
		emit("VMOVUPS", r.fold(clone(src), math.Inf(-1), m.max)[0], greatest[0])

		// Kahan's compensation keeps the sum accurate at any length.
		sum, excess, to := m.constant(0), m.constant(0), clone(dst)
		r.walk(src, math.Inf(-1), func(x vec, padded bool) {
			e := m.quickExp(m.sub(x, greatest))
			if padded {
				emit("VMOVUPS", e[0], last[0])
			} else {
				build.PREFETCHT1(operand.Mem{Base: src, Index: r.length, Scale: 1}) // the next row
				k.dtype.write(m, e, to, false)
				advance(to, len(e)*m.bytes)
			}
			term := m.sub(pairwise(e, m.add), excess)
			next := m.add(sum, term)
			assign(excess, m.sub(m.sub(next, sum), term))
			assign(sum, next)
		})

		scale := m.div(m.constant(1), m.across(sum, m.add))
		r.steps(dst, func(count int) { k.dtype.write(m, m.mul(k.dtype.read(m, dst, count), scale), dst, false) },
			func() { m.storePartial(m, m.mul(scale, last)[0], r.tail[0], operand.Mem{Base: dst}) })
	})
	lanes.Return()
	return name
}
