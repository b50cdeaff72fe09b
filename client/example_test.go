package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/server/embedded"
	"github.com/linalgd/linalgd/tensor"
)

// connect stands for client.New("localhost:7070").
func connect() (*client.Client, func()) {
	c, stop, err := embedded.Start()
	if err != nil {
		log.Fatal(err)
	}
	return c, stop
}

func ExampleClient_AddMM() {
	c, stop := connect()
	defer stop()

	a, _ := tensor.New([]float32{1, 2, 3, 4}, 2, 2)
	bias, _ := tensor.New([]float32{100, 200}, 2)
	out, err := c.AddMM(context.Background(), a, a.T(), client.Alpha(2), client.Plus(bias))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(tensor.Values[float32](out))
	// Output: [110 222 122 250] <nil>
}

func ExampleClient_IndexReduce() {
	c, stop := connect()
	defer stop()

	x, _ := tensor.New([]int8{3, -128, 7, 5, 5, 1}, 2, 3)
	var values *tensor.Dense
	indices, err := c.IndexReduce(context.Background(), x, client.AbsMax, client.Axes(1), client.WithValues(&values))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(tensor.Values[int64](indices))
	fmt.Println(tensor.Values[int8](values))
	// Output:
	// [1 0] <nil>
	// [-128 5] <nil>
}

// Similarity search: the embeddings travel once, and only the best come back.
func ExampleClient_Run() {
	c, stop := connect()
	defer stop()

	embeddings, _ := tensor.New([]float32{1, 0, 0, 1, 0.6, 0.8}, 3, 2)
	base := client.Resident(embeddings)

	query, _ := tensor.New([]float32{0, 1}, 2)
	var chain client.Chain
	best := chain.IndexReduce(chain.AddMM(query, base.T()), client.Max, client.Top(2))
	results, err := c.Run(context.Background(), &chain, best, best.Values())
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(tensor.Values[int64](results[0].Dense))
	fmt.Println(tensor.Values[float32](results[1].Dense))
	// Output:
	// [1 2] <nil>
	// [1 0.8] <nil>
}

func Example_errors() {
	c, stop := connect()
	defer stop()

	a, _ := tensor.Zeros(tensor.Float32, 3, 4)
	b, _ := tensor.Zeros(tensor.Float32, 5, 2)
	_, err := c.AddMM(context.Background(), a, b)
	fmt.Println(errors.Is(err, client.ErrInvalid), err)
	// Output: true addmm: A is 3×4 but B is 5×2: inner sizes differ
}
