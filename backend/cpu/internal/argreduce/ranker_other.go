//go:build !amd64 || noasm

package argreduce

import "github.com/linalgd/linalgd/backend/cpu/internal/isa"

var vectorSets map[isa.Set]kernelSet
