// Package isa says which assembly kernels this build can run here.
package isa

import "golang.org/x/sys/cpu"

// Set is an instruction set that has kernels. Each includes those before it.
type Set uint8

// The sets, from the slowest.
const (
	Portable Set = iota
	AVX2         // with FMA and F16C
	AVX512       // its F and DQ parts
)

func (s Set) String() string { return [...]string{"portable", "AVX2", "AVX-512"}[s] }

// Best returns the last set that is built and that the processor can run.
func Best() Set {
	switch {
	case !assembly || !cpu.X86.HasAVX2 || !cpu.X86.HasFMA || !cpu.X86.HasF16C:
		return Portable
	case !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ:
		return AVX2
	}
	return AVX512
}

// SIMD reports whether the set includes AVX2.
func (s Set) SIMD() bool { return s >= AVX2 }
