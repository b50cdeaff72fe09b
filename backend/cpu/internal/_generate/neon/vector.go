package neon

import (
	"fmt"
	"math/bits"
)

// V is a vector register. A kernel numbers those itself.
type V int

// Vectors returns n registers, from first.
func Vectors(first V, n int) []V {
	vs := make([]V, n)
	for i := range vs {
		vs[i] = first + V(i)
	}
	return vs
}

// Lanes is how a vector is divided, as the bytes of an element.
type Lanes int

// The sizes, by Arm's letters.
const (
	B Lanes = 1 << iota
	H
	S
	D
)

// Count returns the elements in a vector.
func (l Lanes) Count() int { return VectorBytes / int(l) }

func (l Lanes) log() int         { return bits.TrailingZeros(uint(l)) }
func (l Lanes) letter() string   { return string("bhsdq"[l.log()]) }
func (l Lanes) inGo(v V) string  { return fmt.Sprintf("V%d.%c%d", v, "BHSD"[l.log()], l.Count()) }
func (l Lanes) inArm(v V) string { return fmt.Sprintf("v%d.%d%s", v, l.Count(), l.letter()) }

// double is the bit that makes a floating-point instruction take float64 lanes.
func (l Lanes) double() int { return int(l/D) << 22 }

// word writes an instruction whose registers lie in the usual three fields.
func (a *Asm) word(opcode int, d, n, m V, mnemonic string, operands ...any) {
	a.Op("WORD $%#08x // %s", opcode|int(m)<<16|int(n)<<5|int(d), fmt.Sprintf(mnemonic, operands...))
}

// Vec writes d = n op m, for an instruction that Go's assembler has.
func (a *Asm) Vec(name string, l Lanes, d, n, m V) {
	a.Op("%s %s, %s, %s", name, l.inGo(m), l.inGo(n), l.inGo(d))
}

var floatOpcodes = map[string]int{
	"fadd": 0x4e20d400, "faddp": 0x6e20d400, "fmul": 0x6e20dc00, "fcmeq": 0x4e20e400, "fcmge": 0x6e20e400, "fcmgt": 0x6ea0e400,
}

// Float writes d = n op m, for fadd, faddp, fmul, fcmeq, fcmge or fcmgt.
func (a *Asm) Float(name string, l Lanes, d, n, m V) {
	a.word(floatOpcodes[name]|l.double(), d, n, m, "%s %s, %s, %s", name, l.inArm(d), l.inArm(n), l.inArm(m))
}

// Element is one lane of a vector.
type Element struct {
	V    V
	Lane int
}

// ElementOf returns element i of a list of vectors.
func (l Lanes) ElementOf(vs []V, i int) Element { return Element{vs[i/l.Count()], i % l.Count()} }

// laneBits returns the H and L fields, which choose a lane of 4 or 8 bytes.
func (l Lanes) laneBits(lane int) int {
	word := lane * int(l/S)
	return word>>1<<11 | word&1<<21
}

// FMLA writes d += n·e.
func (a *Asm) FMLA(l Lanes, d, n V, e Element) { a.byElement("fmla", 0x4f801000, l, d, n, e) }

// FMUL writes d = n·e.
func (a *Asm) FMUL(l Lanes, d, n V, e Element) { a.byElement("fmul", 0x4f809000, l, d, n, e) }

func (a *Asm) byElement(name string, opcode int, l Lanes, d, n V, e Element) {
	a.word(opcode|l.double()|l.laneBits(e.Lane), d, n, e.V, "%s %s, %s, v%d.%s[%d]", name, l.inArm(d), l.inArm(n), e.V, l.letter(), e.Lane)
}

// SDOT adds to each int32 of d the products of four int8s of n with the four of e.
func (a *Asm) SDOT(d, n V, e Element) {
	a.word(0x4f80e000|S.laneBits(e.Lane), d, n, e.V, "sdot %s, %s, v%d.4b[%d]", S.inArm(d), B.inArm(n), e.V, e.Lane)
}

// halfOf returns the suffix of an instruction that takes half 0 or 1 of a vector, and
// the name of that half.
func (l Lanes) halfOf(v V, half int) (suffix, name string) {
	if half == 1 {
		return "2", l.inArm(v)
	}
	return "", fmt.Sprintf("v%d.%d%s", v, l.Count()/2, l.letter())
}

// SMLAL adds to the int16s of d the products of the int8s in one half of n and m.
func (a *Asm) SMLAL(half int, d, n, m V) {
	suffix, nHalf := B.halfOf(n, half)
	_, mHalf := B.halfOf(m, half)
	a.word(0x0e208000|half<<30, d, n, m, "smlal%s %s, %s, %s", suffix, H.inArm(d), nHalf, mHalf)
}

// SADALP adds each pair of n's int16s to an int32 of d.
func (a *Asm) SADALP(d, n V) { a.word(0x4e606800, d, n, 0, "sadalp %s, %s", S.inArm(d), H.inArm(n)) }

// SCVTF turns the int32s of v into float32s.
func (a *Asm) SCVTF(v V) { a.word(0x4e21d800, v, v, 0, "scvtf %s, %[1]s", S.inArm(v)) }

// FCVTL widens the float16s in one half of n.
func (a *Asm) FCVTL(half int, d, n V) {
	suffix, from := H.halfOf(n, half)
	a.word(0x0e217800|half<<30, d, n, 0, "fcvtl%s %s, %s", suffix, S.inArm(d), from)
}

// FCVTN rounds the float32s of n to the float16s in one half of d. Half 0 must come first.
func (a *Asm) FCVTN(half int, d, n V) {
	suffix, to := H.halfOf(d, half)
	a.word(0x0e216800|half<<30, d, n, 0, "fcvtn%s %s, %s", suffix, to, S.inArm(n))
}

// Zero clears vectors.
func (a *Asm) Zero(vs ...V) {
	for _, v := range vs {
		a.word(0x6f00e400, v, 0, 0, "movi %s, #0x0", D.inArm(v))
	}
}

// Splat fills v with the low bytes of r.
func (a *Asm) Splat(l Lanes, v V, r R) { a.Op("VDUP %v, %s", r, l.inGo(v)) }

// BitValues sets v to the eight uint16s 1, 2, 4 and so on, for [Asm.StoreMisses].
func (a *Asm) BitValues(v V) { a.Op("VMOVQ $0x0008000400020001, $0x0080004000200010, V%d", v) }

// StoreMisses takes eight results of comparisons, and overwrites them. It writes a byte
// with a bit for each that is false, and moves to past it.
func (a *Asm) StoreMisses(l Lanes, results []V, bitValues V, to R) {
	for ; l > H; l /= 2 {
		for i := range len(results) / 2 {
			a.Vec("VUZP1", l/2, results[i], results[2*i], results[2*i+1])
		}
		results = results[:len(results)/2]
	}
	v := results[0]
	a.word(0x4e601c00, v, bitValues, v, "bic %s, %s, %[1]s", B.inArm(v), B.inArm(bitValues))
	a.Op("VADDV %s, V%d", H.inGo(v), v)
	a.Op("VST1.P V%d.B[0], 1(%v)", v, to)
}
