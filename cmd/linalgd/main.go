// Command linalgd serves linear algebra over gRPC from the CPU and any GPUs.
package main

import (
	"context"
	"os"

	"github.com/linalgd/linalgd/cmd/linalgd/internal/daemon"
)

func main() {
	os.Exit(daemon.Main(context.Background(), os.Args, os.Stdout, os.Stderr))
}
