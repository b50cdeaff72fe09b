package tensorfile

import (
	"fmt"
	"regexp"
)

var onlyTruths = regexp.MustCompile(`^(?i:[,;\t "]*(true|false))+[\t "]*$`)

// doubt warns of a first row of numbers that may not be data, given how many
// rows are below it. Nothing could prove that, so the row is read.
func (lay layout) doubt(below int) string {
	switch {
	case lay.labelled:
	case lay.width <= 3 && below > 1 && givesSize(wholeCells(lay.first.text, lay.separator), wholeCells(lay.second, lay.separator), uint64(below), lay.width):
		return fmt.Sprintf("read line %d as data, but it may give the size of the rest; %v", lay.first.line, ErrHeader)
	case below > 0 && onlyTruths.Match(lay.first.text) && !onlyTruths.Match(lay.second):
		return fmt.Sprintf("read line %d as data, but only it is all true and false; %v", lay.first.line, ErrHeader)
	}
	return ""
}

// givesSize reports whether the first row counts the rows below, or gives their
// shape, or gives bounds for their two indices and then their count.
func givesSize(first, second []uint64, below uint64, width int) bool {
	if len(first) != width {
		return false
	}
	if first[0] == below && (width == 1 || width == 2 && first[1] == 2) {
		return true
	}
	return first[width-1] == below && len(second) >= 2 && second[0] <= first[0] && second[1] <= first[width-2]
}

// wholeCells returns the cells in digits alone that a row starts with.
func wholeCells(row []byte, separator byte) (numbers []uint64) {
	for more := true; more; {
		var cell []byte
		cell, row, more = cutCell(row, separator)
		n, ok := parseDigits(content(cell))
		if !ok {
			break
		}
		numbers = append(numbers, n)
	}
	return numbers
}
