package ctl

import (
	"strings"
	"testing"
	"time"

	"github.com/linalgd/linalgd/tensor"
)

func dense[T tensor.Element](t *testing.T, values []T, shape ...int) *tensor.Dense {
	t.Helper()
	d, err := tensor.New(values, shape...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func table(t *testing.T, x tensor.Tensor, width int) string {
	t.Helper()
	var text strings.Builder
	if err := printTable(&text, x, width); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestTable(t *testing.T) {
	for want, x := range map[string]tensor.Tensor{
		`float64 2×2
            [0]    [1]
  [0]  0.333333    -20
  [1]         3  1e+30
`: dense(t, []float64{1. / 3, -20, 3, 1e30}, 2, 2),
		`complex64 2×1×1
          [0]
  [0 0]  1+2i
  [1 0]  0-1i
`: dense(t, []complex64{1 + 2i, -1i}, 2, 1, 1),
		`sparse int8 3×4 with 2 entries
  [0 3]   5
  [2 1]  -6
`: &tensor.CSR{Rows: 3, Cols: 4, RowOffsets: []int64{0, 1, 1, 2}, ColIndices: []int64{3, 1}, Values: dense(t, []int8{5, -6}, 2)},
		"uint64 a scalar\n  18446744073709551615\n": dense(t, []uint64{1<<64 - 1}),
		"bool [2]\n    [0]  [1]\n      1    0\n":    dense(t, []bool{true, false}, 2),
		"float32 5×0\n":                             dense(t, []float32{}, 5, 0),
	} {
		if got := table(t, x, 0); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestTableIsAbridgedToFit(t *testing.T) {
	values := make([]int32, 100*100)
	for i := range values {
		values[i] = int32(i)
	}
	lines := strings.Split(table(t, dense(t, values, 100, 100), 40), "\n")
	for i, want := range map[int]string{
		1:  "        [0]   [1]   [2]  …  [98]  [99]",
		11: "   [9]   900   901   902  …   998   999",
		12: "     ⋮     ⋮     ⋮     ⋮  …     ⋮     ⋮",
		22: "  [99]  9900  9901  9902  …  9998  9999",
	} {
		if strings.TrimSpace(lines[i]) != strings.TrimSpace(want) {
			t.Errorf("line %d is %q, want %q", i, lines[i], want)
		}
	}
}

// screen hands over what is drawn, and drops it when nobody is looking.
type screen chan string

func (s screen) Write(p []byte) (int, error) {
	select {
	case s <- string(p):
	default:
	}
	return len(p), nil
}

func TestProgressAppearsForLongWork(t *testing.T) {
	for total, want := range map[int64]string{8 << 20: "-]  3.0 MiB / 8.0 MiB\n", -1: " 3.0 MiB\n"} {
		drawn := make(screen, 16)
		p := &progress{label: "a.npy", screen: drawn, due: time.Now().Add(time.Hour)}
		if p.report(1<<20, total); p.bar != nil {
			t.Fatal("there is a bar before it is due")
		}
		p.due = time.Time{}
		p.report(3<<20, total)
		frame := ""
		for !strings.Contains(frame, "3.0") {
			frame = <-drawn
		}
		if p.close(); !strings.Contains(frame, "a.npy") || !strings.HasSuffix(frame, want) {
			t.Errorf("with a total of %d the bar is %q", total, frame)
		}
	}
}
