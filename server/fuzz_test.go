package server

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/prototext"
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

// arraySeeds returns headers of two steps each, which between them have every kind of
// step and a loop. MATRIX is 2×3, MASK has 3 elements, and INDICES holds 1 and 0.
func arraySeeds() (messages [][]byte) {
	tensor := func(dtype pb.Dtype, data []byte, layout pb.Layout, entries int64, shape ...int64) string {
		return "{" + prototext.Format(operand(&pb.Tensor{Dtype: dtype, Shape: shape, Layout: layout, Entries: entries, Source: &pb.Tensor_Data{Data: data}})) + "}"
	}
	elements := raw.Bytes([]float32{1, 2, 3, 4, 5, 6})
	operands := strings.NewReplacer(
		"MATRIX", tensor(pb.Dtype_DTYPE_FLOAT32, elements, 0, 0, 2, 3),
		"BATCH", tensor(pb.Dtype_DTYPE_COMPLEX64, elements, 0, 0, 3, 1, 1),
		"SPARSE", tensor(pb.Dtype_DTYPE_FLOAT32, append(raw.Bytes([]int64{0, 1, 2, 2, 0}), elements[:8]...), pb.Layout_LAYOUT_CSR, 2, 2, 3),
		"NUMBER", tensor(pb.Dtype_DTYPE_FLOAT32, elements[:4], 0, 0),
		"MASK", tensor(pb.Dtype_DTYPE_BOOL, []byte{1, 0, 1}, 0, 0, 3),
		"INDICES", tensor(pb.Dtype_DTYPE_INT32, raw.Bytes([]int32{1, 0}), 0, 0, 2),
	)
	for _, text := range []string{
		`steps {map {function: FUNCTION_WHERE operands MASK operands MATRIX operands NUMBER}} steps {reduce {x {step: 0} reducer: REDUCER_MEAN axes: -1 keep_dims: true}}`,
		`steps {map {function: FUNCTION_POW operands MATRIX operands {input: 0}}} steps {map {function: FUNCTION_CAST operands {step: 0} to: DTYPE_INT8}}`,
		`steps {slice {x MATRIX axis: 1 start: -1 stop: 0 step: -1}} steps {softmax {x {step: 0} axis: 0}}`,
		`steps {permute {x MATRIX axes: [1, 0]}} steps {reshape {x {step: 0} shape: [2, -1, 1]}}`,
		`steps {concat {operands MATRIX operands {input: 0} axis: 1}} steps {take {x {step: 0} indices INDICES fill NUMBER axis: 1}}`,
		`steps {take {x MATRIX indices INDICES}} steps {index_add {x {input: 0} indices {input: 1} values {step: 0}}}`,
		`steps {addmm {a BATCH b {input: 0}}} steps {map {function: FUNCTION_DIVIDE operands {step: 0} operands {input: 0}}}`,
		`steps {addmm {a MATRIX b {input: 0 transpose: true}}} steps {addmm {a {step: 0} b SPARSE c NUMBER}}`,
		`steps {permute {x MATRIX axes: [0, 1]}} steps {index_reduce_among {reduce {x {step: 0} kind: KIND_MAX axes: 1 top: 2} mask MASK}}`,
		`steps {add {a NUMBER b NUMBER}} steps {map {function: FUNCTION_LESS operands {step: 0} operands {input: 1}}}
		 loop {rounds: 3 carries {input: 0 next {step: 0}} until {step: 1}}`,
	} {
		var chain pb.Chain
		if err := prototext.Unmarshal([]byte(operands.Replace(text+" results {step: 1}")), &chain); err != nil {
			panic(err)
		}
		messages = append(messages, must(proto.Marshal(&pb.RunRequest{Header: &chain})))
	}
	return messages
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
	s := must(New(Config{Devices: []backend.Device{cpu.New()}, MemoryLimit: 8 << 20, MaxCallTime: time.Second}))
	f.Cleanup(func() { _ = s.Shutdown(context.Background()) })
	serve := func(ctx context.Context, message []byte) error {
		method, request := pb.Linalg_Run_FullMethodName, new(pb.RunRequest)
		if proto.Unmarshal(message, request) == nil && request.GetHeader().GetLoop() != nil {
			method = pb.Linalg_Repeat_FullMethodName
		}
		return s.serve(headerOnly{ctx: ctx, message: message}, method)
	}
	for _, message := range arraySeeds() {
		// A seed that is refused would lead the fuzzer nowhere.
		if err := serve(f.Context(), message); !strings.Contains(err.Error(), io.ErrClosedPipe.Error()) {
			f.Fatalf("a seed did not get as far as its reply: %v", err)
		}
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		err := serve(t.Context(), message)
		if failure, ok := errors.AsType[*wire.Error](err); !ok || failure.Reason == wire.Internal && failure.Message != io.ErrClosedPipe.Error() {
			t.Fatal(err)
		}
		if used := s.memory.main.Used() + s.memory.express.Used(); used != 0 {
			t.Fatalf("%d bytes are still reserved", used)
		}
	})
}
