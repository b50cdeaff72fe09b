package server

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

// rig is a server on fake time, with the SDK and a stock gRPC client.
type rig struct {
	*Server
	t     *testing.T
	pipe  *bufconn.Listener
	sdk   *client.Client
	conn  *grpc.ClientConn
	stock pb.LinalgClient
}

// withServer runs a test, and then checks that every call gave back its memory.
func withServer(t *testing.T, config Config, test func(*testing.T, *rig), preloads ...map[string]tensor.Tensor) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		if config.Devices == nil {
			config.Devices = []backend.Device{cpu.New()}
		}
		if config.MemoryLimit == 0 {
			config.MemoryLimit = 64 << 20
		}
		r := &rig{Server: must(New(config)), t: t, pipe: bufconn.Listen(1 << 20)}
		defer r.stop()
		for _, tensors := range preloads {
			for name, value := range tensors {
				if err := r.Preload(name, value); err != nil {
					t.Fatal(err)
				}
			}
		}
		preloaded := r.reserved()
		go func() { _ = r.Serve(r.pipe) }()
		r.sdk = r.client()
		r.conn = must(grpc.NewClient("passthrough:///test", r.dialer(), grpc.WithTransportCredentials(insecure.NewCredentials())))
		defer r.conn.Close()
		r.stock = pb.NewLinalgClient(r.conn)
		test(t, r)
		if left := r.reserved() - preloaded; left != 0 {
			t.Errorf("%d bytes are still reserved", left)
		}
	})
}

func (r *rig) stop() {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	if err := r.Shutdown(now); err != nil {
		r.t.Error(err)
	}
}

func (r *rig) dialer() grpc.DialOption {
	return grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return r.pipe.DialContext(ctx) })
}

func (r *rig) client(options ...client.Option) *client.Client {
	c := must(client.New("passthrough:///localhost:1", append(options, client.WithDialOptions(r.dialer()))...))
	r.t.Cleanup(func() { c.Close() })
	return c
}

// reserved returns what calls and preloads hold once everything has settled.
func (r *rig) reserved() int {
	synctest.Wait()
	copies, _ := r.memory.screens.Usage()
	return r.memory.main.Used() + r.memory.express.Used() - copies - r.memory.residents.Usage().Bytes
}

// metric sums the series, or their counts of observations, that have the given label values.
func (r *rig) metric(name string, labels ...string) (sum float64) {
	synctest.Wait()
	for _, family := range must(r.metrics.registry.Gather()) {
		for _, m := range family.GetMetric() {
			found := 0
			for _, label := range m.GetLabel() {
				if slices.Contains(labels, label.GetValue()) {
					found++
				}
			}
			if family.GetName() == name && found == len(labels) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

func (r *rig) expectMetric(want float64, name string, labels ...string) {
	r.t.Helper()
	if got := r.metric(name, labels...); got != want {
		r.t.Errorf("%s%v is %v, want %v", name, labels, got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ramp returns small whole numbers, whose sums and products are exact.
func ramp(seed int, shape ...int) *tensor.Dense {
	values := make([]float32, tensor.Shape(shape).Count())
	for i := range values {
		values[i] = float32((i*i/3+seed*(i+1))%9 - 4)
	}
	return must(tensor.New(values, shape...))
}

func floats(d *tensor.Dense) []float32 { return must(tensor.Values[float32](d)) }

// expectDouble checks that x + x works, for a vector or a resident one.
func expectDouble(t *testing.T, c *client.Client, operand client.Operand, x *tensor.Dense, options ...client.CallOption) (stats client.Stats) {
	t.Helper()
	got, err := c.Add(t.Context(), operand, operand, append(options, client.WithStats(&stats))...)
	if err != nil || !slices.EqualFunc(floats(got), floats(x), func(sum, v float32) bool { return sum == 2*v }) {
		t.Errorf("x + x is wrong: %v", err)
	}
	return stats
}

func vector(n int) *pb.Tensor {
	return &pb.Tensor{Dtype: pb.Dtype_DTYPE_FLOAT32, Shape: []int64{int64(n)}}
}

func inline(values ...float32) *pb.Tensor {
	t := vector(len(values))
	t.Source = &pb.Tensor_Data{Data: raw.Bytes(values)}
	return t
}

func operand(t *pb.Tensor) *pb.Operand { return &pb.Operand{Source: &pb.Operand_Tensor{Tensor: t}} }

// double is the header of x + x.
func double(x *pb.Tensor) *pb.AddRequest {
	return &pb.AddRequest{Header: &pb.Add{A: operand(x), B: &pb.Operand{Source: &pb.Operand_Input{}}}}
}

// open sends messages on a new Add stream and leaves it open.
func (r *rig) open(ctx context.Context, messages ...*pb.AddRequest) pb.Linalg_AddClient {
	stream := must(r.stock.Add(ctx))
	for _, m := range messages {
		_ = stream.Send(m) // a failure shows in the status
	}
	return stream
}

// finish closes the client's side and returns the results' bytes.
func finish(stream grpc.ClientStream) (data []byte, err error) {
	_ = stream.CloseSend() // never fails
	for {
		var response pb.Response
		if err := stream.RecvMsg(&response); errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return nil, err
		}
		for _, result := range response.GetHeader().GetResults() {
			data = append(data, result.GetData()...)
		}
		data = append(data, response.GetChunk()...)
	}
}

func expectFailure(t *testing.T, err error, reason wire.Reason, text string) {
	t.Helper()
	s := status.Convert(err)
	if got := wire.FromStatus(s); got.Reason != reason || s.Code() != wire.Codes[reason] || !strings.Contains(got.Message, text) {
		t.Errorf("got %v (%s), want %s with %q", err, got.Reason, reason, text)
	}
}
