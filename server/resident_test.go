package server

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

func byDigest(x *tensor.Dense) *pb.Tensor {
	packed := must(wire.Pack(x))
	digest := packed.Digest()
	t := &pb.Tensor{Dtype: pb.Dtype(packed.DType), Source: &pb.Tensor_Digest{Digest: digest[:]}}
	for _, n := range packed.Shape {
		t.Shape = append(t.Shape, int64(n))
	}
	return t
}

func TestConcurrentFirstCallsUploadOnceEvenIfTheUploaderDies(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		x := ramp(1, 100_000)
		ctx, die := context.WithCancel(t.Context())
		uploader := r.open(ctx, double(byDigest(x)), &pb.AddRequest{Chunk: x.Bytes()[:1000]})
		must(uploader.Recv())
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				if stats := expectDouble(t, r.sdk, client.Resident(x), x); stats.Attempts != 1 {
					t.Errorf("a waiter needed %d attempts", stats.Attempts)
				}
			})
		}
		r.expectMetric(0, "linalgd_kernel_duration_seconds")
		die()
		callers.Wait()
		r.expectMetric(1000+400_000, "linalgd_received_bytes_total")
		r.expectMetric(7, "linalgd_resident_hits_total")
		r.expectMetric(1, "linalgd_resident_tensors")
	})
}

func TestAWrongDigestPoisonsNothing(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		x := ramp(1, 6)
		_, err := finish(r.open(t.Context(), double(byDigest(x)), &pb.AddRequest{Chunk: ramp(2, 6).Bytes()}))
		expectFailure(t, err, wire.DigestMismatch, "add: A: the bytes sent have the digest")
		expectDouble(t, r.sdk, client.Resident(x), x)

		reshaped := byDigest(x)
		reshaped.Shape = []int64{600}
		_, err = finish(r.open(t.Context(), double(reshaped)))
		expectFailure(t, err, wire.DigestMismatch, "float32 [6], not of float32 [600]")
		if stats := expectDouble(t, r.sdk, client.Resident(x), x); stats.BytesSent != 0 {
			t.Error("the entry did not survive another call's mistake")
		}
	})
}

func TestEvictionIsInvisibleAndAnOversizedSetIsRefused(t *testing.T) {
	withServer(t, Config{MemoryLimit: 4 << 20}, func(t *testing.T, r *rig) {
		var stored []client.Stored
		for round := range 2 {
			for seed := range 4 {
				x := ramp(seed, 250_000)
				stored = append(stored, client.Resident(x))
				if stats := expectDouble(t, r.sdk, stored[seed], x); stats.BytesSent == 0 {
					t.Errorf("round %d: tensor %d was not evicted", round, seed)
				}
			}
		}
		var chain client.Chain
		sum := chain.Add(chain.Add(stored[0], stored[1]), chain.Add(stored[2], stored[3]))
		if _, err := r.sdk.Run(t.Context(), &chain, sum); !errors.Is(err, client.ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
		r.expectMetric(7, "linalgd_resident_evictions_total")
	})
}

func TestResidentsArePrivate(t *testing.T) {
	config := Config{Authenticate: func(token string) (string, bool) { return token[:1], true }}
	withServer(t, config, func(t *testing.T, r *rig) {
		x := ramp(1, 10)
		for _, c := range []struct {
			token string
			sent  int64
		}{{"a1", 40}, {"b1", 40}, {"a2", 0}} {
			if stats := expectDouble(t, r.client(client.WithToken(c.token)), client.Resident(x), x); stats.BytesSent != c.sent {
				t.Errorf("%s sent %d bytes, want %d", c.token, stats.BytesSent, c.sent)
			}
		}
	})
}

func TestPreloads(t *testing.T) {
	x := ramp(1, 10)
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		if stats := expectDouble(t, r.sdk, must(r.sdk.Preloaded(t.Context(), "x")), x); stats.BytesSent != 0 {
			t.Errorf("%d bytes were sent", stats.BytesSent)
		}
		named := &pb.Tensor{Source: &pb.Tensor_Name{Name: "x"}}
		if got, err := finish(r.open(t.Context(), double(named))); err != nil || len(got) != 40 {
			t.Errorf("by name alone: %d bytes, %v", len(got), err)
		}
		for _, stated := range []*pb.Tensor{{Dtype: pb.Dtype_DTYPE_FLOAT64}, {Shape: []int64{5, 2}}, {Shape: []int64{-1}}, {Layout: pb.Layout_LAYOUT_CSR}} {
			stated.Source = named.Source
			_, err := finish(r.open(t.Context(), double(stated)))
			expectFailure(t, err, wire.Invalid, `"x" is float32 [10] on this server`)
		}
		named.Shape = []int64{10}
		if got, err := finish(r.open(t.Context(), double(named))); err != nil || len(got) != 40 {
			t.Errorf("by name and shape: %d bytes, %v", len(got), err)
		}
		if _, err := r.sdk.Preloaded(t.Context(), "y"); !errors.Is(err, client.ErrNotFound) {
			t.Errorf("got %v, want ErrNotFound", err)
		}
		if err := r.Preload("late", x); err == nil || !strings.Contains(err.Error(), "already serving") {
			t.Errorf("a late preload gave %v", err)
		}
	}, map[string]tensor.Tensor{"x": x})
}
