package wire

import (
	"fmt"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire/internal/msg"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// Encode returns the method and the first message for a chain that compiles.
// There is one tensor for each input, and the chain first uses its inputs in
// order. A single step goes to its own method, and anything else to Run.
func Encode(c op.Chain, tensors []*Tensor, device string) (method string, first Message) {
	e := encoder{tensors: tensors}
	steps := make([]*msg.Step, len(c.Links))
	for i, link := range c.Links {
		steps[i] = e.step(link)
	}
	if len(c.Links) == 1 && c.Results[0].Source == op.FromStep {
		switch s := steps[0].Operation.(type) {
		case *msg.Step_Addmm:
			return pb.Linalg_AddMM_FullMethodName, &msg.AddMMRequest{Header: s.Addmm, Device: device}
		case *msg.Step_Add:
			return pb.Linalg_Add_FullMethodName, &msg.AddRequest{Header: s.Add, Device: device}
		case *msg.Step_Subtract:
			return pb.Linalg_Subtract_FullMethodName, &msg.SubtractRequest{Header: s.Subtract, Device: device}
		case *msg.Step_Exp:
			return pb.Linalg_Exp_FullMethodName, &msg.ExpRequest{Header: s.Exp, Device: device}
		case *msg.Step_IndexReduce:
			s.IndexReduce.ReturnValues = len(c.Results) == 2
			return pb.Linalg_IndexReduce_FullMethodName, &msg.IndexReduceRequest{Header: s.IndexReduce, Device: device}
		}
	}
	chain := &msg.Chain{Steps: steps}
	for _, ref := range c.Results {
		chain.Results = append(chain.Results, e.operand(ref))
	}
	return pb.Linalg_Run_FullMethodName, &msg.RunRequest{Header: chain, Device: device}
}

type encoder struct {
	tensors []*Tensor
	seen    int // inputs that have appeared
}

func (e *encoder) operand(ref op.Ref) *msg.Operand {
	o := &msg.Operand{Transpose: ref.Transpose}
	switch {
	case ref.Source == op.FromStep:
		o.Source = &msg.Operand_Step{Step: uint32(ref.Index)}
	case ref.Source == op.FromValues:
		o.Source = &msg.Operand_StepValues{StepValues: uint32(ref.Index)}
	case ref.Index < e.seen:
		o.Source = &msg.Operand_Input{Input: uint32(ref.Index)}
	default:
		o.Source = &msg.Operand_Tensor{Tensor: e.tensors[ref.Index]}
		e.seen++
	}
	return o
}

func (e *encoder) step(link op.Link) *msg.Step {
	var operands [3]*msg.Operand
	for i, ref := range link.Operands {
		operands[i] = e.operand(ref)
	}
	a, b, c := operands[0], operands[1], operands[2]
	switch o := link.Op.(type) {
	case op.AddMM:
		m := &msg.AddMM{A: a, B: b, C: c, Alpha: new(o.Alpha), Beta: new(o.Beta), Tf32: o.TF32}
		return &msg.Step{Operation: &msg.Step_Addmm{Addmm: m}}
	case op.Add:
		if o.Subtract {
			return &msg.Step{Operation: &msg.Step_Subtract{Subtract: &msg.Subtract{A: a, B: b}}}
		}
		return &msg.Step{Operation: &msg.Step_Add{Add: &msg.Add{A: a, B: b}}}
	case op.Exp:
		m := &msg.Exp{X: a, Alpha: new(real(o.Alpha)), AlphaImag: new(imag(o.Alpha))}
		return &msg.Step{Operation: &msg.Step_Exp{Exp: m}}
	case op.IndexReduce:
		return &msg.Step{Operation: &msg.Step_IndexReduce{IndexReduce: encodeIndexReduce(o, a)}}
	}
	panic(fmt.Sprintf("wire: %s has no message", link.Op.Name()))
}

func encodeIndexReduce(o op.IndexReduce, x *msg.Operand) *msg.IndexReduce {
	m := &msg.IndexReduce{
		X: x, Kind: msg.Kind(o.Kind), KeepDims: o.KeepDims, Top: int64(o.Top), SkipNan: o.SkipNaN, Int32Indices: o.Int32,
	}
	for _, axis := range o.Axes {
		m.Axes = append(m.Axes, int32(axis))
	}
	if o.Where.Condition == 0 {
		return m
	}
	m.Where = &msg.Where{Condition: msg.Condition(o.Where.Condition), Eps: new(o.Where.Eps)}
	switch v := o.Where.Value.(type) {
	case float64:
		m.Where.Value = &msg.Where_DoubleValue{DoubleValue: v}
	case int64:
		m.Where.Value = &msg.Where_IntValue{IntValue: v}
	case uint64:
		m.Where.Value = &msg.Where_UintValue{UintValue: v}
	}
	return m
}
