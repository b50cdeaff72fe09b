package server

import (
	"context"
	"fmt"

	"google.golang.org/grpc"

	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/server/internal/stack"
)

//nolint:revive // the signature is gRPC's
func (s *Server) serveExplain(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	header := wire.Header{Method: pb.Linalg_Explain_FullMethodName}
	return intercept(ctx, &header, &grpc.UnaryServerInfo{FullMethod: header.Method}, func(ctx context.Context, _ any) (any, error) {
		if err := decode(&header); err != nil {
			return nil, err
		}
		text, err := (&call{server: s, ctx: ctx}).explain(&header)
		return &pb.ExplainResponse{Text: text}, s.conclude(ctx, err)
	})
}

// explain plans a call, and describes the plan. A chain that compiles is described
// even if this replica would refuse it.
func (c *call) explain(header *wire.Header) (string, error) {
	refusal := c.makePlan(header)
	if c.program == nil {
		return "", refusal
	}
	text := c.program.String() + "\n"
	if refusal != nil {
		text += fmt.Sprintf("refused: %v\n", refusal)
	} else {
		text += fmt.Sprintf("memory: %s for the call, with %s of intermediates, and %s of resident tensors\n",
			size(c.charge(c.scratch, 0)), size(c.program.Arena), size(chargeOf(c.wants)))
	}
	if _, err := stack.Plan(c.program, func(i int) bool { return c.inputs[i].entry != nil || c.inputs[i].want >= 0 }); err != nil {
		return text + fmt.Sprintf("stacks: no, since %v\n", err), nil
	}
	return text + "stacks: yes, with calls of the same steps and resident matrices\n", nil
}
