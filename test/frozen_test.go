//go:build unix

package test

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
)

func TestCallsLeaveAFrozenReplicaAndComeBack(t *testing.T) {
	r := startReplicas(t)
	l := startLoad(t, connect(t, r.list()), sum(16, false), sum(16, false), sum(100_000, true), sum(100_000, false), search(1, 1024, 128))
	awaitTraffic(l, r.daemons...)
	r.daemons[0].Signal(syscall.SIGSTOP)
	l.advance(20) // every caller, so those that were trapped too
	if r.daemons[0].Signal(syscall.SIGCONT); t.Failed() {
		return
	}
	awaitTraffic(l, r.daemons[0])
}

func TestALongCallIsNotTakenForAFreeze(t *testing.T) {
	slow(t)
	r := startReplicas(t)
	total := func(name string, labels ...string) (sum float64) {
		for _, d := range r.daemons {
			sum += d.Metric(name, labels...)
		}
		return sum
	}
	ctx, cancel := context.WithCancel(patient(t))
	c, ended := connect(t, r.list()), make(chan error)
	calls := 0
	go func() {
		var err error
		for ; err == nil; calls++ {
			err = longProduct(ctx, c)
		}
		ended <- err
	}()
	daemontest.Eventually(t, "two probes", func() bool { return total("grpc_server_handled_total", `grpc_method="Check"`) >= 2 })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) || total("grpc_server_started_total", `grpc_method="Run"`) > float64(calls) {
		t.Errorf("%d calls made %v attempts, and ended with %v", calls, total("grpc_server_started_total", `grpc_method="Run"`), err)
	}
}

func TestWarmAndDropReachEveryReplica(t *testing.T) {
	r := startReplicas(t)
	r.daemons[2].Kill()
	c, x := connect(t, r.list()), client.Resident(must(tensor.New(wholes(seeded(0), mib), mib)))
	for held, change := range []func(context.Context, ...client.Stored) (int, error){c.Drop, c.Warm, c.Drop} {
		if n, err := change(patient(t), x); n != 2 || err != nil {
			t.Fatalf("reached %d replicas: %v", n, err)
		}
		for _, d := range r.daemons[:2] {
			awaitMetric(t, d, "linalgd_resident_tensors", float64(held%2))
		}
	}
}
