//go:build deploy

package deploy_test

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
)

// testManual follows docs/kubernetes.md from the installation to a first call.
// No pod runs, so a daemon with the pod's arguments and Secrets stands for one.
func testManual(t *testing.T, cluster shell) {
	page := readFile(t, "../docs/kubernetes.md")
	shown := func(start string) string {
		match := regexp.MustCompile("(?s)```sh\n(" + start + ".*?)```").FindStringSubmatch(page)
		if match == nil {
			t.Fatalf("the manual has no block that starts with %q", start)
		}
		return match[1]
	}
	folder := t.TempDir()
	check(t, os.CopyFS(filepath.Join(folder, "deploy", chart), os.DirFS(chart)))
	follow := func(script string) string {
		return cluster.run(t, "bash", "-e", "-o", "pipefail", "-c", `cd "$1"; PATH=$2:$PATH; `+script,
			"bash", folder, filepath.Dir(daemontest.Ctl(t)))
	}

	install := strings.TrimSpace(shown("helm install"))
	notes := follow(install)
	n := namespace{cluster, t, "math"}
	m := n.installed()
	withGPU := manifestOf(decode[object](t, follow(strings.Replace(install, "install", "template", 1)+" --set gpus=1")))
	for _, image := range []string{m.pod(t).Containers[0].Image, withGPU.pod(t).Containers[0].Image} {
		equal(t, "the manual building "+image, strings.Contains(shown("docker build"), " -t "+image+" "), true)
	}

	connect := shown("kubectl")
	for line := range strings.Lines(connect) {
		equal(t, "the chart's notes showing "+line, strings.Contains(notes, strings.TrimSpace(line)), true)
	}
	// Forwarding needs a kubelet. Its Service must have the port, and the daemon's own takes its place.
	forward := regexp.MustCompile(`(?m)^kubectl .*port-forward (\S+) (\d+) &$`).FindStringSubmatch(connect)
	if forward == nil {
		t.Fatal("the manual forwards no port")
	}
	equal(t, "the port of "+forward[1], n.kubectl("get", forward[1], "--output=jsonpath={.spec.ports[*].port}"), forward[2])
	d := m.start(t)
	local := strings.Replace(d.Address, "127.0.0.1", "localhost", 1)
	info := follow(strings.NewReplacer(forward[0], "", "localhost:"+forward[2], local).Replace(connect))
	equal(t, "info showing the chart's memory limit", strings.Contains(info, "up to 3.1 GiB"), true)

	c, err := dialAsShown(d.Address, []byte(readFile(t, folder+"/ca.crt")), []byte(readFile(t, folder+"/token")))
	check(t, err)
	defer c.Close()
	_, err = c.Exp(t.Context(), matrix(t))
	check(t, err)
}

// dialAsShown holds the manual's Go.
func dialAsShown(target string, caCrt, token []byte) (*client.Client, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caCrt)
	c, err := client.New(target, client.WithTLS(&tls.Config{RootCAs: roots}), client.WithToken(string(token)))
	return c, err
}
