package server

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/server/internal/resident"
	"github.com/linalgd/linalgd/tensor"
)

// interrupt sends the first bytes of an upload, and is then cut off.
func (r *rig) interrupt(described *pb.Tensor, sent []byte) {
	described.Resumable = true
	ctx, cut := context.WithCancel(r.t.Context())
	must(r.open(ctx, double(described), &pb.AddRequest{Chunk: sent}).Recv())
	synctest.Wait()
	cut()
	synctest.Wait()
}

func TestAnInterruptedUploadIsResumed(t *testing.T) {
	x := ramp(1, 100_000)
	reshaped := byDigest(x)
	reshaped.Shape = []int64{1000}
	for name, c := range map[string]struct {
		before         func(*rig)
		sent, attempts int
	}{
		"in part":     {func(r *rig) { r.interrupt(byDigest(x), x.Bytes()[:1001]) }, 400_000 - 1001, 1},
		"at its end":  {func(r *rig) { r.interrupt(byDigest(x), x.Bytes()) }, 0, 1},
		"wrong bytes": {func(r *rig) { r.interrupt(byDigest(x), make([]byte, 1000)) }, 400_000, 2},
		"wrong shape": {func(r *rig) { r.interrupt(reshaped, x.Bytes()[:1000]) }, 400_000, 1},
		"twice": {func(r *rig) {
			r.interrupt(byDigest(x), x.Bytes()[:1000])
			r.interrupt(byDigest(x), x.Bytes()[1000:3000])
		}, 400_000 - 3000, 1},
		"too long ago": {func(r *rig) {
			r.interrupt(byDigest(x), x.Bytes()[:1000])
			time.Sleep(resident.KeepPartial)
			r.expectMetric(0, "linalgd_resident_bytes")
		}, 400_000, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, Config{}, func(t *testing.T, r *rig) {
				c.before(r)
				if stats := expectDouble(t, r.sdk, client.Resident(x), x); int(stats.BytesSent) != c.sent || stats.Attempts != c.attempts {
					t.Errorf("sent %d bytes in attempt %d, want %d in attempt %d", stats.BytesSent, stats.Attempts, c.sent, c.attempts)
				}
			})
		})
	}
}

func TestAChangedTensorIsNamedBesideAResumedOne(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		x, y := ramp(1, 1000), ramp(2, 1000)
		changed := client.Resident(x)
		must(r.sdk.Warm(t.Context(), changed))
		must(r.sdk.Drop(t.Context(), changed))
		x.Bytes()[0]++
		r.interrupt(byDigest(y), y.Bytes()[:1000])
		if _, err := r.sdk.Add(t.Context(), changed, client.Resident(y)); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAClientThatCannotResumeSendsItAll(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		x := ramp(1, 1000)
		r.interrupt(byDigest(x), x.Bytes()[:1000])
		if got, err := finish(r.open(t.Context(), double(byDigest(x)), &pb.AddRequest{Chunk: x.Bytes()})); err != nil || len(got) != 4000 {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestCallsThatAreAllCutOffUploadBetweenThem(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		dense := ramp(1, 300, 1000)
		sparse, streamed := must(tensor.ToCSR(dense)), ramp(2, 300, 1000)
		stored := client.Resident(sparse)
		for calls := 1; ; calls++ {
			ctx, cut := context.WithCancel(t.Context())
			got, err := r.sdk.Add(ctx, streamed, stored, client.WithProgress(func(done, total int64) {
				if uploading := done < total-1_200_000; uploading && done > 2_000_000 {
					synctest.Wait() // for the server to read it
					cut()
				}
			}))
			cut()
			if err == nil {
				sent := int(r.metric("linalgd_received_bytes_total")) - calls*1_200_000
				want := must(r.sdk.Add(t.Context(), streamed, dense))
				if size := must(wire.Pack(sparse)).Bytes(); calls < 2 || sent != size || string(got.Bytes()) != string(want.Bytes()) {
					t.Errorf("%d calls sent %d bytes of %d, or the sum is wrong", calls, sent, size)
				}
				return
			} else if !errors.Is(err, context.Canceled) || calls > 10 {
				t.Fatalf("call %d: %v", calls, err)
			}
			synctest.Wait()
		}
	})
}

func TestWarmAndDrop(t *testing.T) {
	withServer(t, Config{MemoryLimit: 8 << 20}, func(t *testing.T, r *rig) {
		x := ramp(1, 100_000)
		stored, empty := client.Resident(x), client.Resident(ramp(1, 0))
		for range 2 {
			if n, err := r.sdk.Warm(t.Context(), stored, empty); n != 1 || err != nil {
				t.Fatalf("warmed %d: %v", n, err)
			}
		}
		expectDouble(t, r.sdk, stored, x)
		r.expectMetric(400_000, "linalgd_received_bytes_total")
		if n, err := r.sdk.Drop(t.Context(), stored, empty); n != 1 || err != nil {
			t.Errorf("dropped on %d: %v", n, err)
		}
		r.expectMetric(0, "linalgd_resident_bytes")

		for want, stored := range map[error]client.Stored{client.ErrTooLarge: client.Resident(ramp(1, 2<<20)), client.ErrInvalid: {}} {
			if _, err := r.sdk.Warm(t.Context(), stored); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		stream := must(r.stock.Warm(t.Context()))
		_ = stream.Send(new(pb.WarmRequest)) // a failure shows in the status
		_, err := finish(stream)
		expectFailure(t, err, wire.Invalid, "must have a digest")
		_, err = r.stock.Drop(t.Context(), &pb.DropRequest{Digests: [][]byte{{1}}})
		expectFailure(t, err, wire.Invalid, "digest 1 is 1 bytes")
	})
}
