// Package demo gives the examples a server and some data.
package demo

import (
	"fmt"
	"math/rand/v2"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/server/embedded"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// Connect returns a client of the given server, or of an embedded one if the
// address is empty.
func Connect(address string) (c *client.Client, stop func(), err error) {
	if address == "" {
		return embedded.Start()
	}
	c, err = client.New(address)
	return c, func() { c.Close() }, err
}

// Matrix reads a file as float32. With no file it returns rows scattered around
// some centres, the same each time.
func Matrix(file string, rows, cols, centres int) (*tensor.Dense, error) {
	if file == "" {
		return blobs(rows, cols, centres)
	}
	t, err := tensorfile.Read(file)
	if err != nil {
		return nil, err
	}
	if shape := t.Shape(); len(shape) != 2 || shape.Count() == 0 {
		return nil, fmt.Errorf("%s is %v, and a matrix with a row for each item is needed", file, shape)
	}
	d, err := tensor.ToDense(t)
	if err != nil {
		return nil, err
	}
	return tensor.Convert(d, tensor.Float32)
}

func blobs(rows, cols, centres int) (*tensor.Dense, error) {
	rng := rand.New(rand.NewPCG(1, 1))
	middles, values := make([]float32, centres*cols), make([]float32, rows*cols)
	for i := range middles {
		middles[i] = float32(rng.NormFloat64())
	}
	for i := range values {
		values[i] = middles[i%len(middles)] + float32(rng.NormFloat64())/4
	}
	return tensor.New(values, rows, cols)
}
