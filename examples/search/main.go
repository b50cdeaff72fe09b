// Search keeps embeddings in a collection, and finds those nearest to each query by cosine.
//
//	go run ./examples/search
//	go run ./examples/search -server localhost:7070 -base embeddings.npy -queries queries.npy
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/examples/internal/demo"
	"github.com/linalgd/linalgd/tensor"
)

// search shows a plain search, one with a filter, and one after a deletion.
func search(ctx context.Context, out io.Writer, c *client.Client, embeddings, queries *tensor.Dense, k int) error {
	// collection.Create would keep it in a folder.
	docs, err := collection.New(c, collection.Schema{Width: embeddings.Shape()[1], Attributes: map[string]tensor.DType{"tenant": tensor.Int32}})
	if err != nil {
		return err
	}
	defer docs.Close()
	tenants := make([]int32, embeddings.Shape()[0])
	for row := range tenants {
		tenants[row] = int32(row % 3)
	}
	if _, err := docs.Append(ctx, embeddings, collection.Attribute("tenant", tenants)); err != nil { // the ids are 0, 1, …
		return err
	}

	show := func(title string, filters ...collection.Filter) error {
		hits, err := docs.Search(ctx, queries, k, filters...) // it uploads only what the server lacks
		for i, row := range hits {
			fmt.Fprintf(out, "%s, query %d:", title, i)
			for _, hit := range row {
				fmt.Fprintf(out, " %d (%.3f)", hit.ID, hit.Score)
			}
			fmt.Fprintln(out)
		}
		return err
	}
	if err := show("all rows"); err != nil {
		return err
	}
	if err := show("tenant 1", collection.Where("tenant", client.Equal, 1)); err != nil {
		return err
	}
	if _, err := docs.Delete(ctx, 0); err != nil {
		return err
	}
	return show("without id 0")
}

func run(ctx context.Context, out io.Writer, server, baseFile, queryFile string, k int) error {
	embeddings, err := demo.Matrix(baseFile, 50_000, 128, 1000)
	if err != nil {
		return err
	}
	queries, err := embeddings.Slice(0, 0, min(3, embeddings.Shape()[0]))
	if queryFile != "" {
		queries, err = demo.Matrix(queryFile, 0, 0, 0)
	}
	if err != nil {
		return err
	}
	c, stop, err := demo.Connect(server)
	if err != nil {
		return err
	}
	defer stop()
	return search(ctx, out, c, embeddings, queries, k)
}

func main() {
	server := flag.String("server", "", "address of linalgd (default: an embedded one)")
	base := flag.String("base", "", "matrix file with an embedding in each row (default: generated)")
	queries := flag.String("queries", "", "matrix file with a query in each row (default: the first three embeddings)")
	k := flag.Int("k", 5, "matches for each query")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *server, *base, *queries, *k); err != nil {
		log.Fatal(err)
	}
}
