//go:build cuda

package kernels

import (
	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
)

// flatArgs repeats flat.cuh, which describes it.
type flatArgs struct {
	out driver.Ptr
	in  [2]struct {
		start  driver.Ptr
		scalar int
	}
	packets, function int
	alpha             float64
}

// flat launches a kernel of flat.cuh, if the expression and its operands suit one.
// The loops have a stride for each input, and then the result's.
func (e *Encoder) flat(expr op.Expr, loops nest, out strided, in []strided) (launched bool) {
	f, size := expr.Code[0], loops[0].Size*out.DType.Size()
	if len(expr.Code) > 1 || !f.DType.IsFloat() || f.Result() != f.DType || len(f.Operands) > 2 || f.Func == op.Cast || f.Func == op.Exp && f.Alpha == 0 {
		return false
	}
	if len(loops) > 1 || loops[0].Strides[len(in)] != 1 || (int(out.at)|size)%packetBytes != 0 {
		return false
	}
	args := flatArgs{out: out.at, packets: size / packetBytes, function: int(opcode(f)), alpha: real(f.Alpha)}
	for i, value := range f.Operands {
		stride := loops[0].Strides[value]
		if stride != 0 && (stride != 1 || in[value].at%packetBytes != 0) {
			return false
		}
		args.in[i].start, args.in[i].scalar = in[value].at, flag(stride == 0)
	}
	launchAll(e, typed("flat", f.DType), ceilDiv(args.packets, 2), args)
	return true
}
