//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

type mapArgs struct {
	out            driver.Ptr
	in             [2]driver.Ptr
	count, packets int
	banded         int
	factor         complex128
	walk           walk
}

// mapLoads is LOADS in map.cuh.
const mapLoads = 2

// elementwise runs a kernel of map.cuh over loops that are outermost first.
func (e *Encoder) elementwise(name string, dtype tensor.DType, args mapArgs, loops []op.Loop) {
	args.count = 1
	for _, loop := range slices.Backward(loops) {
		args.walk.loops[args.walk.rank] = loop
		args.walk.rank++
		args.count *= loop.Size
	}
	inner := args.walk.loops[0].Strides
	args.banded = flag(len(loops) > 1 && max(inner[0], inner[1]) > 1)
	jobs := args.count
	if size := packetBytes / dtype.Size(); len(loops) == 1 || args.walk.loops[0].Size%size == 0 {
		args.packets = args.count / size
		jobs = ceilDiv(args.packets*(1+flag(args.in[1] != 0)), mapLoads)
	}
	launch(e, name, dtype, jobs, args)
}

// kernelFor names an operation's flat kernel, if its whole operands are in the result's order.
func kernelFor(name string, loops []op.Loop, operands int) string {
	if len(loops) == 1 && loops[0].Strides[0] == 1 && loops[0].Strides[operands-1] == 1 {
		return "flat" + name
	}
	return name
}

func (e *Encoder) exp(o op.Exp, t Task) {
	out := t.resultSpec()
	if o.Alpha == 0 {
		e.Queue.Zero(t.result(0), out.Bytes())
		return
	}
	args := mapArgs{out: t.result(0), in: [2]driver.Ptr{t.operand(0)}, factor: o.Alpha}
	loops := op.Loops(out.Shape, t.Args[0].Spec)
	e.elementwise(kernelFor("exp", loops, 1), out.DType, args, loops)
}

func (e *Encoder) add(o op.Add, t Task) {
	sign := 1.0
	if o.Subtract {
		sign = -1
	}
	out, operands := t.resultSpec(), t.Operands()
	if out.Layout == op.CSR {
		e.addSparse(t, sign)
		return
	}
	args := mapArgs{out: t.result(0), in: [2]driver.Ptr{t.operand(0), t.operand(1)}, factor: complex(sign, 0)}
	// A sparse operand is first read as a scalar +0, and its entries follow.
	sparse := slices.IndexFunc(operands, func(s op.Spec) bool { return s.Layout == op.CSR })
	if sparse >= 0 {
		args.in[sparse], operands[sparse] = e.take(packetBytes), op.Spec{DType: out.DType}
		e.Queue.Zero(args.in[sparse], packetBytes)
	}
	loops := op.Loops(out.Shape, operands...)
	e.elementwise(kernelFor("add", loops, 2), out.DType, args, loops)
	if sparse >= 0 {
		e.scatter(t, sparse, sign)
	}
}
