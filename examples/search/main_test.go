package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestAUsersFiles(t *testing.T) {
	base, queries := filepath.Join(t.TempDir(), "base.csv"), filepath.Join(t.TempDir(), "queries.csv")
	if os.WriteFile(base, []byte("x,y\n1,0\n0,1\n3,4\n"), 0o600) != nil || os.WriteFile(queries, []byte("1,0\n"), 0o600) != nil {
		t.Fatal("cannot write the files")
	}
	var out strings.Builder
	err := run(t.Context(), &out, "", base, queries, 2)
	want := "all rows, query 0: 0 (1.000) 2 (0.600)\ntenant 1, query 0: 1 (0.000)\nwithout id 0, query 0: 2 (0.600) 1 (0.000)\n"
	if err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", out.String(), err, want)
	}
}

// Generated rows 1,000 apart share a centre, so they are one another's matches.
func TestGeneratedData(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out, "", "", "", 2)
	if err != nil || strings.Count(out.String(), "\n") != 9 || !regexp.MustCompile(`query 2: 2 \(1.000\) \d+002 `).MatchString(out.String()) {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
