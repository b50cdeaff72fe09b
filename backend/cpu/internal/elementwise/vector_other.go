//go:build !amd64 || noasm

package elementwise

var (
	vectorKernels   []vectorKernel
	vectorSoftmaxes []vectorSoftmax
	vectorMovers    [len(portableMovers)]movers
)

func fence() {}
