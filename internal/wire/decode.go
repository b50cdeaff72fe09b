package wire

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

// request is the first message of any streaming method.
type request interface {
	Message
	GetChunk() []byte
	GetDevice() string
}

// newRequest returns a method's empty first message and, unless that is a whole
// chain, the step that its header will fill.
func newRequest(method string) (request, *pb.Step) {
	switch method {
	case pb.Linalg_AddMM_FullMethodName:
		m := new(pb.AddMM)
		return &pb.AddMMRequest{Header: m}, &pb.Step{Operation: &pb.Step_Addmm{Addmm: m}}
	case pb.Linalg_Add_FullMethodName:
		m := new(pb.Add)
		return &pb.AddRequest{Header: m}, &pb.Step{Operation: &pb.Step_Add{Add: m}}
	case pb.Linalg_Subtract_FullMethodName:
		m := new(pb.Subtract)
		return &pb.SubtractRequest{Header: m}, &pb.Step{Operation: &pb.Step_Subtract{Subtract: m}}
	case pb.Linalg_Exp_FullMethodName:
		m := new(pb.Exp)
		return &pb.ExpRequest{Header: m}, &pb.Step{Operation: &pb.Step_Exp{Exp: m}}
	case pb.Linalg_IndexReduce_FullMethodName:
		m := new(pb.IndexReduce)
		return &pb.IndexReduceRequest{Header: m}, &pb.Step{Operation: &pb.Step_IndexReduce{IndexReduce: m}}
	}
	return new(pb.RunRequest), nil
}

// decodeChain returns a chain with its Inputs left to be filled from the tensors.
func decodeChain(steps []*pb.Step, results []*pb.Operand) (chain op.Chain, inputs []*Tensor, err error) {
	chain = op.Chain{Links: make([]op.Link, len(steps)), Results: make([]op.Ref, len(results))}
	for i, step := range steps {
		o, operands := decodeStep(step)
		if o == nil {
			return op.Chain{}, nil, fmt.Errorf("step %d has no operation that this server knows", i+1)
		}
		chain.Links[i] = op.Link{Op: o, Operands: make([]op.Ref, len(operands))}
		for j, operand := range operands {
			ref, ok := reference(operand)
			if t := operand.GetTensor(); t != nil {
				ref.Index, inputs = len(inputs), append(inputs, t)
			} else if !ok {
				return op.Chain{}, nil, chain.StepError(i, fmt.Errorf("%s is missing", op.OperandName(o, j)))
			}
			chain.Links[i].Operands[j] = ref
		}
	}
	for i, result := range results {
		var ok bool
		if chain.Results[i], ok = reference(result); !ok {
			return op.Chain{}, nil, fmt.Errorf("result %d must name a step", i+1)
		}
	}
	return chain, inputs, nil
}

// decodeStep returns a step's operation, or nil, and its operands in order.
func decodeStep(step *pb.Step) (op.Op, []*pb.Operand) {
	switch s := step.GetOperation().(type) {
	case *pb.Step_Addmm:
		m := s.Addmm
		return op.AddMM{Alpha: orDefault(m.Alpha, 1), Beta: orDefault(m.Beta, 1), TF32: m.GetTf32()}, optional(m.GetA(), m.GetB(), m.GetC())
	case *pb.Step_Add:
		return op.Add.Map(), []*pb.Operand{s.Add.GetA(), s.Add.GetB()}
	case *pb.Step_Subtract:
		return op.Subtract.Map(), []*pb.Operand{s.Subtract.GetA(), s.Subtract.GetB()}
	case *pb.Step_Exp:
		return op.Map{Func: op.Exp, Alpha: complex(orDefault(s.Exp.Alpha, 1), s.Exp.GetAlphaImag())}, []*pb.Operand{s.Exp.GetX()}
	case *pb.Step_IndexReduce:
		return decodeIndexReduce(s.IndexReduce), []*pb.Operand{s.IndexReduce.GetX()}
	case *pb.Step_Map:
		o := narrow[op.Func](s.Map.GetFunction()).Map()
		o.To = narrow[tensor.DType](s.Map.GetTo())
		return o, s.Map.GetOperands()
	case *pb.Step_Reduce:
		m := s.Reduce
		o := op.Reduce{Func: narrow[op.ReduceFunc](m.GetReducer()), Axes: integers[int](m.GetAxes()), KeepDims: m.GetKeepDims()}
		return o, []*pb.Operand{m.GetX()}
	case *pb.Step_IndexReduceAmong:
		m := s.IndexReduceAmong
		o := decodeIndexReduce(m.GetReduce())
		o.Among = true
		return o, []*pb.Operand{m.GetReduce().GetX(), m.GetMask()}
	case *pb.Step_Softmax:
		return op.Softmax{Axis: int(orDefault(s.Softmax.Axis, -1))}, []*pb.Operand{s.Softmax.GetX()}
	case *pb.Step_Reshape:
		return op.Reshape{Shape: integers[int](s.Reshape.GetShape())}, []*pb.Operand{s.Reshape.GetX()}
	case *pb.Step_Permute:
		return op.Permute{Axes: integers[int](s.Permute.GetAxes())}, []*pb.Operand{s.Permute.GetX()}
	case *pb.Step_Slice:
		return decodeSlice(s.Slice), []*pb.Operand{s.Slice.GetX()}
	case *pb.Step_Concat:
		return op.Concat{Axis: int(s.Concat.GetAxis())}, s.Concat.GetOperands()
	case *pb.Step_Take:
		m := s.Take
		return op.Take{Axis: int(m.GetAxis()), Fill: m.GetFill() != nil}, optional(m.GetX(), m.GetIndices(), m.GetFill())
	case *pb.Step_IndexAdd:
		m := s.IndexAdd
		return op.IndexAdd{Axis: int(m.GetAxis())}, []*pb.Operand{m.GetX(), m.GetIndices(), m.GetValues()}
	}
	return nil, nil
}

func decodeSlice(m *pb.Slice) op.Slice {
	step, first, last := orDefault(m.Step, 1), int64(math.MinInt), int64(math.MaxInt)
	if step < 0 {
		first, last = last, first
	}
	return op.Slice{Axis: int(m.GetAxis()), Start: int(orDefault(m.Start, first)), Stop: int(orDefault(m.Stop, last)), Step: int(step)}
}

func decodeLoop(m *pb.Loop) (*op.Repeat, error) {
	if m == nil {
		return nil, nil
	}
	loop := &op.Repeat{Rounds: int(m.GetRounds())}
	for i, carry := range m.GetCarries() {
		next, ok := reference(carry.GetNext())
		if !ok {
			return nil, fmt.Errorf("carry %d must name a step", i+1)
		}
		loop.Carries = append(loop.Carries, op.Carry{Input: int(carry.GetInput()), Next: next})
	}
	if until, ok := reference(m.GetUntil()); ok {
		loop.Until = &until
	} else if m.GetUntil() != nil {
		return nil, errors.New("until must name a step")
	}
	return loop, nil
}

// optional returns the operands, less the last if it is absent.
func optional(operands ...*pb.Operand) []*pb.Operand {
	if last := len(operands) - 1; operands[last] == nil {
		return operands[:last]
	}
	return operands
}

// integers converts each number of a list.
func integers[To, From int | int32 | int64](from []From) []To {
	to := slices.Grow([]To(nil), len(from))
	for _, n := range from {
		to = append(to, To(n))
	}
	return to
}

// reference reports false for an operand that refers to nothing earlier.
func reference(o *pb.Operand) (op.Ref, bool) {
	ref := op.Ref{Transpose: o.GetTranspose()}
	switch s := o.GetSource().(type) {
	case *pb.Operand_Input:
		ref.Index = int(s.Input)
	case *pb.Operand_Step:
		ref.Source, ref.Index = op.FromStep, int(s.Step)
	case *pb.Operand_StepValues:
		ref.Source, ref.Index = op.FromValues, int(s.StepValues)
	default:
		return ref, false
	}
	return ref, true
}

func decodeIndexReduce(m *pb.IndexReduce) op.IndexReduce {
	o := op.IndexReduce{
		Kind: narrow[op.Kind](m.GetKind()), KeepDims: m.GetKeepDims(), Top: int(m.GetTop()),
		SkipNaN: m.GetSkipNan(), Int32: m.GetInt32Indices(), Axes: integers[int](m.GetAxes()),
	}
	if w := m.GetWhere(); w != nil {
		o.Where = op.Where{Condition: narrow[op.Condition](w.GetCondition()), Eps: orDefault(w.Eps, op.DefaultEps)}
		switch v := w.GetValue().(type) {
		case *pb.Where_DoubleValue:
			o.Where.Value = v.DoubleValue
		case *pb.Where_IntValue:
			o.Where.Value = v.IntValue
		case *pb.Where_UintValue:
			o.Where.Value = v.UintValue
		}
	}
	return o
}

func orDefault[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}
