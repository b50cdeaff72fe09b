package server

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// future is field 99, with the value 1.
var future = protoreflect.RawFields("\x98\x06\x01")

func TestWhatAReplicaDoesNotKnowIsRefusedAtAnyDepth(t *testing.T) {
	request := &pb.RunRequest{Header: &pb.Chain{
		Steps: []*pb.Step{{Operation: &pb.Step_IndexReduce{IndexReduce: &pb.IndexReduce{
			X: operand(inline(1)), Kind: pb.Kind_KIND_FIRST, Where: &pb.Where{Condition: pb.Condition_CONDITION_GT},
		}}}},
		Results: []*pb.Operand{{Source: &pb.Operand_Step{}}},
	}}
	var nested []protoreflect.Message
	_ = protorange.Range(request.ProtoReflect(), func(p protopath.Values) error { // fails only if this does
		if m, ok := p.Index(-1).Value.Interface().(protoreflect.Message); ok {
			nested = append(nested, m)
		}
		return nil
	})
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		run := func() error {
			stream := must(r.stock.Run(t.Context()))
			_ = stream.Send(proto.CloneOf(request)) // a failure shows in the status
			_, err := finish(stream)
			return err
		}
		for _, m := range nested {
			m.SetUnknown(future)
			expectFailure(t, run(), wire.OldReplica, "field 99 of "+string(m.Descriptor().Name()))
			m.SetUnknown(nil)
		}
		if err := run(); err != nil || len(nested) != 8 {
			t.Errorf("the request has %d messages, and by itself gives %v", len(nested), err)
		}
		request.Header.Steps[0].GetIndexReduce().Where.Condition = 99
		expectFailure(t, run(), wire.OldReplica, "value 99 of Condition")

		chunk, info := &pb.AddRequest{Chunk: make([]byte, 4)}, new(pb.InfoRequest)
		chunk.ProtoReflect().SetUnknown(future)
		_, err := finish(r.open(t.Context(), double(vector(1)), chunk))
		expectFailure(t, err, wire.OldReplica, "field 99 beside a chunk")
		info.ProtoReflect().SetUnknown(future)
		_, err = r.stock.Info(t.Context(), info)
		expectFailure(t, err, wire.OldReplica, "field 99 of InfoRequest")

		if got := must(r.sdk.Info(t.Context())).Capabilities; !slices.Contains(got, "addmm") || !slices.Contains(got, "reduce_sum") {
			t.Errorf("the replica can do %v", got)
		}
	})
}
