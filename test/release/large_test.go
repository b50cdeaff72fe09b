//go:build large

package release

import (
	"path/filepath"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// A tensor of more than 2^31 elements goes through a file, both ways over the
// wire, and by digest.
func TestLargeEndToEnd(t *testing.T) {
	const n, far = 1<<31 + 1000, 1<<31 + 7
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	values := make([]int8, n)
	values[far] = 5
	x, err := tensor.New(values, n)
	check(err)
	path := filepath.Join(t.TempDir(), "x.npy")
	check(tensorfile.Write(path, x))
	loaded, err := tensorfile.Read(path)
	check(err)

	c := daemontest.Connect(t, client.New, daemontest.Start(t, daemontest.Config{Flags: []string{"--memory-limit", "5GiB"}}).Address)
	one, err := tensor.New([]int8{1})
	check(err)
	_, err = c.Add(t.Context(), loaded, one, client.Into(x))
	check(err)
	if values[0] != 1 || values[far] != 6 || values[n-1] != 1 {
		t.Errorf("the sum has %d, %d and %d, want 1, 6 and 1", values[0], values[far], values[n-1])
	}
	index, err := c.IndexReduce(t.Context(), client.Resident(x), client.Max)
	check(err)
	if got, _ := tensor.Values[int64](index); got[0] != far {
		t.Errorf("the largest is at %d, want %d", got[0], far)
	}
}
