//go:build !amd64 || noasm

package sparse

import "github.com/linalgd/linalgd/tensor"

var vectorKernels map[tensor.DType]kernels

var vectorPairers [len(portablePairers)]pairer
