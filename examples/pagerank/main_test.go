package main

import (
	"strings"
	"testing"
)

// The ranks are those of solving the graph's linear system directly.
func TestTheExampleGraph(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out, "", "links.mtx", 4)
	const want = "page 3: 2.1180\npage 1: 1.9894\npage 2: 1.0346\npage 5: 0.3063\n"
	if err != nil || !strings.HasPrefix(out.String(), want) || strings.Contains(out.String(), "1000 rounds") {
		t.Errorf("got %q, %v; want %q and an early stop", out.String(), err, want)
	}
}
