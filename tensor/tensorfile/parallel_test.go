package tensorfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// TestLongTexts puts the news far into a file, where other goroutines meet it first.
func TestLongTexts(t *testing.T) {
	const n = 60_000
	var table, entries strings.Builder
	var reals []float64
	var complexes []complex128
	for i := range n {
		fmt.Fprintf(&table, "%d;%d\r\n", 1_000_000_000+i, -i)
		fmt.Fprintf(&entries, "%d 1 %d\n%d 2 %d\n", i+1, 1_000_000_000+i, i+1, -i)
		reals, complexes = append(reals, float64(1e9+i), float64(-i)), append(complexes, complex(float64(1e9+i), 0), complex(float64(-i), 0))
	}
	rows := table.String()
	read := func(text string) error { _, err := tensorfile.ReadFrom(strings.NewReader(text)); return err }
	same(t, must(tensorfile.ReadFrom(strings.NewReader(rows+"0,5;1\n"+rows))), dense(append(append(reals, 0.5, 1), reals...), 2*n+1, 2))
	same(t, must(tensorfile.ReadFrom(strings.NewReader(rows+"2j;1\n"+rows))), dense(append(append(complexes, 2i, 1), complexes...), 2*n+1, 2))
	failsWith(t, read(rows+"1;x\n"+rows+"1\n"), `line 60001, column 2: "x"`)
	failsWith(t, read(rows+"0,5;1\n"+rows+"0.5;1\n"), `line 120002, column 1: "0.5" and "0,5" (line 60001, column 1)`)
	failsWith(t, read(rows+"1.234;1\n"+rows), `line 60001, column 1: "1.234" may have`)
	failsWith(t, read(rows+"\x00"), "line 60001 has a NUL")

	mtx := func(count int) string {
		return fmt.Sprintf("%scoordinate real general\n%d 2 %d\n%s", banner, n, count, &entries)
	}
	same(t, must(tensorfile.ReadFrom(stream{strings.NewReader(mtx(2 * n))})), dense(reals, n, 2))
	failsWith(t, read(mtx(n)), "line 60003: there are more than the 60000 entries")
	failsWith(t, read(mtx(2*n+1)+"1 3 0\n"), `line 120003, column 2: "3" is not a column`)
}
