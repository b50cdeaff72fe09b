package server

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/version"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// latencyBuckets run from a microsecond to a minute, doubling.
var latencyBuckets = prometheus.ExponentialBuckets(1e-6, 2, 27)

// metrics are the server's instruments. No label takes a caller's text.
type metrics struct {
	registry *prometheus.Registry
	methods  map[string]*methodMetrics // by full name; fixed once serving starts

	received, sent               prometheus.Counter
	residentHits, residentMisses prometheus.Counter
	shed                         prometheus.Counter
	rejected                     map[wire.Reason]prometheus.Counter

	kernels, queueWait, batchSize *prometheus.HistogramVec
	copied, fallbacks             *prometheus.CounterVec

	tenantCalls, tenantCompute, tenantWait *prometheus.CounterVec
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		methods:  map[string]*methodMetrics{},
		rejected: map[wire.Reason]prometheus.Counter{},
	}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.kernels = m.histograms("linalgd_kernel_duration_seconds", "Compute time of a step, for one call or a batch.", latencyBuckets, "op", "device", "dtype")
	m.queueWait = m.histograms("linalgd_queue_wait_seconds", "Time from a call's operands being ready until a device took it.", latencyBuckets, "device")
	m.batchSize = m.histograms("linalgd_batch_size", "Calls in a batch.", prometheus.ExponentialBuckets(1, 2, 9), "device")
	m.copied = m.counters("linalgd_device_copied_bytes_total", "Bytes copied between the host and a device.", "device", "direction")
	m.fallbacks = m.counters("linalgd_device_fallbacks_total", "Calls rerun on the CPU after a device failed them.", "device")
	m.received = m.counters("linalgd_received_bytes_total", "Tensor bytes received.").WithLabelValues()
	m.sent = m.counters("linalgd_sent_bytes_total", "Tensor bytes sent.").WithLabelValues()
	m.residentHits = m.counters("linalgd_resident_hits_total", "Digests that calls named and the server had.").WithLabelValues()
	m.residentMisses = m.counters("linalgd_resident_misses_total", "Digests that calls named and had to upload.").WithLabelValues()
	m.shed = m.counters("linalgd_shed_total", "Calls refused as BUSY because they would have missed their deadlines.").WithLabelValues()
	m.tenantCalls = m.counters("linalgd_identity_calls_total", "Calls ended, by identity.", "identity", "outcome")
	m.tenantCompute = m.counters("linalgd_identity_compute_seconds_total", "Time in kernels, by identity.", "identity")
	m.tenantWait = m.counters("linalgd_identity_wait_seconds_total", "Time that calls waited for memory or a device, by identity.", "identity", "phase")
	rejected := m.counters("linalgd_rejected_total", "Calls that the server refused or failed.", "reason")
	for reason := range wire.Codes {
		m.rejected[reason] = rejected.WithLabelValues(strings.ToLower(string(reason)))
	}
	return m
}

func (m *metrics) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (m *metrics) histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

// watch adds the metrics that are read off a finished server at each scrape.
func (m *metrics) watch(s *Server) {
	m.addMethods(s.grpc.GetServiceInfo())
	add := promauto.With(m.registry)
	gauge := func(name, help string, labels prometheus.Labels, read func() int) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(read()) })
	}
	m.registry.MustRegister(tenantMemory{s})
	memory := s.memory
	gauge("linalgd_build_info", "Always 1.", prometheus.Labels{"version": version.String()}, func() int { return 1 })
	gauge("linalgd_memory_limit_bytes", "The memory limit.", nil, s.MemoryLimit)
	gauge("linalgd_memory_reserved_bytes", "Bytes of the limit held by calls and by resident and preloaded tensors.", nil,
		func() int { return memory.main.Used() + memory.express.Used() })
	gauge("linalgd_memory_idle_bytes", "Bytes of buffers kept for reuse.", nil, memory.pool.Idle)
	gauge("linalgd_admission_waiting_calls", "Calls waiting for memory.", nil, memory.main.Waiting)
	gauge("linalgd_resident_tensors", "Tensors kept by digest.", nil, func() int { return memory.residents.Usage().Entries })
	gauge("linalgd_resident_bytes", "Bytes of the limit held by tensors kept by digest.", nil, func() int { return memory.residents.Usage().Bytes })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "linalgd_resident_evictions_total", Help: "Resident tensors dropped to make room."},
		func() float64 { return float64(memory.residents.Usage().Evictions) })

	for i, w := range s.workers {
		labels := prometheus.Labels{"device": w.info.Name}
		gauge("linalgd_queue_depth", "Calls waiting for a device.", labels, func() int { return s.scheduler.Queued(i) })
		gauge("linalgd_device_healthy", "1 until the device fails, then 0.", labels, func() int {
			if w.lost.Load() {
				return 0
			}
			return 1
		})
		gauge("linalgd_device_memory_bytes", "Bytes taken of a device's own memory; 0 for the CPU.", labels, func() int {
			if keeper, ok := w.device.(device.Keeper); ok {
				return keeper.MemoryInUse()
			}
			return 0
		})
	}
}

// deviceMetrics is one device's share, and its [device.Reporter].
type deviceMetrics struct {
	name                        string
	kernels                     *prometheus.HistogramVec
	queueWait, batchSize        prometheus.Observer
	toDevice, toHost, fallbacks prometheus.Counter
}

func (m *metrics) forDevice(name string) *deviceMetrics {
	return &deviceMetrics{
		name:      name,
		kernels:   m.kernels,
		queueWait: m.queueWait.WithLabelValues(name),
		batchSize: m.batchSize.WithLabelValues(name),
		toDevice:  m.copied.WithLabelValues(name, "to_device"),
		toHost:    m.copied.WithLabelValues(name, "to_host"),
		fallbacks: m.fallbacks.WithLabelValues(name),
	}
}

func (d *deviceMetrics) Kernel(name string, dtype tensor.DType, took time.Duration) {
	d.kernels.WithLabelValues(name, d.name, dtype.String()).Observe(took.Seconds())
}

func (d *deviceMetrics) Copied(toDevice, toHost int) {
	d.toDevice.Add(float64(toDevice))
	d.toHost.Add(float64(toHost))
}
