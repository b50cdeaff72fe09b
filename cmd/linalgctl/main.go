// Command linalgctl runs linear algebra on files, through a linalgd or an
// embedded one. Its manual is docs/cli.md.
package main

import (
	"os"

	"github.com/linalgd/linalgd/cmd/linalgctl/internal/ctl"
)

func main() { os.Exit(ctl.Main()) }
