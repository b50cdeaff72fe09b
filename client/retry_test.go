package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

// scripted is a server with the stock codec whose Exp does as a test says.
type scripted struct {
	pb.UnimplementedLinalgServer
	attempts atomic.Int64
	exp      func(attempt int64, stream pb.Linalg_ExpServer) error
}

func (s *scripted) Exp(stream pb.Linalg_ExpServer) error { return s.exp(s.attempts.Add(1), stream) }

func (s *scripted) client(t *testing.T) *client.Client {
	pipe, server := bufconn.Listen(1<<20), grpc.NewServer()
	pb.RegisterLinalgServer(server, s)
	go func() { _ = server.Serve(pipe) }()
	t.Cleanup(server.Stop)
	dialer := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) })
	c := must(client.New("passthrough:///scripted", client.WithDialOptions(dialer)))
	t.Cleanup(func() { c.Close() })
	return c
}

func TestWhatIsRetriedAndForHowLong(t *testing.T) {
	busy := &wire.Error{Reason: wire.Busy, RetryAfter: time.Minute}
	for name, c := range map[string]struct {
		failure, want error
		deadline      time.Duration
		attempts      int64
		least         time.Duration
	}{
		"busy":               {busy, client.ErrBusy, time.Hour, 8, 7 * time.Minute},
		"inside a deadline":  {busy, client.ErrBusy, 100 * time.Second, 2, time.Minute},
		"a proxy's reset":    {status.Error(codes.Internal, "reset"), client.ErrUnavailable, time.Hour, 8, 2 * time.Second},
		"a proxy's refusal":  {status.Error(codes.Unavailable, ""), client.ErrUnavailable, time.Hour, 8, 2 * time.Second},
		"a device fault":     {wire.Errorf(wire.DeviceFault, ""), client.ErrInternal, time.Hour, 2, 0},
		"a server's fault":   {wire.Errorf(wire.Internal, ""), client.ErrInternal, time.Hour, 1, 0},
		"too long":           {wire.Errorf(wire.TooLong, ""), client.ErrTooLong, time.Hour, 1, 0},
		"too large":          {wire.Errorf(wire.TooLarge, ""), client.ErrTooLarge, time.Hour, 1, 0},
		"an older replica":   {wire.Errorf(wire.OldReplica, ""), client.ErrOldReplica, time.Hour, 2, 0},
		"no reply":           {nil, client.ErrUnavailable, time.Hour, 8, 0},
		"not this service":   {status.Error(codes.Unimplemented, ""), client.ErrInternal, time.Hour, 1, 0},
		"a deadline, passed": {context.DeadlineExceeded, context.DeadlineExceeded, time.Second, 1, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &scripted{exp: func(_ int64, stream pb.Linalg_ExpServer) error {
					if errors.Is(c.failure, context.DeadlineExceeded) {
						<-stream.Context().Done()
					}
					return c.failure
				}}
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				start := time.Now()
				_, err := s.client(t).Exp(ctx, vector(1.0))
				if took := time.Since(start); !errors.Is(err, c.want) || s.attempts.Load() != c.attempts || took < c.least || took > c.deadline {
					t.Errorf("got %v after %d attempts and %v", err, s.attempts.Load(), took)
				}
			})
		})
	}
}

func TestUrgentCallsShareABudgetForRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{exp: func(int64, pb.Linalg_ExpServer) error { return wire.Errorf(wire.Busy, "") }}
		c, start := s.client(t), time.Now()
		for range 200 {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			if _, err := c.Exp(ctx, vector(1.0)); !errors.Is(err, client.ErrBusy) {
				t.Fatalf("got %v", err)
			}
			cancel()
		}
		if n := s.attempts.Load(); n <= 200 || n > 220 || time.Since(start) < 30*time.Second {
			t.Errorf("200 refused calls made %d attempts in %v", n, time.Since(start))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		time.AfterFunc(50*time.Millisecond, cancel)
		if _, err := c.Exp(ctx, vector(1.0)); !errors.Is(err, context.Canceled) {
			t.Errorf("a call cancelled while it was held back got %v", err)
		}
	})
}

func TestAReasonFromANewerServerIsJudgedByItsCode(t *testing.T) {
	for code, want := range map[codes.Code]error{codes.Unavailable: client.ErrUnavailable, codes.OutOfRange: client.ErrInternal} {
		synctest.Test(t, func(t *testing.T) {
			failure := must(status.New(code, "news").WithDetails(&errdetails.ErrorInfo{Reason: "NEW", Domain: "linalg.v1"}))
			s := &scripted{exp: func(int64, pb.Linalg_ExpServer) error { return failure.Err() }}
			if _, err := s.client(t).Exp(t.Context(), vector(1.0)); !errors.Is(err, want) || status.Code(err) == codes.OK {
				t.Errorf("%v gave %v, to be passed on as %v", code, err, status.Code(err))
			}
		})
	}
}

// negate answers a streamed float32 vector with its negation, or with as
// much of that as keep says.
func negate(stream pb.Linalg_ExpServer, keep func(n int) int) error {
	header := must(stream.Recv()).GetHeader().GetX().GetTensor()
	_ = stream.Send(&pb.Response{Message: &pb.Response_Ready{Ready: &pb.Ready{}}})
	var data []byte
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		data = append(data, request.GetChunk()...)
	}
	for i, v := range raw.As[float32](data) {
		raw.As[float32](data)[i] = -v
	}
	_ = stream.Send(&pb.Response{Message: &pb.Response_Header{Header: &pb.ResultHeader{Results: []*pb.Tensor{header}}}})
	return stream.Send(&pb.Response{Message: &pb.Response_Chunk{Chunk: data[:keep(len(data))]}})
}

func TestARetryInPlaceStartsFromTheOriginalOperand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{exp: func(attempt int64, stream pb.Linalg_ExpServer) error {
			if attempt == 1 {
				_ = negate(stream, func(n int) int { return n / 2 })
				return status.Error(codes.Unavailable, "the replica died")
			}
			return negate(stream, func(n int) int { return n })
		}}
		x := must(tensor.New(slices.Repeat([]float32{1}, 500_000), 500_000))
		must(s.client(t).Exp(t.Context(), x, client.Into(x)))
		if !slices.Equal(must(tensor.Values[float32](x)), slices.Repeat([]float32{-1}, 500_000)) {
			t.Error("the second attempt read what the first had written")
		}
	})
}

func TestAShortReplyIsNeverAResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{exp: func(_ int64, stream pb.Linalg_ExpServer) error {
			return negate(stream, func(n int) int { return n - 1 })
		}}
		if _, err := s.client(t).Exp(t.Context(), must(tensor.Zeros(tensor.Float32, 100_000))); !errors.Is(err, client.ErrInternal) {
			t.Errorf("got %v, want ErrInternal", err)
		}
	})
}

func TestASmallResultMustBeInItsHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{exp: func(_ int64, stream pb.Linalg_ExpServer) error {
			result := must(stream.Recv()).GetHeader().GetX().GetTensor()
			result.Source = nil
			return stream.Send(&pb.Response{Message: &pb.Response_Header{Header: &pb.ResultHeader{Results: []*pb.Tensor{result}}}})
		}}
		if _, err := s.client(t).Exp(t.Context(), vector(1.0)); !errors.Is(err, client.ErrInternal) {
			t.Errorf("got %v, want ErrInternal", err)
		}
	})
}

func TestAClosedClientFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := new(scripted).client(t), time.Now()
		c.Close()
		if _, err := c.Exp(t.Context(), vector(1.0)); !errors.Is(err, client.ErrUnavailable) || time.Since(start) > 0 {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
