//go:build unix

package test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

const firstRelease = "c6ce69f"

func runIn(folder string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", errors.Join(err, errors.New(string(out)))
	}
	return string(out), nil
}

// buildFirstRelease returns a folder that holds the released commands.
func buildFirstRelease(t *testing.T) string {
	source, bin := t.TempDir(), t.TempDir()
	archive := filepath.Join(bin, "source.tar")
	if _, err := runIn("..", "git", "archive", "-o", archive, firstRelease); err != nil {
		t.Skipf("git history does not have the released commit: %v", err)
	}
	must(runIn(source, "tar", "xf", archive))
	if _, err := runIn(source, "go", "list", "-deps", "./cmd/..."); err != nil {
		t.Skipf("the released commit's modules cannot be fetched: %v", err)
	}
	_, err := runIn(source, "go", "build", "-trimpath", "-ldflags=-w", "-o", bin, "./cmd/linalgd", "./cmd/linalgctl")
	check(t, err)
	return bin
}

func TestMixedVersions(t *testing.T) {
	slow(t)
	bin := buildFirstRelease(t)
	startOld := func() *daemontest.Daemon {
		return daemontest.Start(t, daemontest.Config{Binary: filepath.Join(bin, "linalgd")})
	}
	old, alsoOld, current := startOld(), startOld(), start(t)
	var chain client.Chain
	x := must(tensor.New([]float32{2, 3}, 2))
	square := chain.Multiply(x, x)

	t.Run("the released client", func(t *testing.T) {
		a := tempFile(t, "a.csv", "1,2\n3,5\n")
		for _, line := range []string{
			"add A A", "subtract A A", "exp A", "addmm A A", "index-reduce A --op max --axis 1",
			"--resident A addmm A A then index-reduce _ --op min --axis 1 --top 2",
		} {
			answer := func(d *daemontest.Daemon) string {
				words := strings.Fields(line)
				for i := range words {
					words[i] = strings.ReplaceAll(words[i], "A", a)
				}
				out, err := runIn(bin, append([]string{"./linalgctl", "--server", d.Address}, words...)...)
				check(t, err)
				return out
			}
			if got, want := answer(current), answer(old); got != want || got == "" {
				t.Errorf("%s gives %q, and %q from the released daemon", line, got, want)
			}
		}
	})

	t.Run("the released operations", func(t *testing.T) {
		c := connect(t, old.Address)
		for _, call := range []call{sum(16, false), sum(mib, true), search(1, 4096, 128)} {
			check(t, call(patient(t), c, seeded(0)))
		}
		if got := must(c.Info(patient(t))).Capabilities; !slices.Equal(got, wire.FirstRelease()) {
			t.Errorf("the released daemon can do %v", got)
		}
		notBool := must(tensor.FromBytes(tensor.Bool, []byte{1}, 1))
		notBool.Bytes()[0] = 2
		if _, err := c.IndexReduce(patient(t), notBool, client.Max); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("bad data gave %v", err)
		}
	})

	t.Run("a new operation on old replicas", func(t *testing.T) {
		before := alsoOld.Metric("linalgd_rejected_total")
		_, err := connect(t, old.Address+","+alsoOld.Address).Run(patient(t), &chain, square)
		if !errors.Is(err, client.ErrOldReplica) || !strings.Contains(err.Error(), "older than the caller, whose call needs multiply") {
			t.Errorf("got %v", err)
		}
		if tried := alsoOld.Metric("linalgd_rejected_total") - before; tried != 1 {
			t.Errorf("one of the two was tried %v times", tried)
		}
		if _, err := connect(t, old.Address).Explain(patient(t), &chain, square); !errors.Is(err, client.ErrOldReplica) {
			t.Errorf("a new method gave %v", err)
		}
	})

	t.Run("a new operation during a rollout", func(t *testing.T) {
		for range 20 { // each client starts with no connection
			c := connect(t, old.Address+","+current.Address+","+alsoOld.Address, client.WithAttempts(3))
			got, err := c.Run(patient(t), &chain, square)
			check(t, err)
			check(t, expect("product", got[0].Dense, []float32{4, 9}))
		}
	})
}
