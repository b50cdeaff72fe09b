//go:build unix && production

package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

var (
	soakTime     = flag.Duration("soak", 3*time.Second, "how long each soak keeps up its load")
	doomedTarget = flag.String("doomed", "", "the address that TestDoomedClient calls")
)

const soakLimit = 128 * mib

func TestSoak(t *testing.T) {
	d := start(t, "--memory-limit", fmt.Sprint(soakLimit), "--max-connection-age", "2s", "--pprof")
	began := measure(t, d)
	t.Run("load", func(t *testing.T) { // whose end closes every connection
		calls := mixedCalls()
		l := startLoad(t, connect(t, d.Address, client.WithAttempts(50)), append(calls,
			cancelled(sum(mib, true)), cancelled(calls[0]), cancelled(calls[0]),
			cancelled(func(ctx context.Context, c *client.Client, _ *rand.Rand) error { return square(ctx, c, 1024) }),
			malformed(dialStock(t, d.Address)), notHTTP2(d.Address))...)
		deaths, random := 0, seeded(0)
		for deadline := time.Now().Add(*soakTime); time.Now().Before(deadline) && !t.Failed(); deaths++ {
			doomed := daemontest.Spawn(t, exec.Command(os.Args[0], "-test.run", "^TestDoomedClient$", "-doomed", d.Address))
			doomed.AwaitLog("calling")
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			if doomed.Kill(); doomed.Wait() != -1 {
				t.Error("a client failed before it was killed")
			}
		}
		l.advance(1)
		l.stop()
		t.Logf("%d clients killed, %v calls answered, %v cancelled, %v malformed, %v residents evicted", deaths, served(d),
			d.Metric("grpc_server_handled_total", `grpc_code="Canceled"`), d.Metric("linalgd_rejected_total", `reason="invalid"`),
			d.Metric("linalgd_resident_evictions_total"))
	})
	awaitIdle(t, d)
	checkPeak(t, d, soakLimit)
	t.Run("caches", func(t *testing.T) { emptyCaches(patient(t), t, d) })
	checkAsItBegan(t, d, began)
}

// checkAsItBegan waits for everything to be given back, and stops the daemon.
func checkAsItBegan(t *testing.T, d *daemontest.Daemon, began vitals) {
	// Resident tensors that fit beside the largest call outlast emptyCaches.
	daemontest.Eventually(t, "all memory but a few small resident tensors to be given back", func() bool {
		reserved := d.Metric("linalgd_memory_reserved_bytes")
		return reserved < 4*mib && reserved == d.Metric("linalgd_resident_bytes")
	})

	var ended vitals
	defer func() {
		if t.Logf("began with %+v, ended with %+v", began, ended); t.Failed() && !d.Exited() {
			t.Log(d.Get("/debug/pprof/goroutine?debug=1"))
		}
	}()
	daemontest.Eventually(t, "the daemon to be as it began", func() bool {
		ended = measure(t, d)
		return ended.goroutines <= began.goroutines && ended.files <= began.files && ended.heap < began.heap+2*mib &&
			ended.mapped < began.mapped+16*mib
	})
	if status := d.Stop(); status != 0 || strings.Contains(d.Log(), `"level":"error"`) {
		t.Errorf("the daemon logged an error, or its exit status is %d", status)
	}
}

// emptyCaches opens the largest call that fits, and never touches its memory.
// That evicts every resident tensor, unless one was left pinned, and frees the
// idle buffers.
func emptyCaches(ctx context.Context, t *testing.T, d *daemontest.Daemon) {
	conn := dialStock(t, d.Address)
	for bytes := soakLimit; ; bytes -= mib {
		if _, err := admit(ctx, conn, bytes/4); failureOf(err).Reason != wire.TooLarge {
			check(t, err)
			return
		}
	}
}

// vitals are what a leak would raise.
type vitals struct {
	goroutines, files, heap int
	mapped                  int // resident bytes outside Go's runtime: the program and the tensors
}

func measure(t *testing.T, d *daemontest.Daemon) vitals {
	for range 2 { // a sync.Pool empties in two collections
		if code, _ := d.Get("/debug/pprof/heap?gc=1"); code != 200 {
			t.Fatalf("a collection answered %d", code)
		}
	}
	read := func(name string) int { return int(d.Metric(name)) }
	return vitals{
		read("go_goroutines"), read("process_open_fds"), read("go_memstats_heap_alloc_bytes"),
		read("process_resident_memory_bytes") - read("go_memstats_sys_bytes") + read("go_memstats_heap_released_bytes"),
	}
}

// mixedCalls starts with searches of more resident tensors than fit.
func mixedCalls() []call {
	var searches []call
	for seed := range 20 {
		searches = append(searches, search(seed, 8192, 256))
	}
	anySearch := func(ctx context.Context, c *client.Client, random *rand.Rand) error {
		return searches[random.IntN(1+random.IntN(len(searches)))](ctx, c, random)
	}
	anySum := func(ctx context.Context, c *client.Client, random *rand.Rand) error {
		return sum(random.IntN(2<<random.IntN(21)), random.IntN(2) == 0)(ctx, c, random)
	}
	popular := search(99, 4096, 256)
	return []call{anySearch, anySum, anySum, popular, popular, popular, exponential, sparseDifference}
}

func sparseDifference(ctx context.Context, c *client.Client, random *rand.Rand) error {
	rows, cols := 1+random.IntN(200), 1+random.IntN(200)
	a, b, want := wholes(random, rows*cols), wholes(random, rows*cols), make([]float32, rows*cols)
	for i := range want {
		a[i], b[i] = max(a[i]-4, 0), max(b[i]-4, 0)
		want[i] = a[i] - b[i]
	}
	sparse := func(values []float32) *tensor.CSR { return must(tensor.ToCSR(must(tensor.New(values, rows, cols)))) }
	got, err := c.SubtractSparse(ctx, sparse(a), sparse(b))
	if err != nil {
		return err
	}
	return expect("sparse difference", must(tensor.ToDense(got)), want)
}

// square multiplies a matrix of ones by itself.
func square(ctx context.Context, c *client.Client, n int) error {
	ones := must(tensor.New(slices.Repeat([]float32{1}, n*n), n, n))
	got, err := c.AddMM(ctx, ones, ones)
	if err != nil {
		return err
	}
	return expect("square", got, slices.Repeat([]float32{float32(n)}, n*n))
}

// cancelled gives up on a call at a random moment. If it ends first, it must be right.
func cancelled(inner call) call {
	return func(ctx context.Context, c *client.Client, random *rand.Rand) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(time.Duration(random.IntN(1<<random.IntN(10)))*time.Millisecond, cancel).Stop()
		if err := inner(ctx, c, random); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}

// malformed sends a stream that breaks the protocol, which must be refused.
func malformed(conn *grpc.ClientConn) call {
	const n = 100_000
	header, chunk := argmaxHeader(vector(n)), func(bytes int) *pb.IndexReduceRequest { return &pb.IndexReduceRequest{Chunk: make([]byte, bytes)} }
	misnamed, short := vector(n), vector(n)
	misnamed.Source, short.Source = &pb.Tensor_Digest{Digest: make([]byte, 32)}, &pb.Tensor_Data{Data: []byte{1}}
	streams := [][]*pb.IndexReduceRequest{
		{}, {chunk(8)}, {header}, {header, chunk(n)}, {header, chunk(4*n + 1)}, {header, chunk(n), header},
		{argmaxHeader(vector(-1))}, {argmaxHeader(short)}, {argmaxHeader(misnamed), chunk(4 * n)},
	}
	return func(ctx context.Context, _ *client.Client, random *rand.Rand) error {
		stream, err := pb.NewLinalgClient(conn).IndexReduce(ctx, grpc.WaitForReady(true))
		if err != nil {
			return err
		}
		which := random.IntN(len(streams))
		for _, message := range streams[which] {
			_ = stream.Send(message) // Recv reports any failure
		}
		sendAll(stream, nil)
		for err == nil {
			_, err = stream.Recv()
		}
		// This client does not retry when the server is busy or a connection ages out.
		if code := status.Code(err); code != codes.InvalidArgument && code != codes.Unavailable && failureOf(err).Reason != wire.Busy {
			return fmt.Errorf("malformed stream %d: %w", which, err)
		}
		return nil
	}
}

// notHTTP2 connects, writes noise and leaves.
func notHTTP2(address string) call {
	return func(_ context.Context, _ *client.Client, random *rand.Rand) error {
		time.Sleep(20 * time.Millisecond) // or the host would run out of ports
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		_, _ = conn.Write(must(tensor.New(wholes(random, 64), 64)).Bytes()[:random.IntN(256)]) // the server may have hung up
		return conn.Close()
	}
}

// TestDoomedClient is the process that TestSoak kills in the middle of its calls.
func TestDoomedClient(t *testing.T) {
	if *doomedTarget == "" {
		t.Skip("TestSoak runs this")
	}
	l := startLoad(t, connect(t, *doomedTarget, client.WithAttempts(50)), sum(mib, true), search(os.Getpid(), 4096, 256))
	fmt.Println("calling")
	l.advance(1000)
}
