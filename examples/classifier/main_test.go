package main

import (
	"regexp"
	"strings"
	"testing"
)

// The model tells which quadrant a point is in, and the points go round them twice.
func TestQuadrants(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out, "", "quadrants.safetensors", "fc1,fc2", "points.csv")
	if classes := regexp.MustCompile(`.*class (\d).*\n`).ReplaceAllString(out.String(), "$1"); err != nil || classes != "01230123" {
		t.Errorf("got %q, %v", out.String(), err)
	}
	// For (1, 1) the scores are 2, 1, 0 and 1.
	if !strings.HasPrefix(out.String(), "row 0: class 0, probability 0.53,") {
		t.Errorf("got %q", out.String())
	}
}
