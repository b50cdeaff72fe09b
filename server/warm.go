package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/server/internal/resident"
)

// planWarm is makePlan for Warm, which is a call with one input and no steps.
func (c *call) planWarm(header *wire.Header) error {
	if header.Err != nil {
		return invalid(header.Err)
	}
	c.header, c.program, c.inputs = header.Size, new(compile.Program), []input{{Tensor: header.Inputs[0]}}
	if _, ok := c.inputs[0].GetSource().(*wire.SourceDigest); !ok {
		return invalid(errors.New("the tensor to warm must have a digest"))
	}
	if err := c.locate(&c.inputs[0]); err != nil {
		return invalid(err)
	}
	resident := chargeOf(c.wants)
	if need, capacity := c.charge(0, resident)+resident, c.server.memory.capacity; need > capacity {
		return wire.Errorf(wire.TooLarge, "the tensor needs %s of memory, and the server's limit leaves %s", size(need), size(capacity))
	}
	return nil
}

// warm is all that follows planWarm.
func (c *call) warm() error {
	if err := c.receive(); err != nil {
		return err
	}
	c.reservation.lease.Keep()
	return c.stream.SendMsg(wire.Reply(new(wire.ResultHeader)))
}

func (s *Server) drop(ctx context.Context, request *pb.DropRequest) (wire.Message, error) {
	keys := make([]resident.Key, len(request.GetDigests()))
	for i, digest := range request.GetDigests() {
		if len(digest) != len(wire.Digest{}) {
			return nil, invalid(fmt.Errorf("digest %d is %d bytes, and a SHA-256 is %d", i+1, len(digest), len(wire.Digest{})))
		}
		keys[i] = resident.Key{Owner: &s.tenantOf(ctx).account, Digest: wire.Digest(digest)}
	}
	response := new(pb.DropResponse)
	for _, key := range keys {
		if s.memory.residents.Drop(key) {
			response.Dropped++
		}
	}
	return response, nil
}
