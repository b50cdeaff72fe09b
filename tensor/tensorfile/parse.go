package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/linalgd/linalgd/tensor"
)

// partType returns the type of a complex type's parts, and any other unchanged.
func partType(dtype tensor.DType) tensor.DType {
	switch dtype {
	case tensor.Complex64:
		return tensor.Float32
	case tensor.Complex128:
		return tensor.Float64
	}
	return dtype
}

// appendParsed appends to data the element that text spells. On an error it
// returns data as it was.
func appendParsed(data []byte, dtype tensor.DType, text []byte) ([]byte, error) {
	switch {
	case dtype.IsFloat():
		if out, ok := appendFloat(data, dtype, text); ok {
			return out, nil
		}
	case dtype.IsComplex():
		re, im := complexParts(text)
		if out, ok := appendFloat(data, partType(dtype), re); ok {
			if out, ok = appendFloat(out, partType(dtype), im); ok {
				return out, nil
			}
		}
	default:
		if bits, ok := parseInteger(text, dtype); ok {
			var element [8]byte
			binary.LittleEndian.PutUint64(element[:], bits)
			return append(data, element[:dtype.Size()]...), nil
		}
	}
	if isNumber(text) {
		return data, fmt.Errorf("%v cannot hold %s", dtype, quote(text))
	}
	return data, fmt.Errorf("%s is not a number", quote(text))
}

// appendDecimal appends d to data if that is quick, as it is for nearly every
// float of 32 or 64 bits and every plain int64. The rest is for [appendParsed].
func appendDecimal(data []byte, dtype tensor.DType, d decimal) ([]byte, bool) {
	switch dtype {
	case tensor.Float64:
		if x, ok := d.round(64); ok {
			return binary.LittleEndian.AppendUint64(data, math.Float64bits(x)), true
		}
	case tensor.Float32:
		if x, ok := d.round(32); ok {
			return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(x))), true
		}
	case tensor.Int64:
		if d.exponent == 0 && d.digits <= math.MaxInt64 {
			if d.negative {
				d.digits = -d.digits
			}
			return binary.LittleEndian.AppendUint64(data, d.digits), true
		}
	}
	return data, false
}

// appendFloat refuses a finite number that a narrow type would make infinite,
// as [tensor.Convert] does.
func appendFloat(data []byte, dtype tensor.DType, text []byte) ([]byte, bool) {
	if dtype == tensor.Float32 {
		x, ok := parseFloat(text, 32)
		if math.IsInf(x, 0) {
			wide, _ := parseFloat(text, 64)
			ok = ok && wide == x
		}
		return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(x))), ok
	}
	x, ok := parseFloat(text, 64)
	if dtype == tensor.Float64 {
		return binary.LittleEndian.AppendUint64(data, math.Float64bits(x)), ok
	}
	bits, rounded := toHalf(x, dtype)
	return binary.LittleEndian.AppendUint16(data, bits), ok && math.IsInf(rounded, 0) == math.IsInf(x, 0)
}

// toHalf rounds x to a 16-bit type, and returns the result's bits and value.
func toHalf(x float64, dtype tensor.DType) (uint16, float64) {
	if dtype == tensor.Float16 {
		h := tensor.NewF16(x)
		return uint16(h), float64(h.Float32())
	}
	h := tensor.NewBF16(x)
	return uint16(h), float64(h.Float32())
}

var cNaN = regexp.MustCompile(`^[-+]?(?i:nan)(\(\w*\))?$`)

// parseFloat rounds as IEEE 754 does, so too large a number is an infinity.
// Beyond Go's forms it takes C's "-nan(ind)" and Fortran's "1.5D+03". It
// refuses Go's underscores, since 2026_01 is a name.
func parseFloat(text []byte, bitSize int) (float64, bool) {
	if d, n := scanDecimal(text, '.'); n > 0 && n == len(text) {
		if x, ok := d.round(bitSize); ok {
			return x, true
		}
	}
	if bytes.IndexByte(text, '_') >= 0 {
		return 0, false
	}
	x, err := strconv.ParseFloat(string(text), bitSize)
	if err == nil {
		return x, true
	}
	if len(text) > 3 && text[1] > '9' && cNaN.Match(text) {
		return math.NaN(), true
	}
	if i := bytes.IndexAny(text, "dD"); i > 0 {
		x, err = strconv.ParseFloat(string(text[:i])+"e"+string(text[i+1:]), bitSize)
	}
	return x, err == nil || errors.Is(err, strconv.ErrRange)
}

func isSign(b byte) bool { return b == '+' || b == '-' }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

var zero, one = []byte("0"), []byte("1")

// complexParts splits forms such as 1, 2i, 1+2j and (1-2j).
func complexParts(text []byte) (re, im []byte) {
	last := len(text) - 1
	if last < 1 {
		return text, zero
	}
	if text[0] == '(' && text[last] == ')' && bytes.IndexAny(text, "ijIJ") > 0 { // (5) is an accountant's -5
		text, last = text[1:last], last-2
	}
	if unit := text[last] | 0x20; unit != 'i' && unit != 'j' {
		return text, zero
	}
	for i := last - 1; i > 0; i-- {
		if isSign(text[i]) && text[i-1]|0x20 != 'e' {
			return bytes.TrimSuffix(text[:i], []byte("+")), text[i:last] // NumPy has written 1+-2j
		}
	}
	return zero, text[:last]
}

// isNumber reports whether text is a real or complex number.
func isNumber(text []byte) bool {
	re, im := complexParts(text)
	_, okRe := parseFloat(re, 64)
	_, okIm := parseFloat(im, 64)
	return okRe && okIm
}

// parseInteger returns the two's complement of a whole number that an integer
// or bool type can hold.
func parseInteger(text []byte, dtype tensor.DType) (uint64, bool) {
	negative := len(text) > 0 && text[0] == '-'
	digits := text
	if len(text) > 0 && isSign(text[0]) {
		digits = text[1:]
	}
	size, ok := parseDigits(digits)
	if !ok {
		if size, ok = parseWhole(digits); !ok {
			return 0, false
		}
	}
	most, least := uint64(math.MaxUint64)>>(64-8*dtype.Size()), uint64(0)
	if dtype == tensor.Bool {
		most = 1
	} else if !dtype.IsUnsigned() {
		most, least = most/2, most/2+1
	}
	if negative {
		return -size, size <= least
	}
	return size, size <= most
}

// parseDigits reads up to 19 digits, which cannot overflow.
func parseDigits(text []byte) (n uint64, ok bool) {
	for _, b := range text {
		if !isDigit(b) {
			return 0, false
		}
		n = n*10 + uint64(b-'0')
	}
	return n, 0 < len(text) && len(text) <= 19
}

// parseWhole returns the exact value of an unsigned whole number in any
// decimal notation, such as 3.0 or 1.5e3.
func parseWhole(text []byte) (uint64, bool) {
	exponent := 0
	if i := bytes.IndexAny(text, "eEdD"); i >= 0 {
		e, err := strconv.ParseInt(string(text[i+1:]), 10, 16)
		if err != nil {
			return 0, false
		}
		text, exponent = text[:i], int(e)
	}
	before, after, _ := bytes.Cut(text, []byte{'.'})
	all := string(before) + string(after)
	digits := strings.TrimRight(all, "0")
	if digits == "" {
		return 0, all != ""
	}
	zeros := exponent + len(before) - len(digits)
	if zeros < 0 || zeros > 19 {
		return 0, false
	}
	n, err := strconv.ParseUint(digits+strings.Repeat("0", zeros), 10, 64)
	return n, err == nil
}
