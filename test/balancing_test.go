//go:build unix

package test

import (
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc/resolver/dns"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
)

// Otherwise a name is looked up again only after 30 s.
func init() { dns.SetMinResolutionInterval(50 * time.Millisecond) }

// nameServer gives every name the same IPv4 addresses.
type nameServer struct {
	net.PacketConn
	addresses atomic.Pointer[[]netip.Addr]
}

func startNameServer(t *testing.T) *nameServer {
	s := &nameServer{PacketConn: must(net.ListenPacket("udp", "127.0.0.1:0"))}
	t.Cleanup(func() { s.Close() })
	s.publish()
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := s.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) == nil && len(m.Questions) == 1 {
				_, _ = s.WriteTo(s.answer(m), from) // the resolver asks again
			}
		}
	}()
	return s
}

func (s *nameServer) answer(m dnsmessage.Message) []byte {
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
		for _, address := range *s.addresses.Load() {
			m.Answers = append(m.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: address.As4()},
			})
		}
	}
	return must(m.Pack())
}

func (s *nameServer) publish(daemons ...*daemontest.Daemon) {
	var addresses []netip.Addr
	for _, d := range daemons {
		addresses = append(addresses, netip.MustParseAddrPort(d.Address).Addr())
	}
	s.addresses.Store(&addresses)
}

// namedReplicas starts three daemons on one port of 127.0.0.2 to 127.0.0.4, and
// returns a target whose name stands for those that the server publishes.
func namedReplicas(t *testing.T, flags ...string) (daemons []*daemontest.Daemon, names *nameServer, target string) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has all of 127.0.0.0/8 on loopback")
	}
	port := "0"
	for _, host := range []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"} {
		d := daemontest.Start(t, daemontest.Config{Listen: host + ":" + port, Flags: flags})
		_, port, _ = net.SplitHostPort(d.Address)
		daemons = append(daemons, d)
	}
	names = startNameServer(t)
	return daemons, names, "dns://" + names.LocalAddr().String() + "/linalgd.test.:" + port
}

// checkLeastRequest freezes a replica, so that its calls pile up. Round robin
// would go on giving it a third of the calls.
func checkLeastRequest(t *testing.T, c *client.Client, daemons []*daemontest.Daemon) {
	l := startLoad(t, c, sum(16, false))
	awaitTraffic(l, daemons...)
	l.stop()

	const calls = 300
	frozen, ctx := daemons[0], patient(t)
	before := served(frozen)
	frozen.Signal(syscall.SIGSTOP)
	var callers sync.WaitGroup
	for range calls {
		done := make(chan struct{})
		callers.Go(func() {
			defer close(done)
			if err := smallCall(ctx, c); err != nil {
				t.Error(err)
			}
		})
		select {
		case <-done:
		case <-time.After(10 * time.Millisecond): // probably on the frozen replica; a wrong guess does no harm
		}
	}
	frozen.Signal(syscall.SIGCONT)
	callers.Wait()
	if got := served(frozen) - before; got > calls/10 {
		t.Errorf("the frozen replica got %v of %d calls", got, calls)
	}
}

func TestLeastRequestOverList(t *testing.T) {
	r := startReplicas(t)
	checkLeastRequest(t, connect(t, r.list()), r.daemons)
}

func TestLeastRequestOverName(t *testing.T) {
	daemons, names, target := namedReplicas(t)
	names.publish(daemons...)
	checkLeastRequest(t, connect(t, target), daemons)
}

func TestNewReplicaGetsTraffic(t *testing.T) {
	daemons, names, target := namedReplicas(t, "--max-connection-age", "300ms")
	names.publish(daemons[:2]...)
	l := startLoad(t, connect(t, target), sum(16, false), sum(100_000, true))
	awaitTraffic(l, daemons[:2]...)
	if served(daemons[2]) != 0 {
		t.Fatal("a replica got calls before it was published")
	}
	names.publish(daemons...)
	awaitTraffic(l, daemons[2])
}

// awaitAvoidance starts a replica's drain, and waits until the load passes it by.
func awaitAvoidance(l *load, d *daemontest.Daemon) {
	d.Signal(syscall.SIGTERM)
	daemontest.Eventually(l.t, "100 calls in a row to avoid the replica", func() bool {
		before := served(d)
		l.advance(100)
		return served(d) == before
	})
}

func TestDrainingReplicaIsAvoided(t *testing.T) {
	r := startReplicas(t, "--drain-delay", "1h")
	c, ctx := connect(t, r.list(), client.WithAttempts(1)), patient(t)
	l := startLoad(t, c, sum(16, false))
	awaitTraffic(l, r.daemons...)
	awaitAvoidance(l, r.daemons[0])
	l.stop()

	// With none healthy, a draining replica is better than a failure.
	for _, d := range r.daemons[1:] {
		d.Signal(syscall.SIGTERM)
		d.AwaitLog("draining")
	}
	for range 20 {
		check(t, smallCall(ctx, c))
	}
}
