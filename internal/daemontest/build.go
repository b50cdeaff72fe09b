// Package daemontest runs linalgd as a real process, on loopback, for tests.
package daemontest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const commands = "github.com/linalgd/linalgd/cmd/"

var buildFolder string

// Main is the TestMain of a package that uses [Binary] or [Ctl], or a [Config]
// without a binary. It removes the binaries afterwards.
func Main(m *testing.M) {
	var err error
	if buildFolder, err = os.MkdirTemp("", "linalgd-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildFolder)
	m.Run()
}

// Binary returns the path of cmd/linalgd, which it builds on first use.
func Binary(t testing.TB) string {
	t.Helper()
	return built(t, daemonBinary)
}

// Ctl returns the path of cmd/linalgctl, which it builds on first use.
func Ctl(t testing.TB) string {
	t.Helper()
	return built(t, ctlBinary)
}

var (
	daemonBinary = sync.OnceValues(func() (string, error) { return build("linalgd") })
	ctlBinary    = sync.OnceValues(func() (string, error) { return build("linalgctl") })
)

func built(t testing.TB, binary func() (string, error)) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(name string) (string, error) {
	if buildFolder == "" {
		return "", errors.New("the package's TestMain must call daemontest.Main")
	}
	path, command := filepath.Join(buildFolder, name), commands+name
	if _, err := goTool("build", "-buildvcs=false", "-ldflags=-w", "-o", path, command); err != nil {
		return "", err
	}
	// go test caches a result until a file that the test itself opened changes.
	folders, err := goTool("list", "-deps", "-f", "{{with .Module}}{{if .Main}}{{$.Dir}}{{end}}{{end}}", command)
	if err != nil {
		return "", err
	}
	for folder := range strings.Lines(folders) {
		if _, err := os.ReadDir(strings.TrimSpace(folder)); err != nil {
			return "", err
		}
	}
	return path, nil
}

func goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, &complaints)
	}
	return string(out), nil
}
