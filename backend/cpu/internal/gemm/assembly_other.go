//go:build !amd64 || noasm

package gemm

// These are empty in a build without assembly.
var avx2, avx512 kernelSets
