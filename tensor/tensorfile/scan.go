package tensorfile

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"sync"
)

// A decimal is the number digits × 10^exponent, as text spelled it.
type decimal struct {
	digits   uint64
	exponent int
	negative bool
}

// scanDecimal reads a number such as 7, -0.25 or 1.5e-3 from the start of text,
// with the given decimal mark, and returns its length. The length is 0 for any
// other form, and for more than the 19 significant digits that a uint64 holds.
func scanDecimal(text []byte, mark byte) (d decimal, length int) {
	if len(text) == 0 {
		return d, 0
	}
	start := 0
	if d.negative = text[0] == '-'; d.negative {
		start = 1
	}
	digits, i := uint64(0), start
	for ; i < len(text) && isDigit(text[i]); i++ {
		digits = digits*10 + uint64(text[i]-'0')
	}
	count := i - start
	if i+1 < len(text) && text[i] == mark && isDigit(text[i+1]) {
		fraction := i + 1
		digits, i = scanDigits(text, fraction, digits)
		d.exponent, count = fraction-i, count+i-fraction
	}
	for k := start; count > 19 && (text[k] == '0' || text[k] == mark); k++ {
		if text[k] == '0' {
			count--
		}
	}
	if d.digits = digits; count == 0 || count > 19 {
		return d, 0
	}
	if i+1 >= len(text) || text[i]|0x20 != 'e' {
		return d, i
	}
	sign := text[i+1]
	if i++; isSign(sign) {
		i++
	}
	exponent, first := 0, i
	for ; i < len(text) && isDigit(text[i]); i++ {
		exponent = exponent*10 + int(text[i]-'0')
	}
	if i == first || i > first+4 {
		return d, 0
	}
	if sign == '-' {
		exponent = -exponent
	}
	d.exponent += exponent
	return d, i
}

var smallPowers = [16]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// scanDigits writes the digits at text[i:] after those of n, and returns the
// result, which may have wrapped, and where they end. It takes up to eight at
// once, joining neighbours into pairs, fours and then the whole.
func scanDigits(text []byte, i int, n uint64) (uint64, int) {
	const each = 0x0101010101010101
	for i+8 <= len(text) {
		word := binary.LittleEndian.Uint64(text[i:]) ^ '0'*each
		count := uint(bits.TrailingZeros64((word|(word+6*each))&(0xf0*each))) / 8
		word <<= 64 - 8*count
		word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
		word = (word*100 + word>>16) & 0x0000ffff0000ffff
		n = n*smallPowers[count] + (word*10000+word>>32)&0xffffffff
		if count < 8 {
			return n, i + int(count)
		}
		i += 8
	}
	for ; i < len(text) && isDigit(text[i]); i++ {
		n = n*10 + uint64(text[i]-'0')
	}
	return n, i
}

// A power is a power of ten, rounded down to 64 bits: fraction × 2^(exponent−64).
type power struct {
	fraction uint64
	exponent int
}

const leastPower, greatestPower = -326, 308 // beyond these, no 19 digits make a normal float64

var (
	powers     [greatestPower - leastPower + 1]power
	powersOnce sync.Once
)

func computePowers() {
	for i := range powers {
		n := int64(leastPower + i)
		x := new(big.Float).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(n, -n)), nil))
		if n < 0 {
			x = new(big.Float).SetPrec(64).SetMode(big.ToZero).Quo(big.NewFloat(1), x)
		}
		powers[i].exponent = x.MantExp(x)
		powers[i].fraction, _ = x.SetMantExp(x, 64).Uint64()
	}
}

// round returns the float of 32 or 64 bits that is nearest to d, by the method
// of Eisel and Lemire. It declines what is not a normal float, and the one
// number in five hundred that is too near a tie for a 64-bit power to decide.
func (d decimal) round(bitSize int) (float64, bool) {
	var result uint64
	if d.negative {
		result = 1 << 63
	}
	if d.digits == 0 {
		return math.Float64frombits(result), true
	}
	if d.exponent < leastPower || d.exponent > greatestPower {
		return 0, false
	}
	precision, bias := 53, 1023
	if bitSize == 32 {
		precision, bias = 24, 127
	}
	powersOnce.Do(computePowers)
	p, zeros := powers[d.exponent-leastPower], bits.LeadingZeros64(d.digits)
	// The power and the product are both rounded down, by less than 2 in all.
	product, _ := bits.Mul64(d.digits<<(zeros&63), p.fraction)
	length := 63 + int(product>>63)
	dropped := (length - precision) & 63
	half := uint64(1) << dropped >> 1
	exponent := p.exponent - zeros + length - 1
	if rest := product & (2*half - 1); rest-(half-1) < 2 || exponent <= -bias || exponent >= bias {
		return 0, false
	}
	// The leading bit adds one to the exponent, and so does a carry out of the rounding.
	mantissa := (product>>((dropped-1)&63) + 1) >> 1
	return math.Float64frombits(result | (uint64(exponent+1022)<<52 + mantissa<<((53-precision)&63))), true
}
