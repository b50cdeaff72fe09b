//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// FaultBytes is the size of the Fault of indices.cuh, where kernels record a call's
// first bad index. It must be zero before the call's first step.
const FaultBytes = 4 * 8

// MayFault reports whether a program's tasks need a Fault.
func MayFault(p *compile.Program) bool {
	return slices.ContainsFunc(p.Steps, func(step compile.Step) bool {
		switch o := step.Op.(type) {
		case op.Take:
			return !o.Fill
		case op.IndexAdd, *compile.Blocks:
			return true
		}
		return false
	})
}

// FaultError returns the *op.IndexError that a Fault's bytes describe, or nil.
func FaultError(fault []byte) error {
	fields := raw.As[int64](fault)
	if fields[0] == 0 {
		return nil
	}
	return &op.IndexError{Step: int(fields[1]), Index: fields[2], Length: int(fields[3])}
}
