package client

import (
	"context"

	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// Explain asks a replica how it would compute what [Client.Run] is asked with the
// same arguments: which steps fuse, the memory that the call reserves, and whether
// it stacks with other callers'. Nothing runs. The text is for people, and may
// change between versions.
func (c *Client) Explain(ctx context.Context, chain *Chain, args ...RunArg) (string, error) {
	wanted, s, err := sortArgs(chain, args)
	if err != nil {
		return "", err
	}
	req, err := newRequest(chain, wanted)
	if err != nil {
		return "", invalid(err)
	}
	request := wire.EncodeRun(req.chain, req.tensors, string(s.device))
	var response pb.ExplainResponse
	err = c.retry(ctx, func(ctx context.Context) error {
		return blameAge(c.conn.Invoke(ctx, pb.Linalg_Explain_FullMethodName, request, &response), "explain")
	})
	return response.GetText(), err
}
