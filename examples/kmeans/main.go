// Kmeans clusters the rows of a matrix with Lloyd's algorithm, all of whose rounds
// are one call.
//
//	go run ./examples/kmeans
//	go run ./examples/kmeans -server localhost:7070 -points points.csv -k 10 -labels labels.npy
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/examples/internal/demo"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// lloyd returns each point's cluster and each cluster's size, once the centres have
// stopped moving.
func lloyd(ctx context.Context, c *client.Client, points client.Stored, start *tensor.Dense, stats *client.Stats) ([]client.Result, error) {
	zeros, err := tensor.Zeros(start.DType(), start.Shape()...)
	if err != nil {
		return nil, err
	}
	var chain client.Chain
	centres := client.NewVariable(start)
	// The nearest centre c has the least |c|² − 2·point·c. The server never holds all of those at once.
	squares := chain.Reduce(chain.Multiply(centres, centres), client.Sum, client.Axes(1))
	distances := chain.AddMM(points, client.Transposed(centres), client.Alpha(-2), client.Plus(squares))
	labels := chain.IndexReduce(distances, client.Min, client.Axes(1))

	sums := chain.IndexAdd(zeros, labels, points, 0)
	sizes := chain.IndexAdd(chain.Cast(chain.Slice(zeros, 1, 0, 1, 1), tensor.Int64), labels, client.Scalar(1), 0)
	means := chain.Divide(sums, chain.Cast(sizes, start.DType()))
	next := chain.Select(chain.Equal(sizes, client.Scalar(0)), centres, means)

	chain.Repeat(100)
	chain.Carry(centres, next)
	chain.Until(chain.Reduce(chain.Equal(next, centres), client.Min))
	return c.Run(ctx, &chain, labels, sizes, client.WithStats(stats))
}

// spread starts with the first point, and adds whichever is farthest from the
// centres so far until there are k.
func spread(points []float32, width, k int) (centres []float32) {
	nearest := slices.Repeat([]float32{math.MaxFloat32}, len(points)/width)
	for range k {
		centre := points[slices.Index(nearest, slices.Max(nearest))*width:][:width]
		centres = append(centres, centre...)
		for i := range nearest {
			var distance float32
			for j, v := range points[i*width:][:width] {
				distance += (v - centre[j]) * (v - centre[j])
			}
			if distance < nearest[i] {
				nearest[i] = distance
			}
		}
	}
	return centres
}

func cluster(ctx context.Context, out io.Writer, c *client.Client, data *tensor.Dense, k int) (labels *tensor.Dense, err error) {
	rows, width := data.Shape()[0], data.Shape()[1]
	if k < 1 || k > rows {
		return nil, fmt.Errorf("-k is %d, and must be from 1 to the %d points", k, rows)
	}
	values, err := tensor.Values[float32](data)
	if err != nil {
		return nil, err
	}
	start, err := tensor.New(spread(values, width, k), k, width)
	if err != nil {
		return nil, err
	}
	var stats client.Stats
	results, err := lloyd(ctx, c, client.Resident(data), start, &stats)
	if err != nil {
		return nil, err
	}
	sizes, err := tensor.Values[int64](results[1].Dense)
	fmt.Fprintf(out, "%d points, %d rounds, clusters of %v\n", rows, stats.Rounds, sizes)
	return results[0].Dense, err
}

func run(ctx context.Context, out io.Writer, server, pointsFile, labelsFile string, k int) error {
	data, err := demo.Matrix(pointsFile, 20_000, 16, 8)
	if err != nil {
		return err
	}
	c, stop, err := demo.Connect(server)
	if err != nil {
		return err
	}
	defer stop()
	labels, err := cluster(ctx, out, c, data, k)
	if err != nil || labelsFile == "" {
		return err
	}
	return tensorfile.Write(labelsFile, labels)
}

func main() {
	server := flag.String("server", "", "address of linalgd (default: an embedded one)")
	points := flag.String("points", "", "matrix file with a point in each row (default: generated)")
	labels := flag.String("labels", "", "file to write each point's cluster to")
	k := flag.Int("k", 8, "number of clusters")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *server, *points, *labels, *k); err != nil {
		log.Fatal(err)
	}
}
