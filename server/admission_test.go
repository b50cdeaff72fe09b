package server

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// hog is the length of a vector whose Add takes most of the rig's memory.
const hog = 7 << 20

func TestABusyServerSaysWhenToRetryAndStillTakesSmallCalls(t *testing.T) {
	withServer(t, Config{StallTimeout: time.Hour}, func(t *testing.T, r *rig) {
		small := ramp(1, 100)
		kept := client.Resident(small)
		expectDouble(t, r.sdk, kept, small)
		first := r.open(t.Context(), double(vector(hog)))
		must(first.Recv())
		start, second := time.Now(), r.open(t.Context(), double(vector(hog)))
		r.expectMetric(1, "linalgd_admission_waiting_calls")

		expectDouble(t, r.sdk, kept, small)
		if expectDouble(t, r.sdk, small, small); time.Since(start) != 0 {
			t.Errorf("a small call waited %v behind a large one", time.Since(start))
		}
		_, err := finish(second)
		expectFailure(t, err, wire.Busy, "memory")
		if hint := wire.FromStatus(status.Convert(err)).RetryAfter; hint <= 0 || time.Since(start) != r.config.AdmissionWait {
			t.Errorf("refused after %v with the hint %v", time.Since(start), hint)
		}

		large := ramp(1, hog/2)
		if _, err := r.client(client.WithAttempts(2)).Add(t.Context(), large, large); !errors.Is(err, client.ErrBusy) {
			t.Errorf("got %v, want ErrBusy", err)
		}
		var waiting sync.WaitGroup
		waiting.Go(func() {
			if stats := expectDouble(t, r.sdk, large, large); stats.Attempts != 2 {
				t.Errorf("%d attempts, want 2", stats.Attempts)
			}
		})
		time.Sleep(r.config.AdmissionWait + time.Second)
		_, _ = finish(first)
		waiting.Wait()
	})
}

func TestHeadersBeyondTheSlotsMustKeepUpWithTheTraffic(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		var placed []pb.Linalg_AddClient
		for range r.headers.slots {
			placed = append(placed, r.open(t.Context()))
		}
		synctest.Wait()
		late := r.open(t.Context())
		synctest.Wait()
		small := ramp(1, 1000)
		expectDouble(t, r.sdk, small, small)
		r.expectMetric(0, "linalgd_rejected_total")

		r.headers.arrived(int(r.headers.windowBytes))
		r.expectMetric(0, "linalgd_rejected_total")
		r.headers.arrived(int(r.headers.windowBytes))
		_, err := late.Recv()
		expectFailure(t, err, wire.Busy, "too many calls at once")
		for _, stream := range placed {
			_ = stream.Send(double(inline(1))) // a failure shows in the status
			must(finish(stream))
		}
	})
}

func TestACallerThatStallsLosesItsReservation(t *testing.T) {
	withServer(t, Config{}, func(t *testing.T, r *rig) {
		timeout := r.config.StallTimeout
		steady := r.open(t.Context(), double(vector(minProgress)))
		trickle := r.open(t.Context(), double(vector(minProgress)))
		for range 4 {
			time.Sleep(timeout - time.Second)
			_ = steady.Send(&pb.AddRequest{Chunk: make([]byte, minProgress)})
			_ = trickle.Send(&pb.AddRequest{Chunk: make([]byte, 10)})
		}
		if _, err := finish(steady); err != nil {
			t.Errorf("a slow but steady caller got %v", err)
		}
		_, err := finish(trickle)
		expectFailure(t, err, wire.Stalled, "sent less than 64 KiB")

		for _, silent := range []pb.Linalg_AddClient{r.open(t.Context()), r.open(t.Context(), double(inline(1)))} {
			_, err := silent.Recv()
			expectFailure(t, err, wire.Stalled, "did not close its side")
		}

		row := inline(make([]float32, 3000)...)
		column := inline(make([]float32, 3000)...)
		column.Shape = []int64{3000, 1}
		deaf := r.open(t.Context(), &pb.AddRequest{Header: &pb.Add{A: operand(row), B: operand(column)}})
		_ = deaf.CloseSend()
		time.Sleep(timeout - time.Second)
		if r.reserved() < 36e6 {
			t.Error("the reply was not waiting to be read")
		}
		time.Sleep(2 * time.Second)
		if r.reserved() != 0 {
			t.Error("a caller that does not read keeps its memory")
		}
		r.expectMetric(4, "linalgd_rejected_total", "stalled")
	})
}
