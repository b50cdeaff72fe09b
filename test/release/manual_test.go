package release

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/internal/daemontest"
)

// blocks returns a page's fenced blocks in one language.
func blocks(t *testing.T, page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(read(t, page), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return found
}

// shown returns the shell block of a page that contains some text.
func shown(t *testing.T, page, text string) string {
	for _, block := range blocks(t, page, "sh") {
		if strings.Contains(block, text) {
			return block
		}
	}
	t.Fatalf("%s shows no command with %q", page, text)
	return ""
}

// The README's calls must print what it shows, against the daemon that it starts.
func TestTheFirstCommands(t *testing.T) {
	shown(t, "README.md", "go run ./cmd/linalgd\n")
	local := strings.NewReplacer(
		"localhost:7070", daemontest.Start(t, daemontest.Config{}).Address,
		"/tmp/papers", filepath.Join(t.TempDir(), "papers"),
	)
	for _, block := range blocks(t, "README.md", "console") {
		script, want := daemontest.Transcript(block)
		if got := run(t, root, []string{"LINALG_SERVER="}, "bash", "-ec", local.Replace(script)); got != want {
			t.Errorf("the README shows\n%sbut that prints\n%s", block, got)
		}
	}
}

// Go in the manual is an excerpt of an example or a test, so it compiles and runs.
func TestTheManualsGoIsTested(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	for page, files := range map[string]string{
		"docs/search.md":     "client/collection/manual_test.go",
		"docs/sdk.md":        "client/manual_test.go",
		"docs/files.md":      "tensor/tensorfile/file_test.go tensor/gonumtensor/manual_test.go cmd/linalgctl/internal/ctl/parquet.go",
		"docs/kubernetes.md": "deploy/manual_test.go",
	} {
		var tested string
		for file := range strings.FieldsSeq(files) {
			tested += squeeze(read(t, file))
		}
		for _, block := range blocks(t, page, "go") {
			if !strings.Contains(tested, squeeze(block)) {
				t.Errorf("%s shows code that %s does not run:\n%s", page, files, block)
			}
		}
	}
}

func TestLinksAndTheTableOfPages(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		name, _ := filepath.Rel(root, page)
		if name != "README.md" && !strings.Contains(read(t, "README.md"), "("+filepath.ToSlash(name)+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(#[\w-]+)?\)`).FindAllStringSubmatch(prose(t, name), -1) {
			target := filepath.Join(filepath.Dir(name), cmp.Or(link[1], filepath.Base(name)))
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link[1])
			} else if link[2] != "" && !slices.Contains(anchors(t, target), link[2]) {
				t.Errorf("%s links to %s, which %s lacks", name, link[2], target)
			}
		}
	}
}

// prose returns a page without its fenced blocks.
func prose(t *testing.T, page string) string {
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, page), "")
}

// anchors returns the fragments that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (found []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose(t, page), -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		found = append(found, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return found
}
