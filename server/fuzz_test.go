package server

import (
	"context"
	"errors"
	"io"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// headerOnly is a stream of one message.
type headerOnly struct {
	grpc.ServerStream
	ctx     context.Context
	message []byte
}

func (s headerOnly) Context() context.Context { return s.ctx }
func (s headerOnly) SendMsg(any) error        { return io.ErrClosedPipe }

func (s headerOnly) RecvMsg(m any) error {
	header, ok := m.(*wire.Header)
	if !ok {
		return io.EOF
	}
	header.Decode(mem.BufferSlice{mem.SliceBuffer(s.message)})
	return nil
}

// FuzzHeader takes any header as far as the kernels, which must then not fail.
func FuzzHeader(f *testing.F) {
	matrix, sparse := inline(1, 2, 3, 4, 5, 6), inline()
	matrix.Shape = []int64{2, 3}
	sparse.Dtype, sparse.Shape, sparse.Layout, sparse.Entries = pb.Dtype_DTYPE_INT64, []int64{1, 3}, pb.Layout_LAYOUT_CSR, 2
	sparse.Source = &pb.Tensor_Data{Data: raw.Bytes([]int64{0, 2, 2, 0, 7, 8})}
	first, transposed := &pb.Operand{Source: &pb.Operand_Step{}}, &pb.Operand{Source: &pb.Operand_Input{}, Transpose: true}
	product := &pb.Step{Operation: &pb.Step_Addmm{Addmm: &pb.AddMM{A: operand(matrix), B: transposed, C: operand(inline(1, 2)), Alpha: new(2.0)}}}
	for _, steps := range [][]*pb.Step{
		{product, {Operation: &pb.Step_IndexReduce{IndexReduce: &pb.IndexReduce{X: first, Kind: pb.Kind_KIND_MAX, Axes: []int32{1}, Top: 2}}}},
		{product, {Operation: &pb.Step_IndexReduce{IndexReduce: &pb.IndexReduce{X: first, Kind: pb.Kind_KIND_LAST, Where: &pb.Where{Condition: 2, Eps: new(0.5)}}}}},
		{product, {Operation: &pb.Step_Exp{Exp: &pb.Exp{X: first}}}},
		{{Operation: &pb.Step_Add{Add: double(sparse).Header}}, {Operation: &pb.Step_Subtract{Subtract: &pb.Subtract{A: first, B: first}}}},
		{{Operation: &pb.Step_Add{Add: double(vector(3)).Header}}, {Operation: &pb.Step_Add{Add: double(byDigest(ramp(1, 2))).Header}}},
	} {
		f.Add(must(proto.Marshal(&pb.RunRequest{Header: &pb.Chain{Steps: steps, Results: []*pb.Operand{{Source: &pb.Operand_Step{Step: 1}}}}})))
	}
	s := must(New(Config{Devices: []backend.Device{cpu.New()}, MemoryLimit: 8 << 20}))
	f.Cleanup(func() { _ = s.Shutdown(context.Background()) })
	f.Fuzz(func(t *testing.T, message []byte) {
		err := s.serve(headerOnly{ctx: t.Context(), message: message}, pb.Linalg_Run_FullMethodName)
		if failure, ok := errors.AsType[*wire.Error](err); !ok || failure.Reason == wire.Internal && failure.Message != io.ErrClosedPipe.Error() {
			t.Fatal(err)
		}
		if used := s.memory.main.Used() + s.memory.express.Used(); used != 0 {
			t.Fatalf("%d bytes are still reserved", used)
		}
	})
}
