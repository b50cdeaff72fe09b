//go:build unix && production

package test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

const overloadLimit = 32 * mib

// offer is many argmax calls at once. Each takes its own window on one vector,
// so that answers and digests differ while the test's memory stays small.
type offer struct {
	name     string
	bytes    int
	resident bool
}

// A sender makes one call of an offer.
type sender func(ctx context.Context, o offer, x *tensor.Dense, want int) error

func sdkSender(t *testing.T, d *daemontest.Daemon) sender {
	return sendThrough(connect(t, d.Address, client.WithAttempts(1)))
}

func sendThrough(c *client.Client) sender {
	return func(ctx context.Context, o offer, x *tensor.Dense, want int) error {
		var operand client.Operand = x
		if o.resident {
			operand = client.Resident(x)
		}
		got, err := c.IndexReduce(ctx, operand, client.Max)
		if err != nil {
			return err
		}
		return expect("argmax", got, []int64{int64(want)})
	}
}

// eagerSender sends its bytes without waiting for the server to be ready.
func eagerSender(t *testing.T, d *daemontest.Daemon) sender {
	stub := pb.NewLinalgClient(dialStock(t, d.Address))
	return func(ctx context.Context, o offer, x *tensor.Dense, want int) error {
		described, data := vector(o.bytes/4), x.Bytes()
		if o.resident {
			digest := must(wire.Pack(x)).Digest()
			described.Source = &pb.Tensor_Digest{Digest: digest[:]}
		} else if o.bytes <= wire.MaxInline {
			described.Source, data = &pb.Tensor_Data{Data: data}, nil
		}
		stream, err := stub.IndexReduce(ctx, grpc.WaitForReady(true))
		if err != nil {
			return err
		}
		_ = stream.Send(argmaxHeader(described)) // Recv reports any failure
		sendAll(stream, data)
		return expectIndex(stream, want)
	}
}

func TestOverload(t *testing.T) {
	offers := []offer{{"large", 16 * mib, false}, {"middling", mib, false}, {"resident", 4 * mib, true}, {"inline", wire.MaxInline, false}}
	senders := []struct {
		name    string
		connect func(*testing.T, *daemontest.Daemon) sender
	}{{"sdk", sdkSender}, {"eager", eagerSender}}
	for _, s := range senders {
		for _, connections := range []int{1, 300} {
			t.Run(fmt.Sprintf("%s/%d", s.name, connections), func(t *testing.T) {
				d := start(t, "--memory-limit", fmt.Sprint(overloadLimit))
				var pool []sender
				for range connections {
					pool = append(pool, s.connect(t, d))
				}
				for _, o := range offers { // each meets the caches that the last one filled
					o.flood(t, pool)
					awaitIdle(t, d)
					check(t, smallCall(patient(t), connect(t, d.Address)))
					checkPeak(t, d, overloadLimit)
				}
			})
		}
	}
}

// flood offers twenty times the limit, and at least a call on each connection.
func (o offer) flood(t *testing.T, pool []sender) {
	calls, n := max(20*overloadLimit/o.bytes, len(pool)), o.bytes/4
	values, ctx := peaked(n+calls, n-1), patient(t)
	var answered atomic.Int64
	var callers sync.WaitGroup
	for i := range calls {
		callers.Go(func() {
			if err := pool[i%len(pool)](ctx, o, must(tensor.New(values[i:i+n], n)), n-1-i); err == nil {
				answered.Add(1)
			} else if f := failureOf(err); (f.Reason != wire.Busy || f.RetryAfter <= 0) && !t.Failed() {
				t.Errorf("call %d got neither its answer nor BUSY with a retry hint: %v", i, err)
			}
		})
	}
	callers.Wait()
	t.Logf("%d of %d %s calls were answered", answered.Load(), calls, o.name)
	if answered.Load() == 0 {
		t.Error("that is none")
	}
}

// Each connection has buffers of its own under TLS.
func TestManyTLSConnections(t *testing.T) {
	authority := daemontest.NewAuthority(t, "authority")
	own := authority.Issue("linalgd")
	d := start(t, "--memory-limit", fmt.Sprint(overloadLimit), "--tls-cert", own.CertFile, "--tls-key", own.KeyFile)
	var pool []sender
	for range 500 {
		c := connect(t, d.Address, client.WithAttempts(1), client.WithTLS(authority.ClientTLS()))
		check(t, smallCall(patient(t), c))
		pool = append(pool, sendThrough(c))
	}
	offer{"middling", mib, false}.flood(t, pool)
	checkPeak(t, d, overloadLimit)
}

// askForResult opens a call with tiny operands and a result of the given size.
func askForResult(ctx context.Context, conn *grpc.ClientConn, bytes int) (pb.Linalg_AddClient, error) {
	const width = 256
	column, row := vector(bytes/4/width), vector(width)
	column.Shape = append(column.Shape, 1)
	column.Source, row.Source = &pb.Tensor_Data{Data: make([]byte, bytes/width)}, &pb.Tensor_Data{Data: make([]byte, 4*width)}
	stream, err := pb.NewLinalgClient(conn).Add(ctx)
	if err != nil {
		return nil, err
	}
	_ = stream.Send(&pb.AddRequest{Header: &pb.Add{A: operand(column), B: operand(row)}}) // Recv reports any failure
	return stream, stream.CloseSend()
}

func TestUnreadResults(t *testing.T) {
	for _, bytes := range []int{200 * kib, 4 * mib} {
		t.Run(fmt.Sprint(bytes), func(t *testing.T) {
			d := start(t, "--memory-limit", fmt.Sprint(overloadLimit), "--admission-wait", "200ms")
			ctx, cancel := context.WithCancel(patient(t))
			defer cancel()
			var callers sync.WaitGroup
			for range 20 {
				conn := dialStock(t, d.Address)
				for range overloadLimit / bytes {
					stream, err := askForResult(ctx, conn, bytes)
					check(t, err)
					callers.Go(func() { _, _ = stream.Header() }) // until it is answered or refused
				}
			}
			callers.Wait()
			checkPeak(t, d, overloadLimit)
			cancel()
			awaitIdle(t, d)
		})
	}
}

// Inline operands live on the heap, so large buffers must give way to them too.
func TestIdleBuffersGiveWayToSmallCalls(t *testing.T) {
	d := start(t, "--memory-limit", fmt.Sprint(overloadLimit))
	conn, ctx := dialStock(t, d.Address), patient(t)
	check(t, holdCall(t, conn, 24*mib)())
	awaitIdle(t, d)
	for d.Metric("linalgd_memory_reserved_bytes") < overloadLimit/2 {
		_, err := admit(ctx, conn, 16*kib)
		check(t, err)
	}
	if idle := d.Metric("linalgd_memory_idle_bytes"); idle > overloadLimit/2 {
		t.Errorf("half of the limit is reserved, and %v bytes are idle", idle)
	}
}

func TestStalledCallersLoseTheirMemory(t *testing.T) {
	d := start(t, "--memory-limit", "64MiB", "--stall-timeout", "200ms")
	conn, ctx := dialStock(t, d.Address), patient(t)
	sending, err := admit(ctx, conn, 4*mib)
	check(t, err)
	_, err = askForResult(ctx, conn, 16*mib)
	check(t, err)
	if _, err := sending.Recv(); failureOf(err).Reason != wire.Stalled {
		t.Errorf("a caller that sent nothing got %v", err)
	}
	daemontest.Eventually(t, "both to stall", func() bool { return d.Metric("linalgd_rejected_total", `reason="stalled"`) == 2 })
	awaitIdle(t, d)
}

// The large call needs most of the limit, and some of that is always taken.
func TestLargeCallIsNotStarved(t *testing.T) {
	d := start(t, "--memory-limit", "64MiB", "--admission-wait", "1m")
	l := startLoad(t, connect(t, d.Address), slices.Concat(slices.Repeat([]call{sum(mib/4, false)}, 12), slices.Repeat([]call{sum(16, false)}, 4))...)
	const n = 56 * mib / 4
	large := must(tensor.New(peaked(n, 7), n))
	for range 3 {
		l.advance(2)
		check(t, sdkSender(t, d)(patient(t), offer{}, large, 7))
	}
	l.advance(2)
}

// awaitIdle waits until only resident tensors hold memory.
func awaitIdle(t *testing.T, d *daemontest.Daemon) {
	t.Helper()
	daemontest.Eventually(t, "the reservations to end", func() bool {
		return d.Metric("linalgd_memory_reserved_bytes") == d.Metric("linalgd_resident_bytes") && d.Metric("linalgd_admission_waiting_calls") == 0
	})
}

func checkPeak(t *testing.T, d *daemontest.Daemon, limit int) {
	t.Helper()
	peak, bound := d.PeakMemory(), limit+limit/4+128*mib
	t.Logf("peak memory is %d MiB of %d allowed", peak/mib, bound/mib)
	if peak > bound {
		t.Error("that is too much")
	}
}
