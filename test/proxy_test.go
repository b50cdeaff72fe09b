//go:build unix && production

package test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
)

type proxy struct {
	program, file string
	args          func(config string) []string
	// encrypt has the edits that docs/production.md gives for TLS: old, new, and so on.
	encrypt []string
}

var proxies = []proxy{
	{"haproxy", "haproxy.cfg", func(config string) []string { return []string{"-db", "-f", config} }, []string{
		":7070 proto h2", ":7070 ssl crt /etc/linalgd/proxy.pem alpn h2",
		"default-server proto h2", "default-server ssl ca-file /etc/linalgd/ca.crt verifyhost linalgd alpn h2",
	}},
	{"nginx", "nginx.conf", func(config string) []string {
		return []string{"-p", filepath.Dir(config), "-c", config, "-e", "stderr", "-g", "daemon off;"}
	}, []string{
		":7070 http2;", ":7070 ssl http2; ssl_certificate /etc/linalgd/proxy.pem; ssl_certificate_key /etc/linalgd/proxy.pem;",
		"grpc_pass grpc://replicas;", "grpc_pass grpcs://replicas; grpc_ssl_verify on; grpc_ssl_name linalgd; grpc_ssl_trusted_certificate /etc/linalgd/ca.crt;",
	}},
}

func (p proxy) shipped() string { return string(must(os.ReadFile("../deploy/proxy/" + p.file))) }

// start runs the proxy with the replicas' addresses put into config, and returns its own.
func (p proxy) start(t *testing.T, config string, r *replicas) string {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	edits := []string{"127.0.0.1:7070", address}
	for i, d := range r.daemons {
		example := fmt.Sprintf("192.0.2.%d:7070", i+1)
		_, port, _ := net.SplitHostPort(d.MetricsAddress)
		edits = append(edits, example+" port 7071", d.Address+" port "+port, example, d.Address)
	}
	if config = strings.NewReplacer(edits...).Replace(config); strings.Contains(config, "192.0.2.") || !strings.Contains(config, address) {
		t.Fatalf("%s has an address that the test does not know", p.file)
	}
	free.Close()
	process := daemontest.Spawn(t, exec.Command(p.program, p.args(tempFile(t, p.file, config))...))
	t.Cleanup(func() { // a kill would orphan nginx's workers
		process.Signal(syscall.SIGTERM)
		process.Wait()
	})
	daemontest.Eventually(t, p.program+" to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		} else if process.Exited() {
			t.Fatal(p.program, "did not start")
		}
		return err == nil
	})
	return address
}

func TestRollingRestartThroughProxy(t *testing.T) {
	for _, p := range proxies {
		for name, end := range endings {
			t.Run(p.program+"/"+name, func(t *testing.T) {
				r := startReplicas(t, "--drain-delay", "1s", "--max-connection-age", "1s")
				r.roll(t, connect(t, p.start(t, p.shipped(), r)), end)
			})
		}
	}
}

func TestProxyAnswersHealthWatches(t *testing.T) {
	for _, p := range proxies {
		t.Run(p.program, func(t *testing.T) {
			health := healthpb.NewHealthClient(dialStock(t, p.start(t, p.shipped(), startReplicas(t))))
			watch, err := health.Watch(patient(t), &healthpb.HealthCheckRequest{})
			if err == nil {
				_, err = watch.Recv()
			}
			if status.Code(err) != codes.Unimplemented {
				t.Errorf("a watch got %v", err)
			}
			if reply, err := health.Check(patient(t), &healthpb.HealthCheckRequest{}); reply.GetStatus() != healthpb.HealthCheckResponse_SERVING {
				t.Errorf("a check got %v, %v", reply, err)
			}
		})
	}
}

func TestHAProxyFollowsReadiness(t *testing.T) {
	r := startReplicas(t, "--drain-delay", "1h")
	address := proxies[0].start(t, proxies[0].shipped(), r)
	finish := holdCall(t, dialStock(t, address), 4*mib)
	holder := slices.IndexFunc(r.daemons, func(d *daemontest.Daemon) bool { return d.Metric("linalgd_memory_reserved_bytes") > 0 })
	l := startLoad(t, connect(t, address), sum(16, false), sum(16, false), sum(16, false), sum(16, false))
	awaitTraffic(l, r.daemons...)
	awaitAvoidance(l, r.daemons[holder])
	check(t, finish())
}

func TestHAProxyEndsTheCallsOfAFrozenReplica(t *testing.T) {
	r := startReplicas(t)
	l := startLoad(t, connect(t, proxies[0].start(t, proxies[0].shipped(), r)), sum(16, false), sum(100_000, true))
	awaitTraffic(l, r.daemons...)
	r.daemons[0].Signal(syscall.SIGSTOP)
	defer r.daemons[0].Signal(syscall.SIGCONT)
	l.advance(100)
}

func TestProxyWithTLS(t *testing.T) {
	page := string(must(os.ReadFile(operationsPage)))
	for _, p := range proxies {
		t.Run(p.program, func(t *testing.T) {
			for _, text := range p.encrypt {
				if !strings.Contains(page, text) {
					t.Errorf("%s lacks %q", operationsPage, text)
				}
			}
			authority := daemontest.NewAuthority(t, "authority")
			inner, outer := authority.Issue("linalgd"), authority.Issue("proxy")
			r := startReplicas(t, "--tls-cert", inner.CertFile, "--tls-key", inner.KeyFile, "--token-file", tempFile(t, "tokens", "a:secret"))
			config := strings.NewReplacer(
				"/etc/linalgd/proxy.pem", tempFile(t, "proxy.pem", string(outer.CertPEM)+string(outer.KeyPEM)),
				"/etc/linalgd/ca.crt", authority.CertFile,
			).Replace(strings.NewReplacer(p.encrypt...).Replace(p.shipped()))
			c := connect(t, p.start(t, config, r), client.WithTLS(authority.ClientTLS()), client.WithToken("secret"))
			awaitTraffic(startLoad(t, c, sum(mib, true), search(1, 1024, 128)), r.daemons...)
		})
	}
}
