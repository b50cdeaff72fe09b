// Package isa says which assembly kernels this build can run here.
package isa

// Set is an instruction set that has kernels. Each includes those of its own
// architecture before it. The sets of amd64 come last, so s >= AVX2 is false on arm64.
type Set uint8

// The sets, from the slowest.
const (
	Portable Set = iota
	NEON
	NEONDot // with SDOT
	AVX2    // with FMA and F16C
	AVX512  // its F, DQ, BW and VL parts
)

func (s Set) String() string {
	return [...]string{"portable", "NEON", "NEON+SDOT", "AVX2", "AVX-512"}[s]
}

// Supported returns the sets that are built and that the processor can run, from the slowest.
func Supported() []Set { return append([]Set{Portable}, vectorSets()...) }

// Best returns the last supported set.
func Best() Set {
	sets := Supported()
	return sets[len(sets)-1]
}

// SIMD reports whether the set has vector kernels for products.
func (s Set) SIMD() bool { return s != Portable }
