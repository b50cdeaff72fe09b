package server

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc/metadata"

	"github.com/linalgd/linalgd/client"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

func TestSpansJoinTheCallersTrace(t *testing.T) {
	const traceID, spanID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	recorder := tracetest.NewSpanRecorder()
	withServer(t, Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))}, func(t *testing.T, r *rig) {
		var chain client.Chain
		sum := chain.Add(ramp(1, 4, 4), ramp(2, 4, 4))
		product := chain.AddMM(sum, sum)
		for _, sampled := range []string{"00", "01"} {
			must(r.sdk.Run(metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+traceID+"-"+spanID+"-"+sampled), &chain, product))
		}
		synctest.Wait()
		names := map[string]string{spanID: "caller"}
		for _, span := range recorder.Ended() {
			names[span.SpanContext().SpanID().String()] = span.Name()
		}
		var got []string
		for _, span := range recorder.Ended() {
			if got = append(got, names[span.Parent().SpanID().String()]+" > "+span.Name()); span.SpanContext().TraceID().String() != traceID {
				t.Errorf("%s is in another trace", span.Name())
			}
		}
		const call = "linalg.v1.Linalg/Run"
		if want := []string{
			call + " > admission", call + " > upload", call + " > queue", call + " > compute",
			"compute > add", "compute > addmm", call + " > reply", "caller > " + call,
		}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}

		_, _ = finish(r.open(t.Context(), double(vector(2))))
		synctest.Wait()
		if spans := recorder.Ended(); spans[len(spans)-1].Status().Code != codes.Error || spans[len(spans)-2].Name() != "upload" {
			t.Errorf("a call that failed in its upload ends with %s", spans[len(spans)-2].Name())
		}
	})
}

func TestASlowCallIsLoggedByPhase(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	withServer(t, Config{Logger: zap.New(core), SlowCall: time.Second}, func(t *testing.T, r *rig) {
		for _, delay := range []time.Duration{time.Second - 1, 3 * time.Second} {
			stream := r.open(t.Context(), double(vector(1)))
			time.Sleep(delay)
			_ = stream.Send(&pb.AddRequest{Chunk: make([]byte, 4)})
			must(finish(stream))
		}
		if synctest.Wait(); logs.Len() != 1 {
			t.Fatalf("%d lines were logged", logs.Len())
		}
		if got := logs.All()[0].ContextMap(); got["upload"] != 3*time.Second || got["queue"] != time.Duration(0) || got["outcome"] != "OK" || got["method"] != "Add" {
			t.Errorf("logged %v", got)
		}
	})
}

func TestMetricsByIdentityAndStatisticsOfAFailure(t *testing.T) {
	withServer(t, Config{Authenticate: func(token string) (string, bool) { return token[:1], token != "unknown" }}, func(t *testing.T, r *rig) {
		x := ramp(1, 100_000)
		expectDouble(t, r.client(client.WithToken("a1")), client.Resident(x), x, client.Background())
		var stats client.Stats
		if _, err := r.client(client.WithToken("b1")).Exp(t.Context(), ramp(1, 10), client.On(client.CUDA), client.WithStats(&stats)); !errors.Is(err, client.ErrNoDevice) {
			t.Errorf("got %v", err)
		}
		if want := (client.Stats{Replica: "localhost:1", Attempts: 1, BytesSent: 40}); stats != want {
			t.Errorf("the failure's statistics are %+v", stats)
		}
		_, _ = r.client(client.WithToken("unknown")).Exp(t.Context(), x)
		r.expectMetric(1, "linalgd_identity_calls_total", "a", "succeeded")
		r.expectMetric(1, "linalgd_identity_calls_total", "b", "failed")
		r.expectMetric(2, "linalgd_identity_calls_total")
		r.expectMetric(r.metric("linalgd_resident_bytes"), "linalgd_identity_memory_bytes", "a")
		r.expectMetric(0, "linalgd_identity_memory_bytes", "b")
	})
}
