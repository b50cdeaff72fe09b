//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

// Go itself needs NEON, so only the dot product (ASIMDDP) is in question.
func vectorSets() []Set {
	if cpu.ARM64.HasASIMDDP {
		return []Set{NEON, NEONDot}
	}
	return []Set{NEON}
}
