// Pagerank ranks the pages of a graph in a Matrix Market file, in one call. An entry
// in row i and column j is a link from page i to page j, and its value is a weight.
//
//	go run ./examples/pagerank
//	go run ./examples/pagerank -server localhost:7070 -links web-Google.mtx.gz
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

const damping = 0.85

// pagerank returns the k best pages and their ranks, which average 1 over all pages.
func pagerank(ctx context.Context, c *client.Client, links client.Stored, k int, stats *client.Stats) ([]client.Result, error) {
	pages := links.Shape()[0]
	ones, err := tensor.New(slices.Repeat([]float64{1}, pages), pages)
	if err != nil {
		return nil, err
	}
	var chain client.Chain
	rank, zero := client.NewVariable(ones), client.Scalar(0)
	degree := chain.AddMM(links, ones) // no variable reaches this step, so it runs once
	share := chain.Select(chain.Equal(degree, zero), zero, chain.Divide(rank, degree))
	followed := chain.AddMM(share, links, client.Alpha(damping))
	// The rank that followed no link is spread over all pages.
	next := chain.Add(followed, chain.Subtract(client.Scalar(1), chain.Reduce(followed, client.Mean)))
	change := chain.Reduce(chain.Abs(chain.Subtract(next, rank)), client.Mean)

	chain.Repeat(1000)
	chain.Carry(rank, next)
	chain.Until(chain.Less(change, client.Scalar(1e-10)))
	best := chain.IndexReduce(next, client.Max, client.Top(min(k, pages)))
	return c.Run(ctx, &chain, best, best.Values(), client.WithStats(stats))
}

func run(ctx context.Context, out io.Writer, server, file string, k int) error {
	links, err := tensorfile.Read(file)
	if err == nil {
		links, err = tensor.Convert(links, tensor.Float64)
	}
	if err != nil {
		return err
	}
	if shape := links.Shape(); len(shape) != 2 || shape[0] != shape[1] {
		return fmt.Errorf("%s is %v, and a square matrix is needed", file, shape)
	}
	c, stop, err := demo.Connect(server)
	if err != nil {
		return err
	}
	defer stop()

	var stats client.Stats
	results, err := pagerank(ctx, c, client.Resident(links), k, &stats)
	if err != nil {
		return err
	}
	pages, _ := tensor.Values[int64](results[0].Dense) // the chain fixes both types
	ranks, _ := tensor.Values[float64](results[1].Dense)
	for i, page := range pages {
		fmt.Fprintf(out, "page %d: %.4f\n", page+1, ranks[i])
	}
	fmt.Fprintf(out, "%d rounds\n", stats.Rounds)
	return nil
}

func main() {
	server := flag.String("server", "", "address of linalgd (default: an embedded one)")
	links := flag.String("links", "examples/pagerank/links.mtx", "file with the graph's square matrix")
	k := flag.Int("k", 10, "pages to show")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *server, *links, *k); err != nil {
		log.Fatal(err)
	}
}
