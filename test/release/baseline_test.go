package release

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
	"go.yaml.in/yaml/v3"
)

var record = flag.Bool("record", false, "add new public names to the baseline")

// compare holds a set of public names to its baseline. Recording only ever adds.
func compare(t *testing.T, file string, names []string) {
	path := filepath.Join("baseline", file)
	recorded := strings.FieldsFunc(read(t, filepath.Join("test/release", path)), func(r rune) bool { return r == '\n' })
	for _, name := range recorded {
		if !slices.Contains(names, name) {
			t.Errorf("released, and now gone or changed: %s", name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if *record && !t.Failed() {
		if err := os.WriteFile(path, []byte(strings.Join(names, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, name := range names {
		if !slices.Contains(recorded, name) {
			t.Errorf("new, and not yet promised by `make baseline`: %s", name)
		}
	}
}

func TestBaselineOfTheGoAPI(t *testing.T) { compare(t, "go.txt", goAPI(t)) }

func TestBaselineOfFlags(t *testing.T) {
	ctl := daemontest.Ctl(t)
	var names []string
	collect := func(command, help string) {
		for _, row := range regexp.MustCompile(`(?m)^ {3}--.*`).FindAllString(help, -1) {
			spelling, _, _ := strings.Cut(strings.TrimSpace(row), "  ")
			for _, name := range append(regexp.MustCompile(`--?[a-z][a-z0-9-]*`).FindAllString(spelling, -1), regexp.MustCompile(`\$LINALG\w+`).FindAllString(row, -1)...) {
				names = append(names, command+" "+name)
			}
		}
	}
	collect("linalgd", run(t, root, nil, daemontest.Binary(t), "--help"))
	collect("linalgctl", run(t, root, nil, ctl, "--help"))
	for _, command := range []string{"addmm", "add", "subtract", "exp", "index-reduce", "bench", "info"} {
		own, _, _ := strings.Cut(run(t, root, nil, ctl, command, "--help"), "GLOBAL OPTIONS")
		collect("linalgctl "+command, own)
	}
	compare(t, "flags.txt", names)
}

func TestBaselineOfMetrics(t *testing.T) {
	daemon := daemontest.Start(t, daemontest.Config{})
	x, _ := tensor.Zeros(tensor.Float32)
	if _, err := daemontest.Connect(t, client.New, daemon.Address).Exp(t.Context(), x); err != nil { // kernel series appear on first use
		t.Fatal(err)
	}
	_, scrape := daemon.Get("/metrics")
	var names []string
	for _, series := range regexp.MustCompile(`(?m)^linalgd_\w+(\{.*\})?`).FindAllString(scrape, -1) {
		names = append(names, regexp.MustCompile(`\b(le|version)="[^"]*"`).ReplaceAllString(series, "$1"))
	}
	compare(t, "metrics.txt", names)
}

func TestBaselineOfChartValues(t *testing.T) {
	var values map[string]any
	if err := yaml.Unmarshal([]byte(read(t, "deploy/helm/linalgd/values.yaml")), &values); err != nil {
		t.Fatal(err)
	}
	// What is inside a value that goes to Kubernetes as it is has no name of ours.
	passed := regexp.MustCompile(`^(podSecurityContext|resources|networkPolicy\.\w+|\w+\.labels)\.`)
	compare(t, "chart.txt", slices.DeleteFunc(keys("", values), passed.MatchString))
}

// Each key must be in the manual too.
func TestBaselineOfJSONKeys(t *testing.T) {
	daemon := daemontest.Start(t, daemontest.Config{Flags: []string{"--preload", filepath.Join(root, "examples/data")}})
	manual := read(t, "docs/cli.md")
	var names []string
	for command, rest := range map[string]string{"info": "", "bench": "--duration 1ns exp @a"} {
		var printed any
		out := run(t, root, nil, daemontest.Ctl(t), append([]string{"--server", daemon.Address, command, "--json"}, strings.Fields(rest)...)...)
		if err := json.Unmarshal([]byte(out), &printed); err != nil {
			t.Fatal(err)
		}
		for _, name := range keys("", printed) {
			names = append(names, "linalgctl "+command+" "+name)
			if last := name[strings.LastIndex(name, ".")+1:]; !strings.Contains(manual, "`"+last+"`") {
				t.Errorf("docs/cli.md does not explain %s of %s", name, command)
			}
		}
	}
	compare(t, "json.txt", names)
}

// keys returns the dotted path of every key in decoded JSON or YAML.
func keys(prefix string, tree any) (names []string) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, inner := range tree {
			names = append(append(names, prefix+key), keys(prefix+key+".", inner)...)
		}
	case []any:
		for _, inner := range tree {
			names = append(names, keys(prefix, inner)...)
		}
	}
	return names
}
