package wire

import (
	"fmt"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire/internal/msg"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// request is the first message of any streaming method.
type request interface {
	Message
	GetChunk() []byte
	GetDevice() string
}

// newRequest returns a method's empty first message and, unless that is a whole
// chain, the step that its header will fill.
func newRequest(method string) (request, *msg.Step) {
	switch method {
	case pb.Linalg_AddMM_FullMethodName:
		m := new(msg.AddMM)
		return &msg.AddMMRequest{Header: m}, &msg.Step{Operation: &msg.Step_Addmm{Addmm: m}}
	case pb.Linalg_Add_FullMethodName:
		m := new(msg.Add)
		return &msg.AddRequest{Header: m}, &msg.Step{Operation: &msg.Step_Add{Add: m}}
	case pb.Linalg_Subtract_FullMethodName:
		m := new(msg.Subtract)
		return &msg.SubtractRequest{Header: m}, &msg.Step{Operation: &msg.Step_Subtract{Subtract: m}}
	case pb.Linalg_Exp_FullMethodName:
		m := new(msg.Exp)
		return &msg.ExpRequest{Header: m}, &msg.Step{Operation: &msg.Step_Exp{Exp: m}}
	case pb.Linalg_IndexReduce_FullMethodName:
		m := new(msg.IndexReduce)
		return &msg.IndexReduceRequest{Header: m}, &msg.Step{Operation: &msg.Step_IndexReduce{IndexReduce: m}}
	}
	return new(msg.RunRequest), nil
}

// Input is a tensor message of a header, not yet checked.
type Input struct {
	*Tensor
	op          op.Op
	step, steps int
	operand     string
}

// Describe names the step and the operand that err is about.
func (in Input) Describe(err error) error {
	return op.StepError(in.op, in.step, in.steps, fmt.Errorf("%s: %w", in.operand, err))
}

func decodeChain(steps []*msg.Step, results []*msg.Operand) (chain op.Chain, inputs []Input, err error) {
	d := decoder{steps: len(steps), inputs: make([]Input, 0, 3)}
	chain = op.Chain{Links: make([]op.Link, len(steps)), Results: make([]op.Ref, len(results))}
	for i, step := range steps {
		if chain.Links[i], err = d.link(i, step); err != nil {
			return op.Chain{}, nil, err
		}
	}
	for i, result := range results {
		var ok bool
		if chain.Results[i], ok = reference(result); !ok {
			return op.Chain{}, nil, fmt.Errorf("result %d must name a step", i+1)
		}
	}
	return chain, d.inputs, nil
}

type decoder struct {
	steps  int
	inputs []Input
}

type namedOperand struct {
	name string
	*msg.Operand
}

func (d *decoder) link(index int, step *msg.Step) (op.Link, error) {
	switch s := step.GetOperation().(type) {
	case *msg.Step_Addmm:
		m := s.Addmm
		o := op.AddMM{Alpha: orDefault(m.Alpha, 1), Beta: orDefault(m.Beta, 1), TF32: m.GetTf32()}
		if m.GetC() == nil {
			return d.bind(index, o, namedOperand{"A", m.GetA()}, namedOperand{"B", m.GetB()})
		}
		return d.bind(index, o, namedOperand{"A", m.GetA()}, namedOperand{"B", m.GetB()}, namedOperand{"C", m.GetC()})
	case *msg.Step_Add:
		return d.bind(index, op.Add{}, namedOperand{"A", s.Add.GetA()}, namedOperand{"B", s.Add.GetB()})
	case *msg.Step_Subtract:
		return d.bind(index, op.Add{Subtract: true}, namedOperand{"A", s.Subtract.GetA()}, namedOperand{"B", s.Subtract.GetB()})
	case *msg.Step_Exp:
		o := op.Exp{Alpha: complex(orDefault(s.Exp.Alpha, 1), s.Exp.GetAlphaImag())}
		return d.bind(index, o, namedOperand{"X", s.Exp.GetX()})
	case *msg.Step_IndexReduce:
		return d.bind(index, decodeIndexReduce(s.IndexReduce), namedOperand{"X", s.IndexReduce.GetX()})
	}
	return op.Link{}, fmt.Errorf("step %d has no operation that this server knows", index+1)
}

// bind turns a step's operands into references, and collects the new inputs.
func (d *decoder) bind(index int, o op.Op, operands ...namedOperand) (op.Link, error) {
	link := op.Link{Op: o, Operands: make([]op.Ref, len(operands))}
	for i, operand := range operands {
		ref, ok := reference(operand.Operand)
		switch {
		case operand.GetTensor() != nil:
			ref.Index = len(d.inputs)
			d.inputs = append(d.inputs, Input{operand.GetTensor(), o, index, d.steps, operand.name})
		case !ok:
			return link, op.StepError(o, index, d.steps, fmt.Errorf("%s is missing", operand.name))
		}
		link.Operands[i] = ref
	}
	return link, nil
}

// reference reports false for an operand that refers to nothing earlier.
func reference(o *msg.Operand) (op.Ref, bool) {
	ref := op.Ref{Transpose: o.GetTranspose()}
	switch s := o.GetSource().(type) {
	case *msg.Operand_Input:
		ref.Index = int(s.Input)
	case *msg.Operand_Step:
		ref.Source, ref.Index = op.FromStep, int(s.Step)
	case *msg.Operand_StepValues:
		ref.Source, ref.Index = op.FromValues, int(s.StepValues)
	default:
		return ref, false
	}
	return ref, true
}

func decodeIndexReduce(m *msg.IndexReduce) op.IndexReduce {
	o := op.IndexReduce{
		Kind: narrow[op.Kind](m.GetKind()), KeepDims: m.GetKeepDims(), Top: int(m.GetTop()),
		SkipNaN: m.GetSkipNan(), Int32: m.GetInt32Indices(),
	}
	for _, axis := range m.GetAxes() {
		o.Axes = append(o.Axes, int(axis))
	}
	if w := m.GetWhere(); w != nil {
		o.Where = op.Where{Condition: narrow[op.Condition](w.GetCondition()), Eps: orDefault(w.Eps, op.DefaultEps)}
		switch v := w.GetValue().(type) {
		case *msg.Where_DoubleValue:
			o.Where.Value = v.DoubleValue
		case *msg.Where_IntValue:
			o.Where.Value = v.IntValue
		case *msg.Where_UintValue:
			o.Where.Value = v.UintValue
		}
	}
	return o
}

func orDefault(given *float64, otherwise float64) float64 {
	if given == nil {
		return otherwise
	}
	return *given
}
