package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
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

func TestTheFirstCommand(t *testing.T) {
	line, _, _ := strings.Cut(shown(t, "README.md", "go run ./cmd/linalgctl addmm"), "\n")
	command, _, _ := strings.Cut(line, "#")
	words := strings.Fields(command)
	if got, want := run(t, root, []string{"LINALG_SERVER="}, words[0], words[1:]...), blocks(t, "README.md", "text")[0]; got != want {
		t.Errorf("it printed %q, and the README shows %q", got, want)
	}
}

// Go in the manual is an excerpt of an example or a test, so it compiles and runs.
func TestTheManualsGoIsTested(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	for page, file := range map[string]string{
		"README.md":          "client/manual_test.go",
		"docs/sdk.md":        "client/manual_test.go",
		"docs/files.md":      "tensor/tensorfile/file_test.go",
		"docs/kubernetes.md": "deploy/manual_test.go",
	} {
		tested := squeeze(read(t, file))
		for _, block := range blocks(t, page, "go") {
			if !strings.Contains(tested, squeeze(block)) {
				t.Errorf("%s shows code that %s does not run:\n%s", page, file, block)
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
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, name), "")
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[#)]`).FindAllStringSubmatch(prose, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link[1])
			}
		}
	}
}
