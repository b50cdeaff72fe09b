//go:build unix

package test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/internal/wire"
)

const operationsPage = "../docs/production.md"

// Each flag, metric and reason has a row in the page's tables, and no other has.
func TestOperationsPageIsComplete(t *testing.T) {
	help := daemontest.Launch(t, daemontest.Config{Flags: []string{"--help"}})
	help.Wait()
	d := start(t)
	check(t, smallCall(patient(t), connect(t, d.Address))) // a kernel's series appears once it has run
	_, scrape := d.Get("/metrics")
	var reasons strings.Builder
	for reason := range wire.Codes {
		reasons.WriteString(string(reason) + "\n")
	}
	page := string(must(os.ReadFile(operationsPage)))

	for _, kind := range []struct{ name, prefix, source string }{
		{`--[a-z-]+`, ` +`, help.Log()},
		{`linalgd_\w+`, `# TYPE `, scrape},
		{`[A-Z_]+`, ``, reasons.String()},
	} {
		actual, listed := matches(kind.prefix+"("+kind.name+")", kind.source), matches("\\| `("+kind.name+")` \\|", page)
		if len(actual) < 10 {
			t.Errorf("found only %v", actual)
		}
		for name := range actual {
			if !listed[name] {
				t.Errorf("%s has no row for %s", operationsPage, name)
			}
		}
		for name := range listed {
			if !actual[name] {
				t.Errorf("%s has a row for %s, which does not exist", operationsPage, name)
			}
		}
	}
}

func matches(lineStart, text string) map[string]bool {
	found := map[string]bool{}
	for _, match := range regexp.MustCompile("(?m)^"+lineStart).FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	return found
}
