package main

import (
	"cmp"
	"fmt"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	unroll    = 4 // vectors in one turn of a loop
	lineBytes = 64
	// prefetchBytes is how far ahead a kernel prefetches. One that computes a lot
	// keeps the processor from running that far ahead by itself.
	prefetchBytes = 1024
)

// kernel is a function for one instruction set and one type.
type kernel struct {
	function
	set       *instructionSet
	dtype     *dtype
	signature string // with the struct spelled out
}

func (k kernel) result() *dtype { return cmp.Or(k.to, k.dtype) }

// operands is a kernel's argument.
type operands struct{ gotypes.Component }

func load(c gotypes.Component) reg.Register { return build.Load(c, build.GP64()) }

func (o operands) address(field string) operand.Mem { return must(o.Field(field).Resolve()).Addr }
func (o operands) source(i int) reg.Register        { return load(o.Field("src").Index(i).Base()) }

// destination returns where dst starts and ends.
func (o operands) destination() (start, end reg.Register) {
	start, end = load(o.Field("dst").Base()), load(o.Field("dst").Len())
	build.ADDQ(start, end)
	return start, end
}

func (k kernel) begin(name, doc string) (machine, operands) {
	build.TEXT(name, build.NOSPLIT, k.signature)
	declare(name, "func(o *operands)", doc)
	return machine{k.set, k.dtype.width}, operands{build.Dereference(build.Param("o"))}
}

// while emits: for at < end { body() }, where those are addresses.
func while(at, end reg.Register, body func()) {
	loop, test := lanes.NewLabel("loop"), lanes.NewLabel("test")
	build.JMP(test)
	lanes.Mark(loop)
	body()
	lanes.Mark(test)
	build.CMPQ(at, end)
	build.JB(loop)
}

func advance(pointer reg.Register, bytes int) { build.ADDQ(operand.U32(bytes), pointer) }

func prefetch(from reg.Register, bytes int) {
	for at := 0; at < bytes; at += lineBytes {
		build.PREFETCHT0(operand.Mem{Base: from, Disp: prefetchBytes + at})
	}
}

// run emits the elementwise kernel. It returns its name, and the elements in a turn.
func (k kernel) run() (name string, step int) {
	name = "map" + k.name + k.dtype.name
	if k.to != nil {
		name += "To" + k.to.name
	}
	name += k.set.name
	m, o := k.begin(name, fmt.Sprintf("is: for i := range dst { dst[i] = %s(src[0][i], …) }.", k.name))
	types, turn := []*dtype{k.dtype}, func(x []vec) vec { return k.unary(m, x[0]) }
	switch {
	case k.binary != nil:
		types, turn = []*dtype{k.dtype, k.dtype}, func(x []vec) vec { return k.binary(m, x[0], x[1]) }
	case k.choice != nil:
		types, turn = []*dtype{condition, k.dtype, k.dtype}, func(x []vec) vec { return k.choice(m, x[0], x[1], x[2]) }
	case k.custom != nil:
		turn = k.custom(m, o)
	}
	dst, end := o.destination()
	ahead, vectors, sources := load(o.Field("ahead").Base()), cmp.Or(k.vectors[k.set], unroll), make([]reg.Register, len(types))
	for i := range sources {
		sources[i] = o.source(i)
	}
	while(dst, end, func() {
		prefetch(ahead, vectors*types[0].bytes(m))
		advance(ahead, vectors*types[0].bytes(m))
		var x []vec
		for i, t := range types {
			x = append(x, t.read(m, sources[i], vectors))
			advance(sources[i], vectors*t.bytes(m))
		}
		y := k.result().packed(m, turn(x))
		either(o.address("stream"), func(stream bool) { k.result().write(m, y, dst, stream) })
		advance(dst, vectors*k.result().bytes(m))
	})
	lanes.Return()
	return name, vectors * m.lanes()
}

// either emits body twice, and runs the copy that a bool in memory selects.
func either(flag operand.Mem, body func(set bool)) {
	unset, done := lanes.NewLabel("unset"), lanes.NewLabel("done")
	build.CMPB(flag, operand.U8(0))
	build.JE(unset)
	body(true)
	build.JMP(done)
	lanes.Mark(unset)
	body(false)
	lanes.Mark(done)
}
