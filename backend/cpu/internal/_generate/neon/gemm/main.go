// Gemm generates the NEON kernels of package gemm. Each names the portable function
// that it equals. Strides are in bytes.
package main

import (
	"strings"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/neon"
)

// float is an element type.
type float struct {
	neon.Lanes
	suffix, name string
	file         *neon.File
}

func (f float) size() int { return int(f.Lanes) }

// function adds a function for the type, which its signature calls T.
func (f float) function(name, signature, doc string, body func(a *neon.Asm)) {
	f.file.Func(name+f.suffix, strings.ReplaceAll(signature, "T", f.name), doc, body)
}

func main() {
	var file neon.File
	for _, f := range []float{{neon.S, "F32", "float32", &file}, {neon.D, "F64", "float64", &file}} {
		f.multiply()
		f.dot()
		f.axpy()
		f.transpose()
		f.markHits()
		f.argmax()
	}
	pack(&file)
	halves(&file)
	file.Write("gemm")
}
