package wire

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/mem"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire/internal/msg"
)

// Header receives the first message of a streaming method.
type Header struct {
	Method string // the full name, which is all that the receiver sets

	Size   int      // of the message
	Device string   // the kind that the call insists on, if any
	Chain  op.Chain // with its Inputs left to be filled from those below
	Inputs []Input
	Err    error // why the message is refused
}

// Decode fills the header from the message's bytes.
func (h *Header) Decode(data mem.BufferSlice) { h.Err = h.decode(data) }

// The results of a method that runs one step.
var (
	withValues = []*msg.Operand{{Source: &msg.Operand_Step{}}, {Source: &msg.Operand_StepValues{}}}
	resultOnly = withValues[:1]
)

func (h *Header) decode(data mem.BufferSlice) (err error) {
	if h.Size = data.Len(); h.Size > maxHeader {
		return fmt.Errorf("the header is %d bytes and the limit is %d: at most %d bytes of operands may be inline", h.Size, maxHeader, MaxInline)
	}
	request, step := newRequest(h.Method)
	run, isChain := request.(*msg.RunRequest)
	if isChain && h.Size > largeMessage {
		if err := unmarshal(data, checkLength); err != nil {
			return err
		}
	}
	if err := unmarshal(data, request.UnmarshalVT); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	if len(request.GetChunk()) > 0 {
		return errors.New("the first message must hold a header and no chunk")
	}
	steps, results := []*msg.Step{step}, resultOnly
	if isChain {
		steps, results = run.GetHeader().GetSteps(), run.GetHeader().GetResults()
	} else if step.GetIndexReduce().GetReturnValues() {
		results = withValues
	}
	h.Device = request.GetDevice()
	h.Chain, h.Inputs, err = decodeChain(steps, results)
	return err
}
