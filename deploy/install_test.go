//go:build deploy

package deploy_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	run := func(name string, test func(*testing.T, namespace)) {
		t.Run(name, func(t *testing.T) { test(t, cluster.namespace(t, name)) })
	}
	run("placement", testPlacement) // first, while the nodes are empty
	run("gpus", testGPUPlacement)
	run("variants", testVariants)
	run("faults", testFaults)
	run("upgrades", testUpgrades)
	run("autoscaling", testAutoscaling)
	run("own-secrets", testOwnSecrets)
	t.Run("manual", func(t *testing.T) { testManual(t, cluster) })
}

func testVariants(t *testing.T, n namespace) {
	files, err := filepath.Glob("testdata/values/*.yaml")
	check(t, err)
	variants := []string{"", "gpus: 1", "replicas: 0"}
	for _, file := range files {
		variants = append(variants, readFile(t, file))
	}
	for _, values := range variants {
		check(t, n.admit(n.helm(values, "template", "linalgd")))
	}
	everything := readFile(t, "testdata/values/everything.yaml")
	for _, release := range []string{"true", "v1.2", strings.Repeat("x", 53)} {
		check(t, n.admit(n.helm(everything, "template", release)))
	}

	// Every optional object can come and go in an upgrade.
	const optional = "grpcroutes,backendtlspolicies,servicemonitors,prometheusrules,networkpolicies,horizontalpodautoscalers"
	n.helm("", "install", "linalgd")
	n.helm(everything, "upgrade", "linalgd")
	equal(t, "the number of optional objects", len(n.get(optional)), 6)
	n.helm("", "upgrade", "--reset-values", "linalgd")
	equal(t, "the number of optional objects left", len(n.get(optional)), 0)
}

// testFaults shows that admit can fail, for each kind of check that it stands for.
func testFaults(t *testing.T, n namespace) {
	good := n.helm(readFile(t, "testdata/values/everything.yaml"), "template", "linalgd")
	for _, fault := range []struct{ old, new, cause string }{
		{"allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "violate PodSecurity"},
		{"runAsNonRoot: true", "runAsNonRoot: false", "violate PodSecurity"},
		{"readinessProbe:", "readynessProbe:", "unknown field"},
		{"containerPort: 7070", "containerPort: 70700", "between 1 and 65535"},
		{"service: linalg.v1.Linalg", "service: /linalg.v1.Linalg/", "service must only contain valid characters"},
		{"caCertificateRefs:", "caRefs:", "unknown field"},
		{"interval: 15s", "interval: often", "spec.endpoints[0].interval"},
		{"for: 5m", "for: long", "spec.groups[0].rules[0].for"},
	} {
		refused(t, n.admit(strings.Replace(good, fault.old, fault.new, 1)), fault.cause)
	}
}

func testPlacement(t *testing.T, n namespace) {
	n.helm("", "install", "linalgd")
	equal(t, "the nodes", fmt.Sprint(n.placements(2)), "[large small]")
	n.kubectl("wait", "poddisruptionbudget/linalgd", "--for=jsonpath={.status.expectedPods}=2")

	m := n.installed()
	for name, headless := range map[string]bool{"Service/linalgd": false, "Service/linalgd-headless": true} {
		service := specOf[struct {
			ClusterIP string
			Selector  map[string]string
		}](t, m, name)
		var selector []string
		for label, value := range service.Selector {
			selector = append(selector, label+"="+value)
		}
		equal(t, "the pods of "+name, len(n.get("pods", "--selector="+strings.Join(selector, ","))), 2)
		equal(t, name+" being headless", service.ClusterIP == "None", headless)
	}
}

func testGPUPlacement(t *testing.T, n namespace) {
	n.helm("gpus: 1", "install", "linalgd")
	equal(t, "the nodes", fmt.Sprint(n.placements(2)), "[gpu gpu]")
}

func testUpgrades(t *testing.T, n namespace) {
	upgrade := func(values string) manifest {
		n.helm("replicas: 0\n"+values, "upgrade", "--install", "linalgd")
		return n.installed()
	}
	const host = "linalgd-headless.upgrades.svc"
	first := upgrade("")
	second := upgrade("drain: {timeoutSeconds: 60}")
	for _, name := range []string{"ca", "tls", "tokens", "client"} {
		name = "Secret/linalgd-" + name
		equal(t, name+" being kept", len(first[name].Data) > 0 && maps.Equal(first[name].Data, second[name].Data), true)
	}
	check(t, square(t, second.start(t), first.credentials(t, host)...))

	// More names need a new certificate, which the first clients still trust.
	d := upgrade("tls: {extraNames: [linalg.example.com, 192.0.2.7]}\nclusterDomain: example.org").start(t)
	for _, name := range []string{host, host + ".example.org", "linalg.example.com", "192.0.2.7"} {
		check(t, square(t, d, first.credentials(t, name)...))
	}

	// The manual's way to replace the token, and then the authority.
	n.kubectl("delete", "secret", "linalgd-client")
	third := upgrade("")
	d = third.start(t)
	check(t, square(t, d, third.credentials(t, host)...))
	refused(t, square(t, d, first.credentials(t, host)...), "does not know this token")

	n.kubectl("delete", "secret", "linalgd-ca")
	fourth := upgrade("")
	d = fourth.start(t)
	check(t, square(t, d, fourth.credentials(t, host)...))
	refused(t, square(t, d, third.credentials(t, host)...), "unknown authority")
}

// An upgrade must leave the count alone, both when it turns autoscaling on and
// after the autoscaler has changed it.
func testAutoscaling(t *testing.T, n namespace) {
	const on = "{replicas: 3, autoscaling: {enabled: true}}"
	count := func() string { return n.kubectl("get", "deployment/linalgd", "--output=jsonpath={.spec.replicas}") }
	n.helm("replicas: 3", "install", "linalgd")
	n.helm(on, "upgrade", "linalgd")
	equal(t, "the replicas once autoscaling is on", count(), "3")
	n.kubectl("scale", "deployment/linalgd", "--replicas=5")
	n.helm(on, "upgrade", "linalgd")
	equal(t, "the replicas after scaling and an upgrade", count(), "5")
}

func testOwnSecrets(t *testing.T, n namespace) {
	servers, callers := daemontest.NewAuthority(t, "servers"), daemontest.NewAuthority(t, "callers")
	server := servers.Issue("linalgd")
	n.kubectl("create", "secret", "tls", "server", "--cert="+server.CertFile, "--key="+server.KeyFile)
	n.kubectl("create", "secret", "generic", "callers", "--from-file=ca.crt="+callers.CertFile)
	n.kubectl("create", "secret", "generic", "tokens", "--from-literal=tokens=search:first\nbatch:second")
	n.kubectl("create", "configmap", "matrices", "--from-literal=ones.csv=1,1\n1,1")
	n.helm(readFile(t, "testdata/values/own-secrets.yaml"), "install", "--set=replicas=0", "linalgd")
	equal(t, "the number of generated Secrets", len(n.get("secrets", "--selector=app.kubernetes.io/name=linalgd")), 0)

	d := n.installed().start(t)
	mutual, token := client.WithTLS(servers.ClientTLS(callers.Issue("batch"))), client.WithToken("second")
	c := daemontest.Connect(t, client.New, d.Address, mutual, token)
	ones, err := c.Preloaded(t.Context(), "ones")
	check(t, err)
	sum, err := c.Add(t.Context(), ones, matrix(t))
	check(t, err)
	values, err := tensor.Values[float64](sum)
	check(t, err)
	equal(t, "the sum", fmt.Sprint(values), "[2 3 4 5]")

	refused(t, square(t, d, mutual), "needs a bearer token")
	if square(t, d, client.WithTLS(servers.ClientTLS()), token) == nil {
		t.Error("a call with no client certificate succeeded")
	}
}
