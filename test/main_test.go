//go:build unix

package test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func TestMain(m *testing.M) { daemontest.Main(m) }

// slow marks a test that takes many seconds, above all under the race detector.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow")
	}
}

func start(t testing.TB, flags ...string) *daemontest.Daemon {
	t.Helper()
	return daemontest.Start(t, daemontest.Config{Flags: flags})
}

// patient returns a context that turns a hang into a failure.
func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), daemontest.Patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for what only a mistake in a test could make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tempFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	daemontest.WriteFile(t, path, []byte(text))
	return path
}

// socketFolder is short, since a socket's path holds only about 100 bytes.
func socketFolder(t testing.TB) string {
	folder := must(os.MkdirTemp("", "s")) //nolint:usetesting // t.TempDir has the test's name in it
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}

func awaitMetric(t testing.TB, d *daemontest.Daemon, name string, want float64, labels ...string) {
	t.Helper()
	daemontest.Eventually(t, name+" to settle", func() bool { return d.Metric(name, labels...) == want })
}

// served counts the computing calls that a daemon has answered.
func served(d *daemontest.Daemon) float64 {
	return d.Metric("grpc_server_handled_total", `grpc_service="linalg.v1.Linalg"`, `grpc_type="bidi_stream"`, `grpc_code="OK"`)
}

// connect returns a client that is closed when the test ends.
func connect(t testing.TB, target string, options ...client.Option) *client.Client {
	t.Helper()
	return daemontest.Connect(t, client.New, target, options...)
}
