// Classifier runs a multilayer perceptron whose weights are in a safetensors file, as
// PyTorch saves its Linear layers. Each caller sends one row, and the server stacks
// those that arrive together.
//
//	go run ./examples/classifier
//	go run ./examples/classifier -server localhost:7070 -weights model.safetensors -layers fc1,fc2,fc3 -inputs rows.npy
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/examples/internal/demo"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

type layer struct{ weight, bias client.Stored }

// classify returns the probability of each class.
func classify(ctx context.Context, c *client.Client, layers []layer, row *tensor.Dense, stats *client.Stats) ([]float32, error) {
	var chain client.Chain
	var x client.Operand = row
	for i, l := range layers {
		if i > 0 {
			x = chain.Maximum(x, client.Scalar(0))
		}
		x = chain.AddMM(x, l.weight.T(), client.Plus(l.bias))
	}
	results, err := c.Run(ctx, &chain, chain.Softmax(x, -1), client.WithStats(stats))
	if err != nil {
		return nil, err
	}
	return tensor.Values[float32](results[0].Dense)
}

func load(file string, names []string) (layers []layer, err error) {
	member := func(name string) (client.Stored, error) {
		t, err := tensorfile.Read(file + ":" + name)
		if err == nil {
			t, err = tensor.Convert(t, tensor.Float32)
		}
		return client.Resident(t), err
	}
	for _, name := range names {
		var l layer
		if l.weight, err = member(name + ".weight"); err != nil {
			return nil, err
		}
		if l.bias, err = member(name + ".bias"); err != nil {
			return nil, err
		}
		layers = append(layers, l)
	}
	return layers, nil
}

func run(ctx context.Context, out io.Writer, server, weights, names, inputs string) error {
	layers, err := load(weights, strings.Split(names, ","))
	if err != nil {
		return err
	}
	rows, err := demo.Matrix(inputs, 0, 0, 0)
	if err != nil {
		return err
	}
	c, stop, err := demo.Connect(server)
	if err != nil {
		return err
	}
	defer stop()

	probabilities, stats := make([][]float32, rows.Shape()[0]), make([]client.Stats, rows.Shape()[0])
	var callers errgroup.Group
	callers.SetLimit(64)
	for i := range probabilities {
		callers.Go(func() error {
			row, err := rows.Slice(0, i, i+1)
			if err == nil {
				probabilities[i], err = classify(ctx, c, layers, row, &stats[i])
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		return err
	}
	for i, p := range probabilities {
		best := slices.Max(p)
		fmt.Fprintf(out, "row %d: class %d, probability %.2f, in a batch of %d\n", i, slices.Index(p, best), best, stats[i].BatchSize)
	}
	return nil
}

func main() {
	server := flag.String("server", "", "address of linalgd (default: an embedded one)")
	weights := flag.String("weights", "examples/classifier/quadrants.safetensors", "file with LAYER.weight and LAYER.bias for each layer")
	layers := flag.String("layers", "fc1,fc2", "the layers in order; a ReLU goes between each two")
	inputs := flag.String("inputs", "examples/classifier/points.csv", "matrix file with an input in each row")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *server, *weights, *layers, *inputs); err != nil {
		log.Fatal(err)
	}
}
