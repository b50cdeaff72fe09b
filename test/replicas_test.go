//go:build unix

package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
)

type replicas struct {
	flags   []string
	daemons []*daemontest.Daemon
}

func startReplicas(t testing.TB, flags ...string) *replicas {
	r := &replicas{flags: append(flags, "--memory-limit", "512MiB")}
	for range 3 {
		r.daemons = append(r.daemons, start(t, r.flags...))
	}
	return r
}

func (r *replicas) list() string {
	var addresses []string
	for _, d := range r.daemons {
		addresses = append(addresses, d.Address)
	}
	return strings.Join(addresses, ",")
}

func awaitTraffic(l *load, daemons ...*daemontest.Daemon) {
	l.t.Helper()
	for _, d := range daemons {
		before := served(d)
		daemontest.Eventually(l.t, d.Address+" to get calls", func() bool {
			l.advance(1)
			return served(d) > before
		})
	}
}

// The ways in which a replica goes.
var endings = map[string]func(*testing.T, *daemontest.Daemon){
	"killed": func(_ *testing.T, d *daemontest.Daemon) { d.Kill() },
	"terminated": func(t *testing.T, d *daemontest.Daemon) {
		if status := d.Stop(); status != 0 || strings.Contains(d.Log(), "drain timed out") {
			t.Fatalf("the drain was not clean; the exit status is %d", status)
		}
	},
}

// roll ends and restarts each replica in turn under load. The payloads are far
// over the 256 KiB that gRPC could replay by itself.
func (r *replicas) roll(t *testing.T, c *client.Client, end func(*testing.T, *daemontest.Daemon)) {
	l := startLoad(t, c, sum(100, false), sum(mib, false), sum(mib, true), sum(20_000, true), search(1, 4096, 128), search(2, 4096, 128))
	awaitTraffic(l, r.daemons...)
	for i, old := range r.daemons {
		daemontest.Eventually(t, "a large call in flight", func() bool {
			return old.Metric("linalgd_memory_reserved_bytes") > 12*mib || t.Failed()
		})
		end(t, old)
		l.advance(2)
		r.daemons[i] = daemontest.Start(t, daemontest.Config{Listen: old.Address, MetricsListen: old.MetricsAddress, Flags: r.flags})
		awaitTraffic(l, r.daemons[i])
	}
	l.stop()
}

// A replica that dies while an in-place result is arriving must not leave the
// retry a half-overwritten operand.
func TestReplicaKilledMidCall(t *testing.T) {
	const bytes = 16 * mib
	for name, after := range map[string]int64{"upload": bytes / 2, "download": 2*bytes + bytes/8} {
		t.Run(name, func(t *testing.T) {
			r := startReplicas(t)
			var stats client.Stats
			killed := false
			kill := client.WithProgress(func(done, _ int64) {
				if done > after && !killed {
					killed = true
					r.daemons[slices.IndexFunc(r.daemons, func(d *daemontest.Daemon) bool { return d.Metric("linalgd_memory_reserved_bytes") > 0 })].Kill()
				}
			})
			check(t, sum(bytes/4, true, kill, client.WithStats(&stats))(patient(t), connect(t, r.list()), seeded(0)))
			if stats.Attempts < 2 {
				t.Errorf("the call took %d attempts, so the kill missed it", stats.Attempts)
			}
		})
	}
}

func TestRollingRestart(t *testing.T) {
	slow(t)
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			r := startReplicas(t, "--drain-delay", "100ms")
			r.roll(t, connect(t, r.list()), end)
		})
	}
}
