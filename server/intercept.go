package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// methodMetrics is one method's series of the standard grpc_server_* families.
// They are looked up once: go-grpc-middleware does so five times a call, which
// costs a tenth of the rate of small ones.
type methodMetrics struct {
	started, received, sent prometheus.Counter
	handled                 [codes.Unauthenticated + 1]prometheus.Counter
	seconds                 prometheus.Observer
}

// addMethods makes the series of every method that is served.
func (m *metrics) addMethods(services map[string]grpc.ServiceInfo) {
	labels := []string{"grpc_type", "grpc_service", "grpc_method"}
	started := m.counters("grpc_server_started_total", "Calls started.", labels...)
	received := m.counters("grpc_server_msg_received_total", "Messages received.", labels...)
	sent := m.counters("grpc_server_msg_sent_total", "Messages sent.", labels...)
	handled := m.counters("grpc_server_handled_total", "Calls ended, by status.", append(labels, "grpc_code")...)
	seconds := m.histograms("grpc_server_handling_seconds", "Time from a call's start to its end.", latencyBuckets[5:], labels...)
	for service, info := range services {
		for _, method := range info.Methods {
			values := []string{typeOf(method), service, method.Name}
			series := &methodMetrics{
				started:  started.WithLabelValues(values...),
				received: received.WithLabelValues(values...),
				sent:     sent.WithLabelValues(values...),
				seconds:  seconds.WithLabelValues(values...),
			}
			for code := range series.handled {
				series.handled[code] = handled.WithLabelValues(append(values, codes.Code(code).String())...)
			}
			m.methods["/"+service+"/"+method.Name] = series
		}
	}
}

func typeOf(method grpc.MethodInfo) string {
	switch {
	case method.IsClientStream: // no method streams from the client alone
		return "bidi_stream"
	case method.IsServerStream:
		return "server_stream"
	}
	return "unary"
}

// intercept counts and authenticates a call of any method around its handler.
func (s *Server) intercept(ctx context.Context, method string, handle func(context.Context, *methodMetrics) error) error {
	series, start := s.metrics.methods[method], time.Now()
	series.started.Inc()
	s.handshakes.sawCall(ctx)
	ctx, err := s.authenticate(ctx, method)
	if err == nil {
		err = handle(ctx, series)
	}
	series.handled[status.Code(err)].Inc()
	series.seconds.Observe(time.Since(start).Seconds())
	return err
}

func (s *Server) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	err = s.intercept(ctx, info.FullMethod, func(ctx context.Context, series *methodMetrics) error {
		series.received.Inc()
		response, err = handler(ctx, request)
		return count(series.sent, err)
	})
	return response, err
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.intercept(stream.Context(), info.FullMethod, func(ctx context.Context, series *methodMetrics) error {
		return handler(service, &interceptedStream{stream, ctx, series})
	})
}

// interceptedStream carries the caller's identity, and counts messages.
type interceptedStream struct {
	grpc.ServerStream
	ctx    context.Context
	series *methodMetrics
}

func (s *interceptedStream) Context() context.Context { return s.ctx }

func (s *interceptedStream) SendMsg(m any) error {
	return count(s.series.sent, s.ServerStream.SendMsg(m))
}

func (s *interceptedStream) RecvMsg(m any) error {
	return count(s.series.received, s.ServerStream.RecvMsg(m))
}

// count counts a message unless err says that it did not move.
func count(messages prometheus.Counter, err error) error {
	if err == nil {
		messages.Inc()
	}
	return err
}
