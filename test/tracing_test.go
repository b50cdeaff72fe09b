//go:build unix

package test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/linalgd/linalgd/internal/daemontest"
)

// receiver takes OTLP over both protocols, and passes on each span as SERVICE/NAME.
type receiver struct {
	otlp.UnimplementedTraceServiceServer
	spans chan string
}

func (r receiver) Export(_ context.Context, request *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	for _, source := range request.GetResourceSpans() {
		service := ""
		for _, a := range source.GetResource().GetAttributes() {
			if a.GetKey() == "service.name" {
				service = a.GetValue().GetStringValue()
			}
		}
		for _, span := range source.GetScopeSpans()[0].GetSpans() {
			r.spans <- service + "/" + span.GetName()
		}
	}
	return new(otlp.ExportTraceServiceResponse), nil
}

func (r receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	var body otlp.ExportTraceServiceRequest
	if proto.Unmarshal(must(io.ReadAll(request.Body)), &body) == nil && request.URL.Path == "/v1/traces" {
		must(r.Export(request.Context(), &body))
	}
}

func TestSpansAreExportedAsTheVariablesSay(t *testing.T) {
	r := receiver{spans: make(chan string, 100)}
	web, rpc, listener := httptest.NewServer(r), grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))
	defer web.Close()
	otlp.RegisterTraceServiceServer(rpc, r)
	go func() { _ = rpc.Serve(listener) }()
	defer rpc.Stop()
	for env, want := range map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + web.URL: "linalgd/add",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc OTEL_SERVICE_NAME=math OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(): "math/add",
		"OTEL_TRACES_SAMPLER=always_off OTEL_EXPORTER_OTLP_ENDPOINT=" + web.URL:                                                  "",
		"OTEL_SDK_DISABLED=true OTEL_EXPORTER_OTLP_ENDPOINT=" + web.URL:                                                          "",
	} {
		d := daemontest.Start(t, daemontest.Config{Env: strings.Fields(env)})
		check(t, smallCall(patient(t), connect(t, d.Address)))
		d.Stop() // which sends the last spans
		var got []string
		for len(r.spans) > 0 {
			got = append(got, <-r.spans)
		}
		if want == "" && len(got) > 0 || want != "" && !slices.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}
