package server

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// slowCPU takes a set time over each batch, unless its first call is cancelled.
type slowCPU struct {
	device.Device
	takes time.Duration
}

func (d slowCPU) Run(batch []*device.Call, report device.Reporter) {
	select {
	case <-time.After(d.takes):
	case <-batch[0].Context.Done():
	}
	d.Device.Run(batch, report)
}

func TestACallEndsAtTheLimitOnItsTime(t *testing.T) {
	for limit, want := range map[time.Duration]time.Duration{0: 10 * time.Minute, time.Minute: time.Minute, -1: time.Hour} {
		withServer(t, Config{Devices: []backend.Device{slowCPU{cpu.New(), time.Hour}}, MaxCallTime: limit}, func(t *testing.T, r *rig) {
			start := time.Now()
			_, err := r.sdk.Exp(t.Context(), ramp(1, 10))
			if took := time.Since(start); took != want || errors.Is(err, client.ErrTooLong) != (limit >= 0) || (err == nil) != (limit < 0) {
				t.Errorf("with a limit of %v, got %v after %v", limit, err, took)
			}
			r.expectMetric(1, "grpc_server_started_total", "Exp")
		})
	}
}

func TestProgressMustBeInProportionToTheReservation(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		stream := r.open(t.Context(), double(vector(hog)))
		for range 2 {
			time.Sleep(r.config.StallTimeout - time.Second)
			_ = stream.Send(&pb.AddRequest{Chunk: make([]byte, 2*minProgress)})
		}
		_, err := finish(stream)
		expectFailure(t, err, wire.Stalled, "sent less than 1.8 MiB")
	})
}

func TestAnOversizedMessageIsNotCountedAsCancelled(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		_, _ = finish(r.open(t.Context(), double(vector(2<<20)), &pb.AddRequest{Chunk: make([]byte, 5<<20)}))
		r.expectMetric(1, "grpc_server_handled_total", "Add", "ResourceExhausted")
		r.expectMetric(1, "linalgd_rejected_total", "invalid")
	})
}

func TestAShareMustBeInRange(t *testing.T) {
	for _, weight := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		if _, err := New(Config{Devices: []backend.Device{cpu.New()}, Shares: map[string]float64{"a": weight}}); err == nil {
			t.Errorf("a share of %v was accepted", weight)
		}
	}
}
