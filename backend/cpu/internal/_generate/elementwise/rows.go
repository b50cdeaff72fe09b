package main

import (
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rows walks packed rows of any one length.
type rows struct {
	machine
	dtype  *dtype
	length reg.Register // in bytes
	tail   vec          // the mask of the lanes after a row's last whole vector
}

func newRows(m machine, t *dtype, o operands) rows {
	r := rows{machine: m, dtype: t, length: load(o.Field("rowBytes"))}
	rest, window := build.GP64(), build.GP64()
	build.MOVQ(r.length, rest)
	build.ANDQ(operand.U8(m.bytes-1), rest)
	build.LEAQ(onesThenZeros().Offset(lineBytes), window)
	build.SUBQ(rest, window)
	r.tail = m.signMask(t.read(m, window, 1))
	return r
}

var edge *operand.Mem

// onesThenZeros returns a line of set bits followed by a line of clear ones.
func onesThenZeros() operand.Mem {
	if edge == nil {
		edge = new(build.GLOBL("onesThenZeros", build.RODATA|build.NOPTR))
		for at, bits := range slices.Concat(slices.Repeat([]uint64{1<<64 - 1}, lineBytes/8), make([]uint64, lineBytes/8)) {
			build.DATA(8*at, operand.U64(bits))
		}
	}
	return *edge
}

// steps calls whole for each four vectors of the row at start, then for each one, and
// then rest for what is left, if anything. It advances start as it goes.
func (r rows) steps(start reg.Register, whole func(count int), rest func()) {
	end, limit := build.GP64(), build.GP64()
	build.LEAQ(lanes.At(start, r.length, 0), end)
	for _, count := range []int{unroll, 1} {
		build.LEAQ(operand.Mem{Base: end, Disp: 1 - count*r.bytes}, limit)
		while(start, limit, func() {
			whole(count)
			advance(start, count*r.bytes)
		})
	}
	while(start, end, func() {
		rest()
		build.MOVQ(end, start)
	})
}

// walk is [rows.steps] for a body that takes the elements, the last of them padded.
func (r rows) walk(start reg.Register, padding float64, body func(x vec, padded bool)) {
	r.steps(start, func(count int) { body(r.dtype.read(r.machine, start, count), false) }, func() {
		x := r.vector()
		r.loadPartial(r.machine, operand.Mem{Base: start}, r.tail[0], x)
		body(r.where(r.tail, vec{x}, r.constant(padding)), true)
	})
}

// fold returns a register whose lanes all hold the combination of a row's elements.
func (r rows) fold(start reg.Register, identity float64, combine func(a, b vec) vec) vec {
	totals := r.filled(identity, make(vec, unroll))
	r.walk(start, identity, func(x vec, _ bool) {
		prefetch(start, len(x)*r.bytes)
		assign(totals[:len(x)], combine(totals[:len(x)], x))
	})
	return r.across(pairwise(totals, combine), combine)
}

// fold emits the kernel that folds rows, if there is one, and returns its name.
func (k kernel) fold() string {
	if k.identity == nil || !slices.Contains(wideFloats, k.dtype) {
		return "nil"
	}
	name := "fold" + k.name + k.dtype.name + k.set.name
	m, o := k.begin(name, fmt.Sprintf("is: for i := range dst { dst[i] = %s of all of row i of src[0] }.", k.name))
	dst, end := o.destination()
	src, r := o.source(0), newRows(m, k.dtype, o)
	while(dst, end, func() {
		total := r.fold(src, *k.identity, func(a, b vec) vec { return k.binary(m, a, b) })
		emit(choose(m, "VMOVSS", "VMOVSD"), virtual(total[0]).AsX(), operand.Mem{Base: dst})
		advance(dst, m.width)
	})
	lanes.Return()
	return name
}
