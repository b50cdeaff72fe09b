//go:build unix

package main

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/linalgd/linalgd/internal/daemontest"
)

var fencedBlock = regexp.MustCompile("(?ms)^```(console|sh)\n(.*?)^```")

// TestManual runs the manual's blocks. Every command must succeed, and those
// of a console block must print what it shows.
func TestManual(t *testing.T) {
	t.Setenv("LINALG_SERVER", "")
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	for _, name := range []string{"cli.md", "search.md"} {
		t.Run(name, func(t *testing.T) { follow(t, "../../docs/"+name) })
	}
}

func follow(t *testing.T, path string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../examples/data")); err != nil {
		t.Fatal(err)
	}
	blocks := fencedBlock.FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual shows no command")
	}
	for _, block := range blocks {
		console, script, want := block[1] == "console", block[2], ""
		if console {
			script, want = daemontest.Transcript(block[2])
		}
		shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
		shell.Dir = folder
		got, err := shell.CombinedOutput()
		if err != nil || console && string(got) != want {
			t.Errorf("the manual has\n%sbut that prints\n%s(error: %v)", block[2], got, err)
		}
	}
}
