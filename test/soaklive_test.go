//go:build unix && production

package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/metadata"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
)

// TestSoakOfALiveService has three tenants call three replicas that are 20 ms away and
// freeze in turn, with short deadlines, and with more resident data than fits.
func TestSoakOfALiveService(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"), goleak.IgnoreAnyFunction("os/exec.(*Cmd).Start.func2"))
	flags := []string{
		"--memory-limit", fmt.Sprint(soakLimit), "--max-connection-age", "5s", "--pprof",
		"--token-file", tempFile(t, "tokens", "search:s\nbatch:b\ndocs:d"), "--share", "search=2",
	}
	daemons := []*daemontest.Daemon{start(t, flags...), start(t, flags...), start(t, flags...)}
	var began []vitals
	for _, d := range daemons {
		began = append(began, measure(t, d))
	}
	stored := map[string][]client.Stored{}
	anySearch := func(token string, count int) call {
		var searches []call
		for seed := range count {
			search, base := searchOf(seed, 8192, 256)
			searches, stored[token] = append(searches, search), append(stored[token], base)
		}
		return func(ctx context.Context, c *client.Client, random *rand.Rand) error {
			return searches[random.IntN(count)](ctx, c, random)
		}
	}
	few, many := anySearch("s", 3), anySearch("b", 20)

	t.Run("load", func(t *testing.T) {
		var far []string
		for _, d := range daemons {
			far = append(far, delayingProxy(t, d.Address, 10*time.Millisecond))
		}
		as := func(token string) *client.Client {
			return connect(t, strings.Join(far, ","), client.WithToken(token), client.WithAttempts(50))
		}
		product := func(ctx context.Context, c *client.Client, _ *rand.Rand) error { return square(ctx, c, 512) }
		docs := must(collection.Create(as("d"), t.TempDir(), collection.Schema{Width: shardedWidth, Metric: collection.Dot, SegmentBytes: mib}, collection.Sharded()))
		defer docs.Close()
		searchDocs := fill(t, docs, 4096)
		loads := []*load{
			startLoad(t, nil, searchDocs, hurried(searchDocs), cancelled(searchDocs), rewrite(docs, 4096)),
			startLoad(t, as("s"), few, hurried(few), hurried(few), cancelled(few), exponential, cancelled(warmOrDrop(stored["s"]))),
			startLoad(t, as("b"), slices.Concat(
				[]call{many, hurried(many), cancelled(many), sum(mib, true, client.Background()), cancelled(sum(mib, true)), counting, cancelled(counting)},
				slices.Repeat([]call{hurried(product)}, 8))...),
		}
		freezes, random := 0, seeded(0)
		for deadline := time.Now().Add(*soakTime); time.Now().Before(deadline) && !t.Failed(); freezes++ {
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
			daemons[freezes%3].Signal(syscall.SIGSTOP)
			time.Sleep(time.Duration(random.IntN(2500)) * time.Millisecond)
			daemons[freezes%3].Signal(syscall.SIGCONT)
		}
		for _, l := range loads {
			l.advance(1)
			l.stop()
		}
		total := func(name string, labels ...string) float64 {
			return daemons[0].Metric(name, labels...) + daemons[1].Metric(name, labels...) + daemons[2].Metric(name, labels...)
		}
		t.Logf("%d freezes, %v calls answered, %v not, %v shed, %v residents evicted", freezes,
			total("linalgd_identity_calls_total", "succeeded"), total("linalgd_identity_calls_total", "failed"),
			total("linalgd_shed_total"), total("linalgd_resident_evictions_total"))
	})
	for i, d := range daemons {
		awaitIdle(t, d)
		checkPeak(t, d, soakLimit)
		t.Run("caches", func(t *testing.T) {
			for token, tensors := range stored {
				must(connect(t, d.Address, client.WithToken(token)).Drop(patient(t), tensors...))
			}
			awaitMetric(t, d, "linalgd_identity_memory_bytes", 0, "search")
			awaitMetric(t, d, "linalgd_identity_memory_bytes", 0, "batch")
			emptyCaches(metadata.AppendToOutgoingContext(patient(t), "authorization", "Bearer d"), t, d) // a tenant can evict its own
		})
		checkAsItBegan(t, d, began[i])
	}
}

// hurried gives a call 50 to 250 ms. If it ends in time, it must be right.
func hurried(inner call) call {
	return func(ctx context.Context, c *client.Client, random *rand.Rand) error {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(50+random.IntN(200))*time.Millisecond)
		defer cancel()
		// With so little time, the SDK may not repeat a call whose connection aged out.
		if err := inner(ctx, c, random); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, client.ErrBusy) && !errors.Is(err, client.ErrUnavailable) {
			return err
		}
		return nil
	}
}

// counting is a loop that adds 1 in each round, for long enough to be paused.
func counting(ctx context.Context, c *client.Client, random *rand.Rand) error {
	start, rounds := wholes(random, 50_000), 1+random.IntN(20_000)
	var chain client.Chain
	x := client.NewVariable(must(tensor.New(start, len(start))))
	next := chain.Add(x, client.Scalar(1))
	chain.Repeat(rounds)
	chain.Carry(x, next)
	results, err := c.Run(ctx, &chain, next)
	if err != nil {
		return err
	}
	for i := range start {
		start[i] += float32(rounds)
	}
	return expect("loop", results[0].Dense, start)
}

// rewrite stores a row again as it is, which changes segments and masks but no answer.
func rewrite(coll *collection.Collection, rows int64) call {
	return func(ctx context.Context, _ *client.Client, random *rand.Rand) error {
		time.Sleep(200 * time.Millisecond) // so that the searches are not all uploads
		id := random.Int64N(rows)
		vector, err := coll.Vector(id)
		if err != nil {
			return err
		}
		return coll.Upsert(ctx, []int64{id}, must(tensor.New(vector, 1, len(vector))))
	}
}

func warmOrDrop(tensors []client.Stored) call {
	return func(ctx context.Context, c *client.Client, random *rand.Rand) error {
		change := c.Warm
		if random.IntN(4) == 0 {
			change = c.Drop
		}
		_, err := change(ctx, tensors[random.IntN(len(tensors))])
		return err
	}
}

// delayingProxy returns a loopback address that leads to target, with a delay each way.
func delayingProxy(t *testing.T, target string, delay time.Duration) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var running sync.WaitGroup
	running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far := must(net.Dial("tcp", target))
			running.Go(func() { copyLater(far, near, delay) })
			running.Go(func() { copyLater(near, far, delay) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// copyLater writes what it reads after a delay, and then closes to.
func copyLater(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inTransit := make(chan packet, 256)
	go func() {
		defer close(inTransit)
		for buffer := make([]byte, 256*kib); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inTransit <- packet{slices.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range inTransit {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees a failure, and closes from
	}
	to.Close()
}
