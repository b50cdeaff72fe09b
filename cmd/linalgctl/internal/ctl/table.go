package ctl

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/linalgd/linalgd/tensor"
)

const (
	tableRows    = 20
	tableColumns = 20
	tableDigits  = 6
	defaultWidth = 80 // of a terminal that does not tell

	// gap stands among positions for those that are left out.
	gap = -1
)

// printTable shows a packed dense tensor or a CSR, abridged to fit a terminal
// of the given width.
func printTable(w io.Writer, t tensor.Tensor, width int) error {
	title := fmt.Sprintf("%v %v", t.DType(), t.Shape())
	var table string
	switch t := t.(type) {
	case *tensor.CSR:
		title = fmt.Sprintf("sparse %s with %d entries", title, len(t.ColIndices))
		table = align(sparseCells(t))
	case *tensor.Dense:
		for columns := tableColumns; columns > 0 && t.Shape().Count() > 0; columns-- {
			table = align(denseCells(t, columns))
			if line, _, _ := strings.Cut(table, "\n"); utf8.RuneCountInString(line) <= cmp.Or(width, defaultWidth) {
				break
			}
		}
	}
	_, err := fmt.Fprintf(w, "%s\n%s", title, table)
	return err
}

// denseCells lays the last axis across, and all the others down.
func denseCells(d *tensor.Dense, most int) [][]string {
	shape := d.Shape()
	if len(shape) == 0 {
		return [][]string{{spell(d, 0)}}
	}
	down, across := shape[:len(shape)-1], shape[len(shape)-1]
	columns := abridge(across, most)
	line := func(label string, cell func(j int) string) []string {
		cells := []string{label}
		for _, j := range columns {
			if j == gap {
				cells = append(cells, "…")
			} else {
				cells = append(cells, cell(j))
			}
		}
		return cells
	}
	table := [][]string{line("", func(j int) string { return fmt.Sprintf("[%d]", j) })}
	for _, i := range abridge(down.Count(), tableRows) {
		if i == gap {
			table = append(table, line("⋮", func(int) string { return "⋮" }))
		} else {
			table = append(table, line(rowLabel(down, i), func(j int) string { return spell(d, i*across+j) }))
		}
	}
	return table
}

// rowLabel returns the indices of row-major position i.
func rowLabel(shape tensor.Shape, i int) string {
	if len(shape) == 0 {
		return ""
	}
	var indices []int
	for _, stride := range shape.Strides() {
		indices, i = append(indices, i/stride), i%stride
	}
	return fmt.Sprint(indices)
}

func sparseCells(m *tensor.CSR) [][]string {
	var table [][]string
	for _, k := range abridge(len(m.ColIndices), tableRows) {
		if k == gap {
			table = append(table, []string{"⋮", "⋮"})
			continue
		}
		nextRow, _ := slices.BinarySearch(m.RowOffsets, int64(k+1))
		table = append(table, []string{fmt.Sprintf("[%d %d]", nextRow-1, m.ColIndices[k]), spell(m.Values, k)})
	}
	return table
}

// abridge returns the positions below n, or the first and last of them around
// a gap if there are more than most.
func abridge(n, most int) []int {
	var positions []int
	for i := 0; i < n; i++ {
		if n > most && i == (most+1)/2 {
			i = n - most/2 - 1
			positions = append(positions, gap)
		} else {
			positions = append(positions, i)
		}
	}
	return positions
}

// spell returns element k of a packed tensor: an integer in full, and anything
// else to a few digits.
func spell(d *tensor.Dense, k int) string {
	size := d.DType().Size()
	element, _ := tensor.FromBytes(d.DType(), d.Bytes()[k*size:][:size])
	switch dtype := d.DType(); {
	case dtype.IsComplex():
		return strings.Trim(strconv.FormatComplex(widen[complex128](element), 'g', tableDigits, 128), "()")
	case dtype.IsFloat():
		return strconv.FormatFloat(widen[float64](element), 'g', tableDigits, 64)
	case dtype.IsUnsigned():
		return strconv.FormatUint(widen[uint64](element), 10)
	}
	return strconv.FormatInt(widen[int64](element), 10)
}

// widen returns a scalar as T, which must be able to hold it.
func widen[T tensor.Element](scalar *tensor.Dense) T {
	wide, _ := tensor.Convert(scalar, tensor.DTypeOf[T]())
	values, _ := tensor.Values[T](wide)
	return values[0]
}

// align returns lines of equal length, each cell aligned to the right.
func align(table [][]string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, cells := range table {
		fmt.Fprint(w, strings.Join(cells, "\t"), "\t\n")
	}
	_ = w.Flush() // a Builder does not fail
	return text.String()
}
