package server

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// tenantMetrics is one identity's series.
type tenantMetrics struct {
	label                 string
	succeeded, failed     prometheus.Counter
	compute               prometheus.Counter
	memoryWait, queueWait prometheus.Counter
}

// forTenant labels a token's holder by its name. Only the operator can add such
// names, so all other callers share the label "other".
func (m *metrics) forTenant(id identity) *tenantMetrics {
	label := strings.ToValidUTF8(id.name, "?")
	if id.name == "" || id.certificate != "" {
		label = "other"
	}
	return &tenantMetrics{
		label:      label,
		succeeded:  m.tenantCalls.WithLabelValues(label, "succeeded"),
		failed:     m.tenantCalls.WithLabelValues(label, "failed"),
		compute:    m.tenantCompute.WithLabelValues(label),
		memoryWait: m.tenantWait.WithLabelValues(label, phaseNames[phaseAdmission]),
		queueWait:  m.tenantWait.WithLabelValues(label, phaseNames[phaseQueue]),
	}
}

func (m *tenantMetrics) observe(t *timeline, compute time.Duration, err error) {
	if err == nil {
		m.succeeded.Inc()
	} else {
		m.failed.Inc()
	}
	m.compute.Add(compute.Seconds())
	m.memoryWait.Add(t.spent[phaseAdmission].Seconds())
	m.queueWait.Add(t.spent[phaseQueue].Seconds())
}

// tenantMemory reads the identities' accounts at each scrape.
type tenantMemory struct{ server *Server }

var tenantMemoryDesc = prometheus.NewDesc("linalgd_identity_memory_bytes", "Bytes held by calls and resident tensors, by identity.", []string{"identity"}, nil)

func (tenantMemory) Describe(out chan<- *prometheus.Desc) { out <- tenantMemoryDesc }

func (m tenantMemory) Collect(out chan<- prometheus.Metric) {
	held := map[string]int{}
	for _, value := range m.server.tenants.Range {
		t := value.(*tenant)
		held[t.metrics.label] += t.account.Held()
	}
	for label, bytes := range held {
		out <- prometheus.MustNewConstMetric(tenantMemoryDesc, prometheus.GaugeValue, float64(bytes), label)
	}
}
