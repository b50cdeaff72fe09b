//go:build release

package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/internal/daemontest"
)

func TestProfiling(t *testing.T) {
	daemon := daemontest.Start(t, daemontest.Config{Flags: []string{"--pprof"}})
	addresses := strings.NewReplacer("localhost:7070", daemon.Address, "localhost:7071", daemon.MetricsAddress)
	script := addresses.Replace(shown(t, "docs/performance.md", "go tool pprof")) + "wait $!"
	env := []string{"PATH=" + filepath.Dir(daemontest.Ctl(t)) + ":" + os.Getenv("PATH"), "PPROF_TMPDIR=" + t.TempDir()}
	run(t, root, env, "go", "tool", "-n", "pprof") // builds it, which can outlast the script's load
	if got := run(t, root, env, "bash", "-ec", script); !strings.Contains(got, "Type: cpu") {
		t.Errorf("there is no profile in %q", got)
	}
}
