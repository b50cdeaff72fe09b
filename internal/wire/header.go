package wire

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/linalgd/linalgd/internal/op"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// Header receives the first message of a streaming method.
type Header struct {
	Method string // the full name, which is all that the receiver sets

	Size   int      // of the message
	Device string   // the kind that the call insists on, if any
	Chain  op.Chain // with its Inputs left to be filled from those below
	Inputs []*Tensor
	Err    error // why the message is refused
}

// Decode fills the header from the message's bytes.
func (h *Header) Decode(data mem.BufferSlice) { h.Err = h.decode(data) }

// The results of a method that runs one step.
var (
	withValues = []*pb.Operand{{Source: &pb.Operand_Step{}}, {Source: &pb.Operand_StepValues{}}}
	resultOnly = withValues[:1]
)

func (h *Header) decode(data mem.BufferSlice) (err error) {
	if h.Size = data.Len(); h.Size > maxHeader {
		return fmt.Errorf("the header is %d bytes and the limit is %d: at most %d bytes of operands may be inline", h.Size, maxHeader, MaxInline)
	}
	if h.Method == pb.Linalg_Warm_FullMethodName {
		return h.decodeWarm(data)
	}
	request, step := newRequest(h.Method)
	run, isChain := request.(*pb.RunRequest)
	if err := unmarshal(data, func(b []byte) error { return decodeKnown(b, request) }); err != nil {
		return err
	}
	if len(request.GetChunk()) > 0 {
		return errChunkFirst
	}
	steps, results := []*pb.Step{step}, resultOnly
	if isChain {
		steps, results = run.GetHeader().GetSteps(), run.GetHeader().GetResults()
	} else if step.GetIndexReduce().GetReturnValues() {
		results = withValues
	}
	h.Device = request.GetDevice()
	if h.Chain, h.Inputs, err = decodeChain(steps, results); err != nil {
		return err
	}
	loop := run.GetHeader().GetLoop()
	if h.Method != pb.Linalg_Explain_FullMethodName && (loop != nil) != (h.Method == pb.Linalg_Repeat_FullMethodName) {
		return errors.New("a chain with a loop goes to the method Repeat, and any other to Run")
	}
	h.Chain.Loop, err = decodeLoop(loop)
	return err
}

var errChunkFirst = errors.New("the first message must hold a header and no chunk")

// decodeWarm leaves the tensor as the one input, with no chain.
func (h *Header) decodeWarm(data mem.BufferSlice) error {
	var request pb.WarmRequest
	if err := unmarshal(data, func(b []byte) error { return decodeKnown(b, &request) }); err != nil {
		return err
	}
	if h.Inputs = []*Tensor{request.GetHeader()}; len(request.GetChunk()) > 0 {
		return errChunkFirst
	}
	return nil
}

// decodeKnown merges into request, which keeps the header that newRequest put there.
func decodeKnown(encoded []byte, request Message) error {
	if err := checkKnown(encoded, request.ProtoReflect().Descriptor(), new(int)); err != nil {
		return err
	}
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(encoded, request); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	return nil
}
