//go:build !(amd64 || arm64) || noasm

package screen

import "github.com/linalgd/linalgd/backend/cpu/internal/isa"

func kernels(isa.Set) []*kernel { return []*kernel{portable} }
