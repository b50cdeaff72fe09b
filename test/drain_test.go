//go:build unix

package test

import (
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
)

func watchHealth(t *testing.T, d *daemontest.Daemon) (expect func(healthpb.HealthCheckResponse_ServingStatus)) {
	watch, err := healthpb.NewHealthClient(dialStock(t, d.Address)).Watch(patient(t), &healthpb.HealthCheckRequest{})
	check(t, err)
	return func(want healthpb.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if got, err := watch.Recv(); got.GetStatus() != want {
			t.Fatalf("the watch gave %v, %v, not %v", got, err, want)
		}
	}
}

func TestDrainServesWhileNotReady(t *testing.T) {
	d := start(t, "--drain-delay", "1h")
	expectHealth := watchHealth(t, d)
	expectHealth(healthpb.HealthCheckResponse_SERVING)
	d.Signal(syscall.SIGTERM)
	expectHealth(healthpb.HealthCheckResponse_NOT_SERVING)
	ready, why := d.Get("/readyz")
	if live, _ := d.Get("/healthz"); live != http.StatusOK || ready != http.StatusServiceUnavailable || why != "draining\n" {
		t.Errorf("liveness is %d, and readiness %d %q", live, ready, why)
	}
	check(t, smallCall(patient(t), connect(t, d.Address, client.WithAttempts(1))))

	if status := d.Stop(); status != -1 {
		t.Errorf("a second signal gave the exit status %d", status)
	}
}

func TestDrainFinishesCallsInFlight(t *testing.T) {
	for signal, delay := range map[os.Signal]string{syscall.SIGTERM: "50ms", os.Interrupt: "1h"} {
		t.Run(signal.String(), func(t *testing.T) {
			d := start(t, "--drain-delay", delay, "--drain-timeout", "1h")
			watchHealth(t, d)(healthpb.HealthCheckResponse_SERVING) // and stays open
			finish := holdCall(t, dialStock(t, d.Address), 4*mib)
			d.Signal(signal)
			daemontest.Eventually(t, "new connections to be refused", func() bool {
				conn, err := net.Dial("tcp", d.Address)
				if err == nil {
					conn.Close()
				}
				return err != nil
			})
			if live, _ := d.Get("/healthz"); live != http.StatusOK {
				t.Errorf("liveness is %d", live)
			}
			check(t, finish())
			if status := d.Wait(); status != 0 || strings.Contains(d.Log(), "timed out") {
				t.Errorf("the drain was not clean; the exit status is %d", status)
			}
		})
	}
}

func TestDrainTimeoutCancelsCalls(t *testing.T) {
	d := start(t, "--drain-timeout", "50ms", "--stall-timeout", "1h", "--memory-limit", "1GiB")
	finish := holdCall(t, dialStock(t, d.Address), 4*mib)
	product, c, ctx := make(chan error, 1), connect(t, d.Address, client.WithAttempts(1)), patient(t)
	go func() { product <- longProduct(ctx, c) }()
	awaitMetric(t, d, "linalgd_batch_size_count", 1)
	if status := d.Stop(); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
	d.AwaitLog("the drain timed out")
	if finish() == nil || <-product == nil {
		t.Error("a call outlived the daemon")
	}
}
