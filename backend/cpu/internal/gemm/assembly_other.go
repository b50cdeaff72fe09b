//go:build !(amd64 || arm64) || noasm

package gemm

import "github.com/linalgd/linalgd/backend/cpu/internal/isa"

var kernelsOf = [...]kernelSets{isa.Portable: portable}
