// Command affinity prints the replica that Go's SDK calls for each key, given a target and the keys.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/linalgd/linalgd/client"
)

func main() {
	c, err := client.New(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range os.Args[2:] {
		var stats client.Stats
		if _, err := c.Exp(context.Background(), client.Scalar(1.0), client.Affinity(key), client.WithStats(&stats)); err != nil {
			log.Fatal(err)
		}
		fmt.Println(stats.Replica)
	}
}
