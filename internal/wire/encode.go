package wire

import (
	"fmt"

	"github.com/linalgd/linalgd/internal/op"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// Encode returns the method and the first message for a chain that compiles.
// There is one tensor for each input, and the chain first uses its inputs in
// order. A single step goes to its own method if it has one, and anything else to Run.
func Encode(c op.Chain, tensors []*Tensor, device string) (method string, first Message) {
	run := EncodeRun(c, tensors, device)
	if c.Loop != nil {
		return pb.Linalg_Repeat_FullMethodName, run
	}
	if len(c.Links) == 1 && c.Results[0].Source == op.FromStep {
		switch s := run.Header.Steps[0].Operation.(type) {
		case *pb.Step_Addmm:
			return pb.Linalg_AddMM_FullMethodName, &pb.AddMMRequest{Header: s.Addmm, Device: device}
		case *pb.Step_Add:
			return pb.Linalg_Add_FullMethodName, &pb.AddRequest{Header: s.Add, Device: device}
		case *pb.Step_Subtract:
			return pb.Linalg_Subtract_FullMethodName, &pb.SubtractRequest{Header: s.Subtract, Device: device}
		case *pb.Step_Exp:
			return pb.Linalg_Exp_FullMethodName, &pb.ExpRequest{Header: s.Exp, Device: device}
		case *pb.Step_IndexReduce:
			s.IndexReduce.ReturnValues = len(c.Results) == 2
			return pb.Linalg_IndexReduce_FullMethodName, &pb.IndexReduceRequest{Header: s.IndexReduce, Device: device}
		}
	}
	return pb.Linalg_Run_FullMethodName, run
}

// EncodeRun is [Encode] for the methods that take a whole chain.
func EncodeRun(c op.Chain, tensors []*Tensor, device string) *pb.RunRequest {
	e, chain := encoder{tensors: tensors}, new(pb.Chain)
	for _, link := range c.Links {
		chain.Steps = append(chain.Steps, e.step(link))
	}
	for _, ref := range c.Results {
		chain.Results = append(chain.Results, e.operand(ref))
	}
	if c.Loop != nil {
		chain.Loop = e.loop(c.Loop)
	}
	return &pb.RunRequest{Header: chain, Device: device}
}

type encoder struct {
	tensors []*Tensor
	seen    int // inputs that have appeared
}

func (e *encoder) operand(ref op.Ref) *pb.Operand {
	o := &pb.Operand{Transpose: ref.Transpose}
	switch {
	case ref.Source == op.FromStep:
		o.Source = &pb.Operand_Step{Step: uint32(ref.Index)}
	case ref.Source == op.FromValues:
		o.Source = &pb.Operand_StepValues{StepValues: uint32(ref.Index)}
	case ref.Index < e.seen:
		o.Source = &pb.Operand_Input{Input: uint32(ref.Index)}
	default:
		o.Source = &pb.Operand_Tensor{Tensor: e.tensors[ref.Index]}
		e.seen++
	}
	return o
}

func (e *encoder) loop(loop *op.Repeat) *pb.Loop {
	m := &pb.Loop{Rounds: int64(loop.Rounds)}
	for _, carry := range loop.Carries {
		m.Carries = append(m.Carries, &pb.Carry{Input: uint32(carry.Input), Next: e.operand(carry.Next)})
	}
	if loop.Until != nil {
		m.Until = e.operand(*loop.Until)
	}
	return m
}

func (e *encoder) step(link op.Link) *pb.Step {
	x := make([]*pb.Operand, len(link.Operands), max(len(link.Operands), 3))
	for i, ref := range link.Operands {
		x[i] = e.operand(ref)
	}
	a, b, c := x[0], x[:3][1], x[:3][2] // nil if absent
	step := new(pb.Step)
	switch o := link.Op.(type) {
	case op.AddMM:
		step.Operation = &pb.Step_Addmm{Addmm: &pb.AddMM{A: a, B: b, C: c, Alpha: new(o.Alpha), Beta: new(o.Beta), Tf32: o.TF32}}
	case op.Map:
		encodeMap(step, o, x)
	case op.IndexReduce:
		step.Operation = &pb.Step_IndexReduce{IndexReduce: encodeIndexReduce(o, a)}
		if o.Among {
			step.Operation = &pb.Step_IndexReduceAmong{IndexReduceAmong: &pb.IndexReduceAmong{Reduce: step.GetIndexReduce(), Mask: b}}
		}
	case op.Reduce:
		step.Operation = &pb.Step_Reduce{Reduce: &pb.Reduce{X: a, Reducer: pb.Reducer(o.Func), Axes: integers[int32](o.Axes), KeepDims: o.KeepDims}}
	case op.Softmax:
		step.Operation = &pb.Step_Softmax{Softmax: &pb.Softmax{X: a, Axis: new(int32(o.Axis))}}
	case op.Reshape:
		step.Operation = &pb.Step_Reshape{Reshape: &pb.Reshape{X: a, Shape: integers[int64](o.Shape)}}
	case op.Permute:
		step.Operation = &pb.Step_Permute{Permute: &pb.Permute{X: a, Axes: integers[int32](o.Axes)}}
	case op.Slice:
		m := &pb.Slice{X: a, Axis: int32(o.Axis), Start: new(int64(o.Start)), Stop: new(int64(o.Stop)), Step: new(int64(o.Step))}
		step.Operation = &pb.Step_Slice{Slice: m}
	case op.Concat:
		step.Operation = &pb.Step_Concat{Concat: &pb.Concat{Operands: x, Axis: int32(o.Axis)}}
	case op.Take:
		step.Operation = &pb.Step_Take{Take: &pb.Take{X: a, Indices: b, Fill: c, Axis: int32(o.Axis)}}
	case op.IndexAdd:
		step.Operation = &pb.Step_IndexAdd{IndexAdd: &pb.IndexAdd{X: a, Indices: b, Values: c, Axis: int32(o.Axis)}}
	default:
		panic(fmt.Sprintf("wire: %s has no message", link.Op.Name()))
	}
	return step
}

// encodeMap gives the functions of the first release their own messages, which every replica knows.
func encodeMap(step *pb.Step, o op.Map, x []*pb.Operand) {
	switch o.Func {
	case op.Add:
		step.Operation = &pb.Step_Add{Add: &pb.Add{A: x[0], B: x[1]}}
	case op.Subtract:
		step.Operation = &pb.Step_Subtract{Subtract: &pb.Subtract{A: x[0], B: x[1]}}
	case op.Exp:
		step.Operation = &pb.Step_Exp{Exp: &pb.Exp{X: x[0], Alpha: new(real(o.Alpha)), AlphaImag: new(imag(o.Alpha))}}
	default:
		step.Operation = &pb.Step_Map{Map: &pb.Map{Function: pb.Function(o.Func), Operands: x, To: pb.Dtype(o.To)}}
	}
}

func encodeIndexReduce(o op.IndexReduce, x *pb.Operand) *pb.IndexReduce {
	m := &pb.IndexReduce{
		X: x, Kind: pb.Kind(o.Kind), KeepDims: o.KeepDims, Top: int64(o.Top), SkipNan: o.SkipNaN, Int32Indices: o.Int32,
		Axes: integers[int32](o.Axes),
	}
	if o.Where.Condition == 0 {
		return m
	}
	m.Where = &pb.Where{Condition: pb.Condition(o.Where.Condition), Eps: new(o.Where.Eps)}
	switch v := o.Where.Value.(type) {
	case float64:
		m.Where.Value = &pb.Where_DoubleValue{DoubleValue: v}
	case int64:
		m.Where.Value = &pb.Where_IntValue{IntValue: v}
	case uint64:
		m.Where.Value = &pb.Where_UintValue{UintValue: v}
	}
	return m
}
