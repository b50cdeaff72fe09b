//go:build unix

package test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

func expectExit(t *testing.T, config daemontest.Config, status int, text string) {
	t.Helper()
	p := daemontest.Launch(t, config)
	if got := p.Wait(); got != status || !strings.Contains(p.Log(), text) || strings.Contains(p.Log(), "goroutine ") {
		t.Errorf("%v %v: exit status %d, want %d and %q in:\n%s", config.Env, config.Flags, got, status, text, p.Log())
	}
}

func TestExitStatus(t *testing.T) {
	taken, junk := start(t), tempFile(t, "junk", "# nothing\n")
	for _, c := range []struct {
		flags  string
		status int
		text   string
	}{
		{"--help", 0, "--memory-limit SIZE"},
		{"--version", 0, "linalgd version"},
		{"--nonsense", 2, "nonsense"},
		{"serve", 2, `unexpected argument "serve"`},
		{"--memory-limit 8", 2, "at least 1MiB"},
		{"--drain-delay -1s", 2, "at least 0s"},
		{"--stall-timeout 0s", 2, "at least 1ms"},
		{"--log-level loud", 2, "loud"},
		{"--devices tpu", 1, `"tpu" is not cpu`},
		{"--devices cuda", 1, "--devices cuda: "},
		{"--listen 7070", 1, "--listen: "},
		{"--listen unix:", 1, "needs a path"},
		{"--listen " + taken.Address, 1, "--listen: "},
		{"--metrics-listen " + taken.Address, 1, "--metrics-listen: "},
		{"--preload " + junk + ".absent", 1, "junk.absent"},
		{"--tls-cert " + junk, 1, "go together"},
		{"--tls-client-ca " + junk, 1, "needs both"},
		{"--tls-cert " + junk + " --tls-key " + junk, 1, "TLS from " + junk},
		{"--token-file " + junk, 1, "holds no line"},
		{"--token-file " + junk + ".absent", 1, "junk.absent"},
		// Devices are opened after the rule is applied and before anything is bound,
		// so a wrong one keeps these off the network whatever the rule says.
		{"--devices tpu --listen :0", 1, "reaches beyond loopback"},
		{"--devices tpu --listen :0 --allow-unauthenticated", 1, `"tpu" is not cpu`},
	} {
		expectExit(t, daemontest.Config{Flags: strings.Fields(c.flags)}, c.status, c.text)
	}
	expectExit(t, daemontest.Config{Env: []string{"LINALGD_MEMORY_LIMIT=lots"}}, 2, "LINALGD_MEMORY_LIMIT")
	expectExit(t, daemontest.Config{Env: []string{"LINALGD_DRAIN_TIMEOUT=-1s"}}, 2, "at least 0s")
}

func TestFlagsOverrideVariables(t *testing.T) {
	env := []string{"LINALGD_MEMORY_LIMIT=64MiB", "LINALGD_PPROF=true"}
	for _, c := range []struct {
		flags []string
		limit float64
		pprof int
	}{
		{nil, 64 * mib, http.StatusOK},
		{[]string{"--memory-limit", "32MiB", "--pprof=false"}, 32 * mib, http.StatusNotFound},
	} {
		d := daemontest.Start(t, daemontest.Config{Env: env, Flags: c.flags})
		pprof, _ := d.Get("/debug/pprof/")
		if limit := d.Metric("linalgd_memory_limit_bytes"); limit != c.limit || pprof != c.pprof {
			t.Errorf("%v: the limit is %v, and profiles answer %d", c.flags, limit, pprof)
		}
	}
}

func TestUnixSocket(t *testing.T) {
	path := filepath.Join(socketFolder(t), "s")
	config := daemontest.Config{Listen: "unix:" + path}
	first := daemontest.Start(t, config)
	expectExit(t, config, 1, "in use")
	check(t, smallCall(patient(t), connect(t, first.Address)))

	first.Kill() // and leaves its socket behind
	second := daemontest.Start(t, daemontest.Config{Listen: "unix://" + path})
	check(t, sum(mib, false)(patient(t), connect(t, second.Address), seeded(0)))
	status := second.Stop()
	if _, err := os.Lstat(path); status != 0 || !os.IsNotExist(err) {
		t.Errorf("exit status %d; the socket: %v", status, err)
	}

	daemontest.WriteFile(t, path, []byte("precious"))
	expectExit(t, config, 1, "in use")
	if string(must(os.ReadFile(path))) != "precious" {
		t.Error("a file in the socket's place was changed")
	}
}

func TestPreload(t *testing.T) {
	folder, matrix := t.TempDir(), must(tensor.New([]float64{1, 2, 3, 4}, 2, 2))
	in := func(name string) string { return filepath.Join(folder, name) }
	// A Kubernetes volume is links into a hidden folder.
	check(t, os.Mkdir(in("..data"), 0o700))
	check(t, os.Symlink("..data/linked.npy", in("linked.npy")))
	for _, file := range []string{"..data/linked.npy", ".hidden.npy", "a.b.npy", "zipped.mtx.gz", "UPPER.CSV", "text.txt", "at 12:30.npz", "weights.safetensors"} {
		check(t, tensorfile.Write(in(file), matrix))
	}
	daemontest.WriteFile(t, in("README.md"), nil)

	d := start(t, "--preload", folder)
	c := connect(t, d.Address)
	info, err := c.Info(patient(t))
	check(t, err)
	if names := slices.Sorted(maps.Keys(info.Preloaded)); !slices.Equal(names, []string{"UPPER", "a.b", "at 12:30", "linked", "text", "weights", "zipped"}) {
		t.Errorf("preloaded %q", names)
	}
	for name, stored := range info.Preloaded {
		product, err := c.AddMM(patient(t), matrix, stored)
		check(t, err)
		check(t, expect(name, product, []float64{7, 10, 15, 22}))
	}
	d.AwaitLog("README.md")
}

func TestAPreloadIsInMemoryOnce(t *testing.T) {
	slow(t)
	folder := t.TempDir()
	check(t, tensorfile.Write(filepath.Join(folder, "base.npy"), must(tensor.Zeros(tensor.Uint8, 200*mib))))
	if peak := start(t, "--preload", folder, "--memory-limit", "256MiB").PeakMemory(); peak > 300*mib {
		t.Errorf("a preload of 200 MiB took %d MiB", peak/mib)
	}
}

func TestBadPreloadStopsTheStart(t *testing.T) {
	zeros := func(bytes int) func(string) error {
		return func(path string) error { return tensorfile.Write(path, must(tensor.Zeros(tensor.Uint8, 1, bytes))) }
	}
	text := func(text string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(text), 0o600) }
	}
	for _, c := range []struct {
		file   string
		create func(path string) error
		text   string
	}{
		{"cut.npy", text("\x93NUMPY\x01"), "cut.npy"},
		{"ragged.csv", text("1,2\n3\n"), "ragged.csv"},
		{"vast.mtx", text("%%MatrixMarket matrix coordinate real general\n2000000000 2 0\n"), "vast.mtx"},
		{"dangling.npy", func(path string) error { return os.Symlink("absent", path) }, "dangling.npy"},
		{"pipe.npy", func(path string) error { return syscall.Mkfifo(path, 0o600) }, "not a regular file"},
		{"over.npy", zeros(5 * mib), "of the memory limit is left"},
		{"second.npy", zeros(2 * mib), "of the memory limit is left"},
		{"first.csv", text("1\n"), "the name is taken"},
	} {
		folder := t.TempDir()
		check(t, zeros(2*mib)(filepath.Join(folder, "first.npy")))
		check(t, c.create(filepath.Join(folder, c.file)))
		expectExit(t, daemontest.Config{Flags: []string{"--preload", folder, "--memory-limit", fmt.Sprint(4 * mib)}}, 1, c.text)
	}
}
