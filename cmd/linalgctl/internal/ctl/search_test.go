package ctl

import (
	"context"
	"errors"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

func TestTheBackgroundFlagReachesASearch(t *testing.T) {
	var asked []string
	record := func(ctx context.Context, _ *grpc.StreamDesc, _ *grpc.ClientConn, _ string, _ grpc.Streamer, _ ...grpc.CallOption) (grpc.ClientStream, error) {
		sent, _ := metadata.FromOutgoingContext(ctx)
		asked = sent.Get("linalg-priority")
		return nil, errors.ErrUnsupported
	}
	c, err := client.New("passthrough:///unused", client.WithAttempts(1), client.WithDialOptions(grpc.WithStreamInterceptor(record)))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	s := &search{app: &app{settings: settings{background: true}}, bar: new(progress)}
	coll, err := s.open(t.Context(), c, "../../../../client/collection/testdata/format1/cosine-float16")
	if err != nil {
		t.Fatal(err)
	}
	defer coll.Close()
	query, _ := tensor.Zeros(tensor.Float32, 1, coll.Info().Width)
	if _, err := coll.Search(t.Context(), query, 1); err == nil || !slices.Equal(asked, []string{"background"}) {
		t.Errorf("the call asked for %q, and gave %v", asked, err)
	}
}
