package release

import (
	"slices"
	"strings"
	"testing"
)

// mayImport is the project's layers. A package follows the row of its nearest
// folder, and may also import what is under that folder, and internal/raw.
var mayImport = map[string]string{
	"tensor":              "",
	"proto":               "",
	"scheduler":           "",
	"internal/raw":        "",
	"internal/version":    "",
	"internal/daemontest": "",
	"tensor/tensorfile":   "tensor",
	"tensor/gonumtensor":  "tensor",
	"internal/op":         "tensor",
	"internal/compile":    "tensor internal/op",
	"internal/device":     "tensor internal/op internal/compile",
	"internal/wire":       "tensor internal/op internal/compile proto/linalg/v1",

	"backend":             "internal/device",
	"backend/backendtest": "tensor internal/op internal/compile internal/device backend",
	"backend/cpu":         "tensor internal/op internal/compile internal/device backend",
	"backend/cuda":        "tensor internal/op internal/compile internal/device backend",

	"client":            "tensor internal/op internal/compile internal/wire proto/linalg/v1",
	"client/collection": "tensor internal/op internal/wire client client/internal/balance client/internal/hook",
	"server":            "tensor internal/op internal/compile internal/device internal/wire internal/version proto/linalg/v1 backend scheduler",
	"server/embedded":   "tensor client server backend backend/cpu",
	"linalgtest":        "tensor client server/embedded",

	"cmd/linalgctl": "tensor tensor/tensorfile tensor/tensorfile/parquet client client/collection server/embedded internal/op internal/version",
	"cmd/linalgd":   "tensor/tensorfile server backend backend/cpu backend/cuda internal/version",
	"python":        "tensor internal/op proto/linalg/v1",
	"examples":      "tensor tensor/tensorfile client client/collection server/embedded",
}

// wiring may import anything.
var wiring = []string{"bench", "deploy", "test"}

func under(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func TestImportsPointOneWay(t *testing.T) {
	listing := run(t, root, nil, "go", "list", "-e", "-tags", "cuda", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		path, row := strings.TrimPrefix(words[0], module+"/"), ""
		if slices.ContainsFunc(wiring, func(folder string) bool { return under(path, folder) }) {
			continue
		}
		for folder := range mayImport {
			if under(path, folder) && len(folder) > len(row) {
				row = folder
			}
		}
		if row == "" {
			t.Errorf("%s is not in the table", path)
			continue
		}
		for _, imported := range words[1:] {
			imported, ours := strings.CutPrefix(imported, module+"/")
			if ours && imported != "internal/raw" && !under(imported, row+"/internal") && !slices.Contains(strings.Fields(mayImport[row]), imported) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

func TestParquetAndGonumAreOptional(t *testing.T) {
	listing := run(t, root, nil, "go", "list", "-deps", "./client/...", "./tensor", "./tensor/tensorfile", "./server/...", "./linalgtest", "./cmd/linalgd")
	for line := range strings.Lines(listing) {
		if strings.Contains(line, "parquet") || strings.Contains(line, "gonum") {
			t.Errorf("a program that did not ask for it links %s", line)
		}
	}
}

func TestTheSDKIsLight(t *testing.T) {
	listing := run(t, root, []string{"CGO_ENABLED=1"}, "go", "list", "-deps", "-tags", "cuda", "-f",
		`{{if not .Standard}}{{.ImportPath}}{{if .CgoFiles}} (cgo){{end}}{{end}}`, "./client/...", "./tensor/...")
	for line := range strings.Lines(listing) {
		for _, heavy := range []string{"(cgo)", module + "/backend", module + "/server", "go.uber.org/zap", "github.com/prometheus", "gorgonia.org"} {
			if strings.Contains(line, heavy) {
				t.Errorf("the SDK links %s", line)
			}
		}
	}
}
