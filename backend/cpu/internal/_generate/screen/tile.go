package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// tile is the code for one number of queries. A panel is two vectors wide, and each
// query has two vectors of sums.
type tile struct {
	kernel
	queries int
	label   string
	bytes   int // of a vector

	bounds, hits, panel, ahead, aheadStep, c Register
}

func (t tile) sum(query, v int) VecPhysical { return t.registers[2*query+v] }
func (t tile) row(v int) VecPhysical        { return t.registers[12+v] }
func (t tile) scalar() VecPhysical          { return t.registers[14] }

// bound is where a vector of sums is stored.
func (t tile) bound(query, v int) Mem {
	return Mem{Base: t.bounds, Disp: 4*maxRows*query + v*t.bytes}
}

func (t tile) eachSum(body func(sum VecPhysical, query, v int)) {
	for query := range t.queries {
		for v := range 2 {
			body(t.sum(query, v), query, v)
		}
	}
}

// outer loads two vectors and, for each query, a 32-bit scalar, and calls body.
func (t tile) outer(vectors, scalars Mem, body update) {
	t.loadRows(vectors)
	for query := range t.queries {
		VBROADCASTSS(scalars.Offset(4*query), t.scalar())
		body(t.registers[2*query:], t.registers[12:], t.scalar())
	}
}

func (t tile) loadRows(from Mem) {
	for v := range 2 {
		VMOVUPS(from.Offset(v*t.bytes), t.row(v))
	}
}

func (t tile) emit() {
	t.bounds, t.hits, t.panel, t.c = load("bounds"), load("hits"), load("panels"), load("c")
	t.ahead, t.aheadStep = load("ahead"), load("aheadStep")
	count := load("count")
	Label(t.label + "panel")
	if t.short {
		t.sumInGroups()
	} else {
		t.sumSteps(load("codes"), load("steps"))
	}
	t.addColumns()
	t.compare()
	ADDQ(U32(2*t.bytes), t.bounds)
	ADDQ(U32(2*t.bytes), t.c)
	ADDQ(U8(2*t.bytes/32), t.hits)
	DECQ(count)
	JNZ(LabelRef(t.label + "panel"))
}

// sumSteps starts the sums from the queries' corrections, and adds the products of
// so many steps.
func (t tile) sumSteps(codes, steps Register) {
	const stepBytes = 4 * tileQueries
	t.eachSum(func(sum VecPhysical, query, _ int) { VBROADCASTSS(Mem{Base: codes, Disp: 4 * query}, sum) })
	ADDQ(U8(stepBytes), codes)
	Label(t.label + "step")
	for step := range unroll {
		t.prefetch()
		t.outer(Mem{Base: t.panel, Disp: 2 * t.bytes * step}, Mem{Base: codes, Disp: stepBytes * step}, t.dot)
	}
	ADDQ(U32(2*t.bytes*unroll), t.panel)
	ADDQ(U8(stepBytes*unroll), codes)
	SUBQ(U8(unroll), steps)
	JG(LabelRef(t.label + "step"))
}

// prefetch goes with each load of a panel's two vectors.
func (t tile) prefetch() {
	for line := range t.bytes / 32 {
		PREFETCHT1(Mem{Base: t.ahead, Disp: 64 * line})
	}
	ADDQ(t.aheadStep, t.ahead)
}

// sumInGroups is sumSteps for 16-bit sums. The registers have no room for the 32-bit
// totals, so those wait where the bounds will go.
func (t tile) sumInGroups() {
	codes, left, steps, ones := load("codes"), load("steps"), GP64(), t.scalar()
	VPXOR(ones, ones, ones)
	t.eachSum(func(_ VecPhysical, query, v int) { VMOVUPS(ones, t.bound(query, v)) })
	Label(t.label + "group")
	MOVQ(U32(groupSteps), steps)
	CMPQ(left, steps)
	CMOVQLT(left, steps)
	t.sumSteps(codes, steps)
	VPCMPEQW(ones, ones, ones)
	VPSRLW(U8(15), ones, ones)
	t.eachSum(func(sum VecPhysical, query, v int) {
		VPMADDWD(ones, sum, sum)
		VPADDD(t.bound(query, v), sum, sum)
		VMOVUPS(sum, t.bound(query, v))
	})
	SUBQ(U8(groupSteps), left)
	JG(LabelRef(t.label + "group"))
}

// addColumns scales the integer sums, and adds the panel's weighted columns.
func (t tile) addColumns() {
	weights, columns := load("weights"), load("columns")
	column := func(body func(sum, row, weight VecPhysical)) {
		t.prefetch()
		t.outer(Mem{Base: t.panel}, Mem{Base: weights}, inTurn(body))
		ADDQ(U32(2*t.bytes), t.panel)
		ADDQ(U8(4*tileQueries), weights)
		DECQ(columns)
	}
	column(func(sum, row, weight VecPhysical) {
		VCVTDQ2PS(sum, sum)
		VMULPS(row, sum, sum)
		VMULPS(weight, sum, sum)
	})
	Label(t.label + "column")
	column(func(sum, row, weight VecPhysical) { VFMADD231PS(row, weight, sum) })
	JNZ(LabelRef(t.label + "column"))
}

// compare adds c, stores the bounds, and marks those not below their threshold.
func (t tile) compare() {
	const notLess = 0x15 // true for NaN
	thresholds := load("thresholds")
	t.loadRows(Mem{Base: t.c})
	t.eachSum(func(sum VecPhysical, query, v int) {
		if v == 0 {
			VBROADCASTSS(Mem{Base: thresholds, Disp: 4 * query}, t.scalar())
		}
		VADDPS(t.row(v), sum, sum)
		VMOVUPS(sum, t.bound(query, v))
		hits := Mem{Base: t.hits, Disp: maxRows/8*query + v*t.bytes/32}
		if t.bytes == 64 {
			VCMPPS(U8(notLess), t.scalar(), sum, K1)
			KMOVW(K1, hits)
			return
		}
		bits := GP32()
		VCMPPS(U8(notLess), t.scalar(), sum, sum)
		VMOVMSKPS(sum, bits)
		MOVB(bits.As8(), hits)
	})
}
