package tensorfile

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/linalgd/linalgd/tensor"
)

// Octave's save writes each variable as lines such as "# name: A", "# type:
// matrix" and "# rows: 2", and then its numbers.
var (
	octaveStart = regexp.MustCompile(`(^|[\r\n])# name: [^\r\n]*\s+# type: [\w ]*\b(scalar|matrix|bool|\w*range|\w*string|cell|struct|handle|object)[ \t]*[\r\n]`)
	octaveKey   = regexp.MustCompile(`^# (\w+): *(.*?)\s*$`)
	octaveKind  = regexp.MustCompile(`^(sparse )?(|bool|float|complex|float complex|u?int(?:8|16|32|64)) ?(?:scalar|matrix|)$`)

	octaveTypes = map[string]tensor.DType{"": tensor.Float64, "float": tensor.Float32, "complex": tensor.Complex128, "float complex": tensor.Complex64}
)

// An octaveVariable gathers one variable.
type octaveVariable struct {
	kind    string
	dtype   tensor.DType // 0 for a kind that is not read
	sparse  bool
	sizes   map[string]int // by key: rows, columns, nnz or ndims
	shape   tensor.Shape   // from the line after ndims
	indices [2][]int64
	values  []byte
	err     error
}

func (rd *reading) readOctave(l *lines) (tensor.Tensor, error) {
	variables := map[string]*octaveVariable{}
	var v *octaveVariable // nil while a variable is passed over
	var kind string
	fields := 0 // variables to come that belong to a struct or a function
	for text, ok := l.next(); ok; text, ok = l.next() {
		if len(text) == 0 || text[0] != '#' {
			if v != nil && v.dtype != 0 && v.err == nil {
				v.err = v.addLine(text, l.number)
			}
			continue
		}
		match := octaveKey.FindSubmatch(text)
		if match == nil {
			continue
		}
		key, value := string(match[1]), string(match[2])
		n, isCount := parseDigits(match[2])
		switch {
		case key == "name" && value == "<cell-element>":
			v = nil
		case key == "name" && fields > 0:
			v, fields = nil, fields-1
		case key == "name": // the last of one name counts, as in Octave
			if v = nil; value == rd.member || rd.member == "" && (len(variables) == 0 || variables[value] != nil) {
				v = &octaveVariable{sizes: map[string]int{}}
			}
			variables[value] = v
		case key == "type":
			if kind = strings.TrimPrefix(value, "global "); v != nil {
				v.setKind(kind)
			}
		case key == "length" && !strings.HasSuffix(kind, "string"):
			fields += int(min(n, math.MaxInt32))
		case v != nil && isCount && n <= math.MaxInt/64:
			v.sizes[key] = int(n)
		}
	}
	v, err := selectMember(variables, rd.member)
	if err := cmp.Or(l.failure(), err); err != nil {
		return nil, err
	}
	t, err := v.tensor(rd.settings)
	if err != nil || rd.textType == 0 {
		return t, err
	}
	return tensor.Convert(t, rd.textType)
}

func (v *octaveVariable) setKind(kind string) {
	*v = octaveVariable{kind: kind, sizes: v.sizes}
	if match := octaveKind.FindStringSubmatch(kind); match != nil && kind != "" {
		named, _ := tensor.ParseDType(match[2])
		v.dtype, v.sparse = cmp.Or(octaveTypes[match[2]], named), match[1] != ""
	}
}

func (v *octaveVariable) addLine(text []byte, line int) error {
	sizes, at := v.sizes["ndims"] > 0 && v.shape == nil, position{line: line}
	for rest, more := trimLeft(text), len(trimLeft(text)) > 0; more; {
		var cell []byte
		var err error
		cell, rest, more = cutCell(rest, ' ')
		if at.column++; !sizes && (!v.sparse || at.column > 2) {
			err = v.addValue(cell)
		} else if n, ok := parseDigits(cell); !ok || n > math.MaxInt/64 {
			err = fmt.Errorf("%s is not a size or an index", quote(cell))
		} else if sizes {
			v.shape = append(v.shape, int(n))
		} else {
			v.indices[at.column-1] = append(v.indices[at.column-1], int64(n)-1)
		}
		if err != nil {
			return at.wrap(err)
		}
	}
	width, known := v.sizes["columns"]
	if v.sparse {
		width = 3
	}
	if known && at.column > 0 && at.column != width {
		return fmt.Errorf("line %d: the row's width is %d, but must be %d", line, at.column, width)
	}
	return nil
}

// addValue takes a number, which is written as (1,2) if it is complex.
func (v *octaveVariable) addValue(cell []byte) (err error) {
	if v.dtype.IsComplex() && cell[0] == '(' {
		re, im, _ := bytes.Cut(bytes.Trim(cell, "()"), []byte{','})
		if v.values, err = appendParsed(v.values, partType(v.dtype), re); err == nil {
			v.values, err = appendParsed(v.values, partType(v.dtype), im)
		}
		return err
	}
	v.values, err = appendParsed(v.values, v.dtype, cell)
	return err
}

func (v *octaveVariable) tensor(s *settings) (tensor.Tensor, error) {
	if v.dtype == 0 {
		return nil, fmt.Errorf("Octave's type %s is not read: save a full or sparse matrix of numbers, such as full(x) or [x]", quote(v.kind))
	}
	shape, count := tensor.Shape{1, 1}, len(v.values)/v.dtype.Size()
	if v.shape != nil {
		shape = v.shape
	} else if strings.HasSuffix(v.kind, "matrix") {
		shape = tensor.Shape{v.sizes["rows"], v.sizes["columns"]}
	}
	want := v.sizes["nnz"]
	if !v.sparse {
		v.err = cmp.Or(v.err, shape.Validate())
		want = shape.Count()
	}
	switch {
	case v.err != nil:
		return nil, v.err
	case count != want:
		return nil, fmt.Errorf("the variable declares %d numbers, but has %d", want, count)
	case !v.sparse && v.shape != nil:
		return fromColumnMajor(v.dtype, v.values, shape)
	case !v.sparse:
		return tensor.FromBytes(v.dtype, v.values, shape...)
	}
	values, err := tensor.FromBytes(v.dtype, v.values, count)
	m := &tensor.COO{Rows: v.sizes["rows"], Cols: v.sizes["columns"], RowIndices: v.indices[0], ColIndices: v.indices[1], Values: values}
	return m, cmp.Or(err, s.allowRows(m.Rows), m.Validate())
}
