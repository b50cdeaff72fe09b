//go:build deploy

package deploy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
	"github.com/linalgd/linalgd/tensor"
)

func matrix(t testing.TB) *tensor.Dense {
	t.Helper()
	a, err := tensor.New([]float64{1, 2, 3, 4}, 2, 2)
	check(t, err)
	return a
}

// square makes one call, and checks the answer if there is one.
func square(t testing.TB, d *daemontest.Daemon, options ...client.Option) error {
	t.Helper()
	product, err := daemontest.Connect(t, client.New, d.Address, append(options, client.WithAttempts(1))...).AddMM(t.Context(), matrix(t), matrix(t))
	if err == nil {
		values, err := tensor.Values[float64](product)
		check(t, err)
		equal(t, "the product", fmt.Sprint(values), "[7 10 15 22]")
	}
	return err
}

func TestChartLints(t *testing.T) {
	t.Parallel()
	newShell(t).run(t, "helm", "lint", "--strict", chart)
}

func TestChartIsSecureByDefault(t *testing.T) {
	t.Parallel()
	m := render(t, "")
	d := m.start(t)
	for _, service := range []string{"linalgd", "linalgd-headless"} {
		equal(t, "the kind of "+service, m["Service/"+service].Kind, "Service")
		for _, suffix := range []string{"", ".math", ".math.svc", ".math.svc.cluster.local", ".math.svc.cluster.local."} {
			check(t, square(t, d, m.credentials(t, service+suffix)...))
		}
	}
	for _, forwarded := range []string{"localhost", "127.0.0.1", "::1"} {
		check(t, square(t, d, m.credentials(t, forwarded)...))
	}

	own, other := m.credentials(t, "linalgd"), render(t, "").credentials(t, "linalgd")
	refused(t, square(t, d, m.credentials(t, "linalgd.elsewhere")...), "certificate is valid for")
	refused(t, square(t, d, other[0], own[1]), "unknown authority")
	refused(t, square(t, d, own[0], other[1]), "does not know this token")
	refused(t, square(t, d, own[0]), "needs a bearer token")
	if square(t, d, own[1]) == nil {
		t.Error("a call without TLS succeeded")
	}
}

func TestChartWithoutTLS(t *testing.T) {
	t.Parallel()
	m := render(t, "tls: {enabled: false}")
	d := m.start(t)
	check(t, square(t, d, client.WithToken(m.file(t, "Secret/linalgd-client", "token"))))
	refused(t, square(t, d), "needs a bearer token")

	open := "{tls: {enabled: false}, tokens: {enabled: false}, extraArgs: [--allow-unauthenticated]}"
	check(t, square(t, render(t, open).start(t)))
}

func TestChartPortsProbesAndDrain(t *testing.T) {
	t.Parallel()
	m := render(t, "drain: {delaySeconds: 600, timeoutSeconds: 90}")
	p := m.pod(t)
	c := p.Containers[0]
	equal(t, "the ports", fmt.Sprint(c.Ports), fmt.Sprintf("[{grpc %s} {metrics %s}]", c.flag("listen")[1:], c.flag("metrics-listen")[1:]))
	equal(t, "service links being off", p.EnableServiceLinks != nil && !*p.EnableServiceLinks, true)
	equal(t, "the drain", c.flag("drain-delay")+" "+c.flag("drain-timeout"), "600s 90s")
	if grace := time.Duration(p.TerminationGracePeriodSeconds) * time.Second; grace <= 690*time.Second {
		t.Errorf("a grace period of %v would cut the drain short", grace)
	}

	d := m.start(t)
	probe := func(get struct{ Path, Port string }) int {
		equal(t, "the port of "+get.Path, get.Port, "metrics")
		status, _ := d.Get(get.Path)
		return status
	}
	equal(t, "the startup probe", probe(c.StartupProbe.HTTPGet), http.StatusOK)
	equal(t, "the readiness probe", probe(c.ReadinessProbe.HTTPGet), http.StatusOK)
	d.Signal(syscall.SIGTERM)
	d.AwaitLog("draining")
	equal(t, "the readiness probe while draining", probe(c.ReadinessProbe.HTTPGet), http.StatusServiceUnavailable)
	equal(t, "the liveness probe while draining", probe(c.LivenessProbe.HTTPGet), http.StatusOK)
}

func TestChartMemoryLimit(t *testing.T) {
	t.Parallel()
	const mib = 1 << 20
	for quantity, bytes := range map[string]float64{
		"4Gi": 4 << 30, "2.5Gi": 5 << 29, "3000Mi": 3000 * mib, "1Ti": 1 << 40, "4194304Ki": 4 << 30,
		"3G": 3e9, "2500M": 25e8, "1.5T": 15e11, "3000000k": 3e9, "4294967296": 4 << 30, `"4294967296"`: 4 << 30,
	} {
		for gpus, headroom := range []float64{128, 1664, 2176} {
			c := render(t, fmt.Sprintf("{gpus: %d, resources: {limits: {memory: %s}}}", gpus, quantity)).pod(t).Containers[0]
			var limit float64
			_, err := fmt.Sscanf(c.flag("memory-limit"), "%fMiB", &limit)
			check(t, err)
			if spare := bytes/mib - 1.25*limit - headroom; spare < 0 || spare > 3 {
				t.Errorf("%s with %d GPUs: a limit of %v MiB leaves %v MiB spare", quantity, gpus, limit, spare)
			}
		}
	}
	equal(t, "the default limit", render(t, "").start(t).Metric("linalgd_memory_limit_bytes"), 3174*mib)
	equal(t, "a limit in extraArgs", render(t, "extraArgs: [--memory-limit, 1GiB]").start(t).Metric("linalgd_memory_limit_bytes"), 1<<30)
}

func TestChartGPUs(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"":                                 "linalgd:0.1.0 cpu map[memory:4Gi]",
		"gpus: 2":                          "linalgd:0.1.0-cuda cpu,cuda map[memory:4Gi nvidia.com/gpu:2]",
		"{gpus: 1, image: {tag: nightly}}": "linalgd:nightly cpu,cuda map[memory:4Gi nvidia.com/gpu:1]",
		"{gpus: 1, resources: {limits: {nvidia.com/mig-1g.10gb: 1}}}": "linalgd:0.1.0-cuda cpu,cuda map[memory:4Gi nvidia.com/mig-1g.10gb:1]",
	} {
		c := render(t, values).pod(t).Containers[0]
		equal(t, values, fmt.Sprint(c.Image, " ", c.flag("devices"), " ", c.Resources.Limits), want)
	}
}

func TestChartRoute(t *testing.T) {
	t.Parallel()
	m := render(t, "grpcRoute: {enabled: true, parentRefs: [{name: edge}]}")
	route := specOf[struct {
		Rules []struct {
			Matches     []struct{ Method struct{ Service string } }
			BackendRefs []struct{ Name string }
		}
	}](t, m, "GRPCRoute/linalgd")
	equal(t, "the rules", fmt.Sprint(route.Rules), fmt.Sprintf("[{[{{%s}}] [{linalgd}]}]", pb.Linalg_ServiceDesc.ServiceName))

	// Connect as the policy tells a gateway to.
	policy := specOf[struct {
		Validation struct {
			Hostname          string
			CACertificateRefs [1]struct{ Kind, Name string }
		}
	}](t, m, "BackendTLSPolicy/linalgd").Validation
	authority := m.file(t, policy.CACertificateRefs[0].Kind+"/"+policy.CACertificateRefs[0].Name, "ca.crt")
	check(t, square(t, m.start(t), client.WithTLS(trust(t, authority, policy.Hostname)), client.WithToken(m.file(t, "Secret/linalgd-client", "token"))))
}

func TestChartNetworkPolicy(t *testing.T) {
	t.Parallel()
	for peers, want := range map[string]string{
		"":                          "[{[map[podSelector:map[]]] [{7070}]} {[map[namespaceSelector:map[]]] [{7071}]}]",
		"clients: []":               "[{[map[namespaceSelector:map[]]] [{7071}]}]",
		"clients: [], scrapers: []": "[]",
	} {
		policy := specOf[struct {
			Ingress []struct {
				From  []any
				Ports []struct{ Port int }
			}
		}](t, render(t, "networkPolicy: {enabled: true, "+peers+"}"), "NetworkPolicy/linalgd")
		equal(t, "the ingress for "+peers, fmt.Sprint(policy.Ingress), want)
	}
}

func TestChartMonitoring(t *testing.T) {
	t.Parallel()
	text, err := newShell(t).try(readFile(t, "testdata/values/everything.yaml"), "helm", "template", "a", chart, "--namespace=math", "--values=-")
	check(t, err)
	m := manifestOf(decode[object](t, text))
	equal(t, "the dashboard", m.file(t, "ConfigMap/a-linalgd-dashboard", "linalgd.json"), readFile(t, dashboardFile))

	monitor := specOf[struct {
		Selector  struct{ MatchLabels map[string]string }
		Endpoints [1]struct {
			Relabelings [1]struct{ Replacement string }
		}
	}](t, m, "ServiceMonitor/a-linalgd")
	for service, want := range map[string]bool{"a-linalgd": false, "a-linalgd-headless": true} {
		selected := true
		for label, value := range monitor.Selector.MatchLabels {
			selected = selected && m["Service/"+service].Metadata.Labels[label] == value
		}
		equal(t, "the scraping of "+service, selected, want)
	}

	scope := fmt.Sprintf(`{job=%q, namespace="math"`, monitor.Endpoints[0].Relabelings[0].Replacement)
	rules := specOf[ruleFile](t, m, "PrometheusRule/a-linalgd").Groups[0].Rules
	equal(t, "the number of rules", len(rules), len(alertRules(t)))
	for _, rule := range rules {
		if slices.ContainsFunc(selectors.FindAllString(rule.Expr, -1), func(s string) bool { return !strings.Contains(s, scope) }) {
			t.Errorf("%s looks beyond its release: %s", rule.Alert, rule.Expr)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	const route = "grpcRoute: {enabled: true, parentRefs: [{name: edge}]}"
	for values, cause := range map[string]string{
		"gpu: 1":                                   "'gpu' not allowed",
		"gpus: true":                               "/gpus",
		"replicas: -1":                             "/replicas",
		"image: {tag: 1.10}":                       "/image/tag",
		"tls: {secret: mine}":                      "'secret' not allowed",
		"tls: {extraNames: ['example.com:443']}":   "/tls/extraNames/0",
		"tls: {extraNames: [127.0.0.300]}":         "error parsing ip",
		"drain: {delaySeconds: 5s}":                "/drain/delaySeconds",
		"preload: {volume: {claimName: matrices}}": "/preload/volume/claimName",
		"resources: {limits: {memory: null}}":      "memory",
		"resources: {limits: {memory: 4GB}}":       "/resources/limits/memory",
		"resources: {limits: {memory: 512m}}":      "/resources/limits/memory",
		"resources: {limits: {memory: 128Mi}}":     "at least 192Mi",
		"gpus: 8":                                  "at least 5312Mi",
		"resources: {limits: {nvidia.com/gpu: 1}}": "set gpus",
		"tokens: {enabled: false}":                 "nothing would authenticate",
		"tokens: {enabled: false, secretName: a}":  "needs tokens.enabled",
		"grpcRoute: {enabled: true}":               "must name a Gateway",
		"prometheusRule: {enabled: true}":          "needs serviceMonitor.enabled",

		"tls: {enabled: false, clientCASecretName: a}":                            "need tls.enabled",
		"{replicas: 9, autoscaling: {enabled: true}}":                             "from 1 to autoscaling.maxReplicas",
		"{replicas: 0, autoscaling: {enabled: true}}":                             "from 1 to autoscaling.maxReplicas",
		"{tls: {secretName: a}, " + route + "}":                                   "caConfigMapName",
		"{tls: {clientCASecretName: a}, tokens: {enabled: false}, " + route + "}": "through a gateway",
	} {
		t.Run(values, func(t *testing.T) {
			_, err := tryRender(t, values)
			refused(t, err, cause)
		})
	}
}
