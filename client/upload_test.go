package client_test

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

func TestOnlySmallOperandsAreSentBeforeTheServerIsReady(t *testing.T) {
	for size, eager := range map[int]bool{300_000: true, 1 << 20: true, 1<<20 + 4: false} {
		synctest.Test(t, func(t *testing.T) {
			var received int
			var closed bool
			s := &scripted{exp: func(_ int64, stream pb.Linalg_ExpServer) error {
				go func() {
					request, err := stream.Recv()
					for ; err == nil; request, err = stream.Recv() {
						received += len(request.GetChunk())
					}
					closed = errors.Is(err, io.EOF)
				}()
				time.Sleep(time.Second)
				return wire.Errorf(wire.Invalid, "refused")
			}}
			var stats client.Stats
			_, err := s.client(t).Exp(t.Context(), must(tensor.Zeros(tensor.Float32, size/4)), client.WithStats(&stats))
			synctest.Wait()
			want := 0
			if eager {
				want = size
			}
			if !errors.Is(err, client.ErrInvalid) || received != want || closed != eager || stats.BytesSent != int64(want) {
				t.Errorf("%d bytes: %d arrived before the refusal (closed: %v), %d were counted, and the error is %v", size, received, closed, stats.BytesSent, err)
			}
		})
	}
}
