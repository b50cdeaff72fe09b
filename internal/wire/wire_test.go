package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/linalgd/linalgd/internal/op"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

// pipe is a stream of encoded messages, which it delivers in frames of a set size.
type pipe struct {
	messages [][]byte
	frame    int
}

func (p *pipe) SendMsg(m any) error {
	data, err := codec{}.Marshal(m)
	p.messages = append(p.messages, data.Materialize())
	return err
}

func (p *pipe) RecvMsg(m any) error {
	if len(p.messages) == 0 {
		return io.EOF
	}
	var data mem.BufferSlice
	for frame := range slices.Chunk(p.messages[0], p.frame) {
		data = append(data, mem.SliceBuffer(frame))
	}
	p.messages = p.messages[1:]
	return codec{}.Unmarshal(data, m)
}

func TestChunksArePlainProtobufAndSpanTensors(t *testing.T) {
	data := make([]byte, 2*ChunkSize+777)
	for i := range data {
		data[i] = byte(i * 31 >> 3)
	}
	var source Source
	source.Add(data[:5], nil, data[5:ChunkSize+1], data[ChunkSize+1:])
	stream, moved := &pipe{frame: 3}, 0
	if err := source.Send(stream, func(n int) { moved += n }); err != nil || moved != len(data) {
		t.Fatalf("sent %d bytes: %v", moved, err)
	}
	var stock []byte
	for _, message := range stream.messages {
		var response pb.Response
		if err := proto.Unmarshal(message, &response); err != nil {
			t.Fatal(err)
		}
		stock = append(stock, response.GetChunk()...)
	}
	got := make([]byte, len(data))
	var sink Sink
	sink.Add(got[:1000], got[1000:])
	if err := sink.Receive(stream, func(int) {}); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(stock, data) || !bytes.Equal(got, data) {
		t.Error("the bytes changed on the way")
	}
}

// FuzzChunk holds the sink to what a stock decoder makes of the same message.
func FuzzChunk(f *testing.F) {
	for _, seed := range []string{"", "\x12\x03abc", "\x18\x01\x12\x02ab", "\x12\x01a\x12\x02bc", "\x12\x83\x00abc", "\x12\x05ab", "\x0a\x00", "\x10\x01"} {
		f.Add([]byte(seed), uint8(3), uint8(2))
	}
	f.Fuzz(func(t *testing.T, message []byte, due, frame uint8) {
		got := make([]byte, due)
		var sink Sink
		sink.Add(got)
		err := sink.Receive(&pipe{[][]byte{message}, int(frame) + 1}, func(int) {})
		var stock pb.AddRequest
		if proto.Unmarshal(message, &stock) != nil {
			return // a stock decoder is stricter about fields that the sink skips
		}
		if fits := stock.GetHeader() == nil && len(stock.GetChunk()) == len(got); fits != (err == nil) {
			t.Fatalf("a chunk of %d where %d are due: %v", len(stock.GetChunk()), due, err)
		}
		if err == nil && !bytes.Equal(got, stock.GetChunk()) {
			t.Fatalf("got %x, want %x", got, stock.GetChunk())
		}
	})
}

func receive(t *testing.T, method string, first any) Header {
	stream, header := &pipe{frame: 16 << 10}, Header{Method: method}
	if err := errors.Join(stream.SendMsg(first), stream.RecvMsg(&header)); err != nil {
		t.Fatal(err)
	}
	return header
}

// throughStock returns what the public package makes of a request's bytes.
func throughStock(t *testing.T, method string, request Message) proto.Message {
	methods := pb.File_linalg_v1_linalg_proto.Services().Get(0).Methods()
	stream, stock := &pipe{frame: 7}, dynamicpb.NewMessage(methods.ByName(protoreflect.Name(path.Base(method))).Input())
	if err := errors.Join(stream.SendMsg(request), stream.RecvMsg(stock)); err != nil || len(stock.GetUnknown()) > 0 {
		t.Fatalf("a stock decoder gives %v, %v", stock, err)
	}
	return stock
}

func TestEveryMethodReadsTheRequestThatItDeclares(t *testing.T) {
	for _, stream := range pb.Linalg_ServiceDesc.Streams {
		if stream.StreamName == "Warm" { // which has no chain
			continue
		}
		request, _ := newRequest("/linalg.v1.Linalg/" + stream.StreamName)
		declared := pb.File_linalg_v1_linalg_proto.Services().Get(0).Methods().ByName(protoreflect.Name(stream.StreamName)).Input()
		if got := request.ProtoReflect().Descriptor().Name(); got != declared.Name() {
			t.Errorf("%s reads a %s", stream.StreamName, got)
		}
	}
}

func TestChainsSurviveTheWire(t *testing.T) {
	matrix := op.Spec{DType: tensor.Float32, Shape: tensor.Shape{2, 2}, Layout: op.ColumnMajor}
	first, second, step := op.Ref{}, op.Ref{Index: 1, Transpose: true}, op.Ref{Source: op.FromStep}
	values := op.Ref{Source: op.FromValues}
	reduce := op.IndexReduce{Kind: op.AbsMin, Axes: []int{-1, 0}, Top: 2, SkipNaN: true, Int32: true}
	where := func(v any) op.Op {
		return op.IndexReduce{Kind: op.Last, KeepDims: true, Where: op.Where{Condition: op.NotNear, Value: v}}
	}
	link := func(o op.Op, operands ...op.Ref) op.Link { return op.Link{Op: o, Operands: operands} }
	for _, c := range []struct {
		method  string
		links   []op.Link
		results []op.Ref
	}{
		{"AddMM", []op.Link{link(op.AddMM{TF32: true}, first, second, first)}, []op.Ref{step}},
		{"Add", []op.Link{link(op.Add.Map(), first, first)}, []op.Ref{step}},
		{"Subtract", []op.Link{link(op.Subtract.Map(), first, second)}, []op.Ref{step}},
		{"Exp", []op.Link{link(op.Map{Func: op.Exp, Alpha: 2i}, first)}, []op.Ref{step}},
		{"IndexReduce", []op.Link{link(reduce, first)}, []op.Ref{step, values}},
		{"IndexReduce", []op.Link{link(where(uint64(math.MaxUint64)), first)}, []op.Ref{step}},
		{"IndexReduce", []op.Link{link(where(int64(math.MinInt64)), first)}, []op.Ref{step}},
		{"Run", []op.Link{link(where(0.1), first)}, []op.Ref{values, step}},
		{"Run", []op.Link{link(reduce, first), link(op.Add.Map(), values, second)}, []op.Ref{{Source: op.FromStep, Index: 1}}},
	} {
		want := op.Chain{Links: c.links, Results: c.results}
		method, request := Encode(want, []*pb.Tensor{EncodeSpec(matrix), EncodeSpec(matrix)}, "cpu")
		got := receive(t, method, throughStock(t, method, request))
		if got.Err != nil || method != "/linalg.v1.Linalg/"+c.method || !reflect.DeepEqual(got.Chain, want) || got.Device != "cpu" {
			t.Fatalf("%s gave %+v; want %s %+v", method, got, c.method, want)
		}
		if spec, err := DecodeSpec(got.Inputs[0]); err != nil || !spec.Equal(matrix) {
			t.Errorf("the input is %v: %v", spec, err)
		}
	}
}

func TestAZeroKeepsItsSign(t *testing.T) {
	zero := math.Copysign(0, -1)
	chain := op.Chain{Links: []op.Link{{Op: op.Map{Func: op.Exp, Alpha: complex(zero, zero)}, Operands: []op.Ref{{}}}}, Results: []op.Ref{{Source: op.FromStep}}}
	method, request := Encode(chain, []*Tensor{{}}, "")
	if alpha := receive(t, method, request).Chain.Links[0].Op.(op.Map).Alpha; !math.Signbit(real(alpha)) || !math.Signbit(imag(alpha)) {
		t.Errorf("alpha arrived as %v", alpha)
	}
}

func TestAMessageReplacesTheOneBefore(t *testing.T) {
	stream, info := &pipe{frame: 5}, &InfoResponse{Devices: []*Device{{Name: "cpu"}}}
	if err := errors.Join(stream.SendMsg(info), stream.RecvMsg(info)); err != nil || len(info.GetDevices()) != 1 {
		t.Errorf("got %d devices: %v", len(info.GetDevices()), err)
	}
}

func TestEnumerationsMatch(t *testing.T) {
	for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
		if got, want := pb.Dtype(dtype).String(), "DTYPE_"+string(bytes.ToUpper([]byte(dtype.String()))); got != want {
			t.Errorf("%v travels as %s", dtype, got)
		}
	}
	if _, err := DecodeSpec(&pb.Tensor{Dtype: 256 + pb.Dtype_DTYPE_FLOAT32}); err == nil {
		t.Error("an unknown type wrapped around to a known one")
	}
}

// The vector is the one in docs/protocol.md, computed with Python's hashlib.
func TestDigest(t *testing.T) {
	d, _ := tensor.New([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	packed, err := Pack(d)
	digest := packed.Digest()
	if got, want := hex.EncodeToString(digest[:]), "75d20209dfcc75deffaa77a8ac28bca7ff02c6981a4b1fb619ace700a19aee91"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestErrorsSurviveTheWire(t *testing.T) {
	for reason, code := range Codes {
		want := &Error{Reason: reason, Message: "3×4", RetryAfter: time.Second}
		s := status.Convert(status.ErrorProto(status.Convert(errors.Join(want)).Proto()))
		if got := FromStatus(s); *got != *want || s.Code() != code {
			t.Errorf("got %+v with %v, want %+v", got, s.Code(), want)
		}
	}
}

func TestAVastChainIsRefusedBeforeItIsDecoded(t *testing.T) {
	steps := bytes.Repeat([]byte("\x0a\x00"), 200_000)
	request := func(chain ...[]byte) []byte { return protowire.AppendBytes([]byte("\x0a"), slices.Concat(chain...)) }
	mismatchedGroup := []byte("\x7b\x74")
	for i, c := range []struct {
		message []byte
		want    string
	}{
		{request(steps), "far more than"},
		{request(mismatchedGroup, steps), "malformed"},
		{slices.Concat(mismatchedGroup, request(steps)), "malformed"},
	} {
		got := Header{Method: pb.Linalg_Run_FullMethodName}
		if got.Decode(mem.BufferSlice{mem.SliceBuffer(c.message)}); got.Err == nil || !strings.Contains(got.Err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, got.Err, c.want)
		}
	}
}

// A replica of the first release would run a loop sent to Run just once.
func TestALoopHasAMethodOfItsOwn(t *testing.T) {
	chain := op.Chain{Links: []op.Link{{Op: op.Exp.Map(), Operands: []op.Ref{{}}}}, Results: []op.Ref{{Source: op.FromStep}}}
	tensors := []*Tensor{EncodeSpec(op.Spec{DType: tensor.Float32})}
	if h := receive(t, pb.Linalg_Repeat_FullMethodName, EncodeRun(chain, tensors, "")); h.Err == nil {
		t.Error("Repeat took a chain with no loop")
	}
	chain.Loop = &op.Repeat{Rounds: 7, Carries: []op.Carry{{Next: chain.Results[0]}}, Until: &chain.Results[0]}
	method, request := Encode(chain, tensors, "")
	if h := receive(t, method, request); method != pb.Linalg_Repeat_FullMethodName || !reflect.DeepEqual(h.Chain.Loop, chain.Loop) {
		t.Errorf("the loop went to %s, and became %+v, %v", method, h.Chain.Loop, h.Err)
	}
	if h := receive(t, pb.Linalg_Run_FullMethodName, request); h.Err == nil {
		t.Error("Run took a loop")
	}
}
