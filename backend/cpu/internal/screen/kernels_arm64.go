//go:build !noasm

package screen

import "github.com/linalgd/linalgd/backend/cpu/internal/isa"

// kernels returns those that can run here with a given set, the fastest last.
func kernels(set isa.Set) []*kernel {
	all := []*kernel{portable}
	if set >= isa.NEON {
		all = append(all, assembled(kernel{name: "NEON", panelRows: 8, short: true}, boundsNEON))
	}
	if set >= isa.NEONDot {
		all = append(all, assembled(kernel{name: "NEON+SDOT", panelRows: 16}, boundsSDOT))
	}
	return all
}
