//go:build !noasm

package screen

import (
	"golang.org/x/sys/cpu"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
)

// kernels returns those that can run here with a given set, the fastest last.
func kernels(set isa.Set) []*kernel {
	all := []*kernel{portable}
	if set >= isa.AVX2 {
		all = append(all, assembled(kernel{name: "AVX2", panelRows: 16, bias: codeBias, short: true}, boundsAVX2))
	}
	if set >= isa.AVX2 && cpu.X86.HasAVXVNNI {
		all = append(all, assembled(kernel{name: "AVX-VNNI", panelRows: 16, bias: codeBias}, boundsAVXVNNI))
	}
	if set >= isa.AVX512 && cpu.X86.HasAVX512VNNI {
		all = append(all, assembled(kernel{name: "AVX-512 VNNI", panelRows: 32, bias: codeBias}, boundsAVX512VNNI))
	}
	return all
}
