package neon

import (
	"fmt"
	"slices"
	"strings"
)

// Sizes in bytes.
const (
	VectorBytes = 16
	LineBytes   = 64 // of a cache line
)

// moves is the instruction that loads or stores so many bytes at the start of a vector.
// A load clears the rest.
var moves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

// At returns the operand for base+offset.
func At(base R, offset int) string { return fmt.Sprintf("%d(%v)", offset, base) }

// Load reads 4, 8 or 16 bytes.
func (a *Asm) Load(v V, bytes int, from string) { a.Op("%s %s, F%d", moves[bytes], from, v) }

// Store writes 4, 8 or 16 bytes.
func (a *Asm) Store(v V, bytes int, to string) { a.Op("%s F%d, %s", moves[bytes], v, to) }

// LoadIndexed is [Asm.Load] from base+index.
func (a *Asm) LoadIndexed(v V, bytes int, base, index R) { a.indexed("ldr", 1, v, bytes, base, index) }

// StoreIndexed is [Asm.Store] to base+index.
func (a *Asm) StoreIndexed(v V, bytes int, base, index R) { a.indexed("str", 0, v, bytes, base, index) }

func (a *Asm) indexed(name string, load int, v V, bytes int, base, index R) {
	opcode := map[int]int{4: 0xbc206800, 8: 0xfc206800, 16: 0x3ca06800}[bytes]
	a.word(opcode|load<<22, v, V(base), V(index), "%s %s%d, [x%d, x%d]", name, Lanes(bytes).letter(), v, base, index)
}

// LoadVectors reads an even number of vectors from base+offset.
func (a *Asm) LoadVectors(vs []V, base R, offset int) {
	for i := 0; i < len(vs); i += 2 {
		a.Op("FLDPQ %s, (F%d, F%d)", At(base, offset+i*VectorBytes), vs[i], vs[i+1])
	}
}

// StoreVectors writes an even number of vectors to base+offset.
func (a *Asm) StoreVectors(vs []V, base R, offset int) {
	for i := 0; i < len(vs); i += 2 {
		a.Op("FSTPQ (F%d, F%d), %s", vs[i], vs[i+1], At(base, offset+i*VectorBytes))
	}
}

// LoadNext reads so many bytes into each of vs, and moves from past them. If there
// are several, they are whole vectors.
func (a *Asm) LoadNext(vs []V, bytes int, from R) {
	for pair := range slices.Chunk(vs, 2) {
		if len(pair) == 2 {
			a.Op("FLDPQ.P %s, (F%d, F%d)", At(from, 2*bytes), pair[0], pair[1])
		} else {
			a.Op("%s.P %s, F%d", moves[bytes], At(from, bytes), pair[0])
		}
	}
}

// StoreNext is the counterpart of [Asm.LoadNext].
func (a *Asm) StoreNext(vs []V, bytes int, to R) {
	for pair := range slices.Chunk(vs, 2) {
		if len(pair) == 2 {
			a.Op("FSTPQ.P (F%d, F%d), %s", pair[0], pair[1], At(to, 2*bytes))
		} else {
			a.Op("%s.P F%d, %s", moves[bytes], pair[0], At(to, bytes))
		}
	}
}

// LoadSplat fills a vector with the element at an address.
func (a *Asm) LoadSplat(l Lanes, v V, from R) { a.Op("VLD1R (%v), [%s]", from, l.inGo(v)) }

// SplatNext fills each of up to four consecutive vectors with one element, and moves
// from past those elements.
func (a *Asm) SplatNext(l Lanes, vs []V, from R) {
	var list []string
	for _, v := range vs {
		list = append(list, l.inGo(v))
	}
	a.Op("VLD%dR.P %s, [%s]", len(vs), At(from, len(vs)*int(l)), strings.Join(list, ", "))
}

// Prefetch asks for the line at an address to be brought to a level of the cache.
func (a *Asm) Prefetch(level int, at R) { a.Op("PRFM (%v), PLDL%dKEEP", at, level) }
