// Cg solves A·x = b by conjugate gradients, in one call. A must be symmetric and
// positive definite, and b is all ones. Without a file, A is the Laplacian of a grid.
//
//	go run ./examples/cg
//	go run ./examples/cg -server localhost:7070 -matrix bcsstk14.mtx -o x.npy
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/examples/internal/demo"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// solve returns x, and the norm of the residual over that of b.
func solve(ctx context.Context, c *client.Client, a client.Operand, b *tensor.Dense, stats *client.Stats) ([]client.Result, error) {
	zeros, err := tensor.Zeros(b.DType(), b.Shape()...)
	if err != nil {
		return nil, err
	}
	var chain client.Chain
	x, r, p := client.NewVariable(zeros), client.NewVariable(b), client.NewVariable(b)
	ap, rr := chain.AddMM(a, p), chain.AddMM(r, r)
	alpha := chain.Divide(rr, chain.AddMM(p, ap))
	nextX, nextR := chain.Add(x, chain.Multiply(alpha, p)), chain.Subtract(r, chain.Multiply(alpha, ap))
	nextRR := chain.AddMM(nextR, nextR)
	residual := chain.Sqrt(chain.Divide(nextRR, chain.AddMM(b, b)))

	chain.Repeat(10 * b.Shape()[0])
	chain.Carry(x, nextX)
	chain.Carry(r, nextR)
	chain.Carry(p, chain.Add(nextR, chain.Multiply(chain.Divide(nextRR, rr), p)))
	chain.Until(chain.Less(residual, client.Scalar(1e-10)))
	return c.Run(ctx, &chain, nextX, residual, client.WithStats(stats))
}

// laplacian returns the five-point matrix of a square grid.
func laplacian(side int64) (tensor.Tensor, error) {
	m := &tensor.COO{Rows: int(side * side), Cols: int(side * side)}
	var values []float64
	add := func(row, col int64, value float64) {
		m.RowIndices, m.ColIndices, values = append(m.RowIndices, row), append(m.ColIndices, col), append(values, value)
	}
	for at := range side * side {
		add(at, at, 4)
		for _, step := range []int64{1, side} {
			if at/step%side > 0 {
				add(at, at-step, -1)
				add(at-step, at, -1)
			}
		}
	}
	var err error
	m.Values, err = tensor.New(values, len(values))
	return m, err
}

func run(ctx context.Context, out io.Writer, server, matrixFile, solutionFile string) error {
	a, err := laplacian(100)
	if matrixFile != "" {
		a, err = tensorfile.Read(matrixFile)
	}
	if err == nil {
		a, err = tensor.Convert(a, tensor.Float64)
	}
	if err != nil {
		return err
	}
	if len(a.Shape()) != 2 {
		return fmt.Errorf("%s is %v, and a matrix is needed", matrixFile, a.Shape())
	}
	n := a.Shape()[0]
	b, err := tensor.New(slices.Repeat([]float64{1}, n), n)
	if err != nil {
		return err
	}
	c, stop, err := demo.Connect(server)
	if err != nil {
		return err
	}
	defer stop()

	var stats client.Stats
	results, err := solve(ctx, c, a, b, &stats)
	if err != nil {
		return err
	}
	residual, _ := tensor.Values[float64](results[1].Dense) // the chain fixes the type
	fmt.Fprintf(out, "%d unknowns, %d rounds, relative residual %.1e\n", n, stats.Rounds, residual[0])
	if solutionFile == "" {
		return nil
	}
	return tensorfile.Write(solutionFile, results[0].Dense)
}

func main() {
	server := flag.String("server", "", "address of linalgd (default: an embedded one)")
	matrix := flag.String("matrix", "", "file with A, sparse or dense (default: generated)")
	solution := flag.String("o", "", "file to write x to")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *server, *matrix, *solution); err != nil {
		log.Fatal(err)
	}
}
