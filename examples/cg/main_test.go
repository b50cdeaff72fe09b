package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

func TestAUsersMatrix(t *testing.T) {
	matrix, solution := filepath.Join(t.TempDir(), "a.csv"), filepath.Join(t.TempDir(), "x.npy")
	if err := os.WriteFile(matrix, []byte("4,1\n1,3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), io.Discard, "", matrix, solution); err != nil {
		t.Fatal(err)
	}
	written, err := tensorfile.Read(solution)
	if err != nil {
		t.Fatal(err)
	}
	if x, _ := tensor.Values[float64](written.(*tensor.Dense)); math.Hypot(x[0]-2.0/11, x[1]-3.0/11) > 1e-14 {
		t.Errorf("x is %v, want 2/11 and 3/11", x)
	}
}

func TestTheGridConvergesEarly(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out, "", "", ""); err != nil {
		t.Fatal(err)
	}
	var rounds int
	var residual float64
	if _, err := fmt.Sscanf(out.String(), "10000 unknowns, %d rounds, relative residual %g", &rounds, &residual); err != nil || rounds > 400 || residual > 1e-10 {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
