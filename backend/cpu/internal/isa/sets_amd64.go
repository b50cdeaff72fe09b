//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

func vectorSets() []Set {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA || !cpu.X86.HasF16C:
		return nil
	case !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ || !cpu.X86.HasAVX512BW || !cpu.X86.HasAVX512VL:
		return []Set{AVX2}
	}
	return []Set{AVX2, AVX512}
}
