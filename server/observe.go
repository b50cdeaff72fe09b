package server

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// phase is a stretch of a call's life. Traces and the slow-call log both show them.
type phase int

const (
	phaseAdmission phase = iota // compiling, and waiting for memory or for another call's upload
	phaseUpload                 // receiving and checking the operands
	phaseQueue
	phaseCompute
	phaseReply
	phases
)

var phaseNames = [phases]string{"admission", "upload", "queue", "compute", "reply"}

// timeline records where a call's time goes.
type timeline struct {
	phase phase
	since time.Time
	spent [phases]time.Duration

	span  trace.Span // nil unless the call is sampled
	spans int        // under it so far
}

// maxSpans bounds the spans of one call, which a loop could otherwise make without end.
const maxSpans = 512

// incoming reads a trace's context from a call's metadata.
type incoming struct{ context.Context }

func (in incoming) Get(key string) string {
	return strings.Join(metadata.ValueFromIncomingContext(in, key), ",")
}
func (incoming) Set(string, string) {}
func (incoming) Keys() []string     { return nil }

// startTimeline is called when the header has arrived.
func (c *call) startTimeline() {
	c.arrived = time.Now()
	c.timeline.since = c.arrived
	if c.server.tracer == nil {
		return
	}
	parent := propagation.TraceContext{}.Extract(c.ctx, incoming{c.ctx})
	_, span := c.server.tracer.Start(parent, c.method[1:], trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(c.arrived))
	if span.IsRecording() {
		c.timeline.span = span
	}
}

// enter ends the present phase at the given time, and begins the next.
func (c *call) enter(next phase, at time.Time) {
	t := &c.timeline
	t.spent[t.phase] += at.Sub(t.since)
	if t.span != nil {
		span := c.addSpan(t.span, phaseNames[t.phase], t.since, at)
		if t.phase == phaseCompute && c.kernels != nil {
			for _, k := range c.kernels.kernels {
				c.addSpan(span, k.name, k.ended.Add(-k.took), k.ended, attribute.String("linalgd.dtype", k.dtype.String()))
			}
		}
	}
	t.phase, t.since = next, at
}

func (c *call) addSpan(parent trace.Span, name string, start, end time.Time, attributes ...attribute.KeyValue) trace.Span {
	if c.timeline.spans++; c.timeline.spans > maxSpans {
		return parent
	}
	_, span := c.server.tracer.Start(trace.ContextWithSpan(c.ctx, parent), name, trace.WithTimestamp(start), trace.WithAttributes(attributes...))
	span.End(trace.WithTimestamp(end))
	return span
}

// endTimeline reports a finished call to its tenant's metrics, its trace and, if it was slow, the log.
func (c *call) endTimeline(err error) {
	if c.arrived.IsZero() {
		return
	}
	now, t := time.Now(), &c.timeline
	c.enter(phaseReply, now)
	took, outcome := now.Sub(c.arrived), outcomeOf(c.ctx, err)
	compute := c.work.Compute
	if c.part != nil { // each call of a stack is told the whole stack's time
		compute /= time.Duration(max(c.outcome.BatchSize, 1))
	}
	c.tenant.metrics.observe(t, compute, err)
	deviceName := ""
	if c.outcome.BatchSize > 0 {
		deviceName = c.server.workers[c.outcome.Device].info.Name
	}
	if t.span != nil {
		t.span.SetAttributes(
			attribute.String("linalgd.identity", c.tenant.name), attribute.String("linalgd.outcome", outcome),
			attribute.String("linalgd.device", deviceName), attribute.Int("linalgd.batch_size", c.outcome.BatchSize),
			attribute.Bool("linalgd.background", c.background),
		)
		if err != nil {
			t.span.SetStatus(codes.Error, err.Error())
		}
		t.span.End(trace.WithTimestamp(now))
	}
	if slow := c.server.config.SlowCall; slow > 0 && took >= slow {
		c.logSlow(took, outcome, deviceName)
	}
}

func (c *call) logSlow(took time.Duration, outcome, deviceName string) {
	fields := []zap.Field{
		zap.String("method", path.Base(c.method)), zap.String("identity", c.tenant.name), zap.String("outcome", outcome),
		zap.String("device", deviceName), zap.Int("batch_size", c.outcome.BatchSize), zap.Duration("total", took),
	}
	for p, spent := range c.timeline.spent {
		fields = append(fields, zap.Duration(phaseNames[p], spent))
	}
	if c.timeline.span != nil {
		fields = append(fields, zap.Stringer("trace_id", c.timeline.span.SpanContext().TraceID()))
	}
	c.server.log.Warn("slow call", fields...)
}

// outcomeOf returns "OK", a reason, or the name of a gRPC code.
func outcomeOf(ctx context.Context, err error) string {
	if failure, ok := errors.AsType[*wire.Error](err); ok {
		return string(failure.Reason)
	}
	if err != nil && ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Code().String()
	}
	return status.Code(err).String()
}

// kernelLog is a [device.Reporter] that also remembers a batch's kernels, for its calls' traces.
type kernelLog struct {
	device.Reporter
	mu      sync.Mutex
	kernels []kernel
}

type kernel struct {
	name  string
	dtype tensor.DType
	took  time.Duration
	ended time.Time
}

// reporterFor returns the reporter for a batch, which is plain unless a call in it is traced.
func reporterFor(batch []*call, plain device.Reporter) device.Reporter {
	if !slices.ContainsFunc(batch, func(c *call) bool { return c.timeline.span != nil }) {
		return plain
	}
	log := &kernelLog{Reporter: plain}
	for _, c := range batch {
		c.kernels = log
	}
	return log
}

func (l *kernelLog) Kernel(name string, dtype tensor.DType, took time.Duration) {
	l.Reporter.Kernel(name, dtype, took)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.kernels) < maxSpans {
		l.kernels = append(l.kernels, kernel{name, dtype, took, time.Now()})
	}
}
