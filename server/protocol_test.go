package server

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

func TestAStockClientStreamsChunksOfAnySizeWithoutWaiting(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		x := ramp(1, 1_200_000)
		data := x.Bytes()
		messages := []*pb.AddRequest{double(vector(1_200_000))}
		for _, n := range []int{1, 0, 4<<20 - 5, 1027, len(data) - 4<<20 - 1023} {
			messages, data = append(messages, &pb.AddRequest{Chunk: data[:n]}), data[n:]
		}
		messages[4].Device = "cpu" // another field beside the chunk
		got, err := finish(r.open(t.Context(), messages...))
		if err != nil || !slices.EqualFunc(raw.As[float32](got), floats(x), func(sum, v float32) bool { return sum == 2*v }) {
			t.Errorf("wrong result: %v", err)
		}
		r.expectMetric(4_800_000, "linalgd_received_bytes_total")
		r.expectMetric(4_800_000, "linalgd_sent_bytes_total")
		r.expectMetric(1, "linalgd_kernel_duration_seconds", "add", "cpu", "float32")
		r.expectMetric(1, "linalgd_queue_wait_seconds", "cpu")
		r.expectMetric(1, "grpc_server_started_total", "Add", "linalg.v1.Linalg", "bidi_stream")
		r.expectMetric(1, "grpc_server_handled_total", "Add", "OK")
		r.expectMetric(1, "grpc_server_handling_seconds", "Add")
		r.expectMetric(6, "grpc_server_msg_received_total", "Add")
		r.expectMetric(2+4_800_000/wire.ChunkSize+1, "grpc_server_msg_sent_total", "Add")
	})
}

func TestOmittedParametersTakeTheirDefaults(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		scalar := inline(100)
		scalar.Shape = nil
		for _, c := range []struct {
			method  string
			request proto.Message
			want    []byte
		}{
			{"AddMM", &pb.AddMMRequest{Header: &pb.AddMM{A: operand(inline(1, 2)), B: operand(inline(3, 4)), C: operand(scalar)}}, raw.Bytes([]float32{111})},
			{"Exp", &pb.ExpRequest{Header: &pb.Exp{X: operand(inline(0))}}, raw.Bytes([]float32{1})},
			{"IndexReduce", &pb.IndexReduceRequest{Header: &pb.IndexReduce{
				X: operand(inline(2e-5, 5e-6)), Kind: pb.Kind_KIND_FIRST, Where: &pb.Where{Condition: pb.Condition_CONDITION_NEAR},
			}}, raw.Bytes([]int64{1})},
		} {
			stream := must(r.conn.NewStream(t.Context(), &pb.Linalg_ServiceDesc.Streams[0], "/linalg.v1.Linalg/"+c.method))
			_ = stream.SendMsg(c.request)
			if got, err := finish(stream); err != nil || !bytes.Equal(got, c.want) {
				t.Errorf("%s gave %x, %v; want %x", c.method, got, err, c.want)
			}
		}
	})
}

func TestBadStreamsAreRefusedBeforeAnyKernel(t *testing.T) {
	type messages = []*pb.AddRequest
	chunk := func(n int) *pb.AddRequest { return &pb.AddRequest{Chunk: make([]byte, n)} }
	edit := func(t *pb.Tensor, change func(*pb.Tensor)) messages {
		change(t)
		return messages{double(t)}
	}
	shaped := func(shape ...int64) messages { return edit(vector(1), func(t *pb.Tensor) { t.Shape = shape }) }
	sparse := func(indices ...int64) messages {
		return edit(vector(0), func(t *pb.Tensor) {
			t.Dtype, t.Shape, t.Layout, t.Entries = pb.Dtype_DTYPE_INT64, []int64{1, 3}, pb.Layout_LAYOUT_CSR, 1
			t.Source = &pb.Tensor_Data{Data: raw.Bytes(indices)}
		})
	}
	withDevice := func(kind string) messages { return messages{{Header: double(inline(1)).Header, Device: kind}} }
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		bystander := r.open(t.Context(), double(vector(2)), chunk(4))
		for _, c := range []struct {
			messages messages
			reason   wire.Reason
			text     string
		}{
			{nil, wire.Invalid, "ended before its header"},
			{messages{{}}, wire.Invalid, "add: A is missing"},
			{messages{chunk(4)}, wire.Invalid, "first message must hold a header"},
			{messages{{Header: &pb.Add{A: operand(inline(1))}}}, wire.Invalid, "add: B is missing"},
			{messages{{Header: &pb.Add{A: operand(vector(3)), B: operand(vector(4))}}}, wire.Invalid, "A is [3] but B is [4]"},
			{messages{{Header: &pb.Add{A: operand(vector(3)), B: &pb.Operand{Source: &pb.Operand_Step{}}}}}, wire.Invalid, "does not come before"},
			{shaped(-1), wire.Invalid, "negative"},
			{shaped(1<<32, 1<<32), wire.Invalid, "more than"},
			{shaped(math.MaxInt64, 0), wire.Invalid, "more than"},
			{shaped(make([]int64, 17)...), wire.Invalid, "17 axes"},
			{shaped(1 << 40), wire.TooLarge, "needs 8.0 TiB"},
			{edit(vector(1), func(t *pb.Tensor) { t.Dtype = 99 }), wire.OldReplica, "value 99 of Dtype"},
			{edit(vector(1), func(t *pb.Tensor) { t.Dtype = 0 }), wire.Invalid, "A: the element type"},
			{edit(inline(1), func(t *pb.Tensor) { t.Shape[0] = 2 }), wire.Invalid, "needs 8 bytes, but there are 4"},
			{edit(vector(1), func(t *pb.Tensor) { t.Source = &pb.Tensor_Digest{Digest: []byte{1}} }), wire.Invalid, "digest is 1 bytes"},
			{edit(vector(1), func(t *pb.Tensor) { t.Source = &pb.Tensor_Name{Name: "a\nb"} }), wire.UnknownName, `"a\nb"`},
			{messages{double(inline(make([]float32, wire.MaxInline/4+1)...))}, wire.Invalid, "stream them"},
			{messages{double(inline(make([]float32, wire.MaxInline)...))}, wire.Invalid, "may be inline"},
			{messages{double(vector(300_000)), chunk(1000)}, wire.Invalid, "after 1000 of the 1200000 bytes"},
			{messages{double(vector(2)), chunk(8), chunk(1)}, wire.Invalid, "more than the 8 bytes"},
			{messages{double(inline(1)), chunk(1)}, wire.Invalid, "more than the 0 bytes"},
			{messages{double(vector(2)), double(vector(2))}, wire.Invalid, "second header"},
			{sparse(0, 1, 3, 7), wire.Invalid, "A: entry 0, in row 0, has column 3"},
			{sparse(0, 2, 0, 7), wire.Invalid, "row offsets"},
			{withDevice("cuda"), wire.NoDevice, `insists on "cuda"`},
			{withDevice(strings.Repeat("\n", 100_000)), wire.NoDevice, `\n", and this server`},
		} {
			_, err := finish(r.open(t.Context(), c.messages...))
			expectFailure(t, err, c.reason, c.text)
		}
		ctx, cut := context.WithCancel(t.Context())
		stream := r.open(ctx, double(vector(1_000_000)), chunk(1000))
		must(stream.Recv())
		cut()
		r.expectMetric(0, "linalgd_kernel_duration_seconds")
		r.expectMetric(1, "linalgd_rejected_total", "too_large")

		_ = bystander.Send(&pb.AddRequest{Chunk: raw.Bytes([]float32{4})})
		if got, err := finish(bystander); err != nil || !slices.Equal(raw.As[float32](got), []float32{0, 8}) {
			t.Errorf("a call beside the bad ones gave %v, %v", got, err)
		}
	})
}

func TestHealthReflectionAndInfo(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		reflection := must(reflectionpb.NewServerReflectionClient(r.conn).ServerReflectionInfo(t.Context()))
		_ = reflection.Send(&reflectionpb.ServerReflectionRequest{
			MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "linalg.v1.Linalg"},
		})
		if must(reflection.Recv()).GetFileDescriptorResponse() == nil {
			t.Error("reflection does not know the service")
		}
		_ = reflection.CloseSend()
		if info := must(r.sdk.Info(t.Context())); info.MemoryLimit != 64<<20 || len(info.Devices) != 1 || info.Devices[0].Kind != client.CPU {
			t.Errorf("info is %+v", info)
		}

		watch := must(healthpb.NewHealthClient(r.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{}))
		before := must(watch.Recv()).GetStatus()
		r.Drain()
		if after := must(watch.Recv()).GetStatus(); before != healthpb.HealthCheckResponse_SERVING || after != healthpb.HealthCheckResponse_NOT_SERVING {
			t.Errorf("health went from %v to %v", before, after)
		}
		r.reserved()
		x := ramp(1, 10)
		if stats := expectDouble(t, r.sdk, x, x); stats.Attempts != 1 {
			t.Errorf("the only replica, draining, took %d attempts", stats.Attempts)
		}
		if err := r.Shutdown(t.Context()); err != nil { // the watch must not hold this up
			t.Error(err)
		}
	})
}

func TestAConnectionInItsHandshakeDoesNotDelayADrain(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		defer must(r.pipe.Dial()).Close()
		synctest.Wait()
		start := time.Now()
		if err := r.Shutdown(t.Context()); err != nil || time.Since(start) > handshakeGrace {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestTokens(t *testing.T) {
	config := Config{Authenticate: func(token string) (string, bool) { return "caller", token == "right" }}
	withServer(t, config, func(t *testing.T, r *rig) {
		x := ramp(1, 10)
		expectDouble(t, r.client(client.WithToken("right")), x, x)
		for _, c := range []*client.Client{r.sdk, r.client(client.WithToken("wrong"))} {
			_, callErr := c.Add(t.Context(), x, x)
			_, infoErr := c.Info(t.Context())
			if !errors.Is(callErr, client.ErrUnauthenticated) || !errors.Is(infoErr, client.ErrUnauthenticated) {
				t.Errorf("got %v and %v", callErr, infoErr)
			}
		}
		r.expectMetric(2, "grpc_server_handled_total", "Info", "unary", "Unauthenticated")
		r.expectMetric(2, "grpc_server_handled_total", "Add", "Unauthenticated")
		if _, err := healthpb.NewHealthClient(r.conn).Check(t.Context(), &healthpb.HealthCheckRequest{}); status.Code(err) != codes.OK {
			t.Errorf("health needs a token: %v", err)
		}
	})
}
